"""Writes a SOG: version 3, or the slightly larger version 2 that more viewers open."""

from __future__ import annotations

import io
import json
import math
from typing import Any, BinaryIO, Callable, NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np

from ...geometry.hilbert import hilbert_order
from ...scene import Scene
from ...support import memory
from ...support.arrays import Array, lengths, row_slices
from . import comments, omissions, sog_codes
from .activations import log
from .codebook import Quantised, quantised
from .limits import Limits, Unwritable
from .palette import palette_of
from .sog_codes import PALETTE_ROW, USUAL_PALETTE, PositionBounds
from .sog_positions import keep_depth_order
from .zip_container import SOG_META

_WORKING_BYTES = (120, 28)  # for each splat, and for each of its higher SH coefficients
_MIN_PALETTE = 256
_MAX_SH = 1000  # far beyond any capture; much more would overflow the clustering's float32
_PALETTE_STEP = 0.5  # of the clustering's error. Rounding to it adds 1%, and compresses better
_USUAL_SH_ERROR = 10  # levels of 255


class _Palette(NamedTuple):
    entries: Array
    labels: Array
    color_error: float  # the root mean square over splats and view directions, in levels of 255


def limits_for(scene: Scene) -> Limits:
    bounds = _bounds_of(scene)
    return Limits(lambda means: bounds.decode(bounds.encode(means)))


def write(scene: Scene, file: BinaryIO, version: int = 3) -> list[str]:
    _check_memory(scene)
    bounds = _bounds_of(scene)
    cells = _encoded(scene.means, bounds.encode)
    order = hilbert_order(cells)  # neighbours are alike, so their pixels compress better
    keep_depth_order(scene, bounds, cells, order)
    width = 4 * math.ceil(math.sqrt(len(scene)) / 4)
    height = 4 * math.ceil(len(scene) / width / 4)
    parts = {}

    def add(name: str, pixels: Array) -> str:
        parts[f"{name}.webp"] = _webp(pixels.take(order, axis=0), width, height)
        return f"{name}.webp"

    quats = _encoded(scene.quats, lambda part: sog_codes.encode_quats(part, version))
    opacities = sog_codes.encode_opacities(scene.opacities, version)
    scales = quantised(log(scene.scales).astype(np.float32), _scale_weights(scene))
    colors = quantised(scene.sh[:, 0])
    meta: dict[str, Any] = {
        "version": version,
        "asset": {"generator": "gsplat-nano"},
        "count": len(scene),
        "means": {
            "mins": bounds.low.ravel().tolist(),
            "maxs": bounds.high.ravel().tolist(),
            "files": [add("means_l", cells & 255), add("means_u", cells >> 8)],
        },
        "scales": _group(scales, add("scales", scales.codes)),
        "quats": {"files": [add("quats", quats)]},
        "sh0": _group(colors, add("sh0", np.column_stack([colors.codes, opacities]))),
        "comments": comments.compose(scene),
    }
    if scene.antialiased or scene.provenance.representation == "2dgs":
        meta["model"] = "antialiased" if scene.antialiased else "2dgs"
    if (max_opacity := sog_codes.opacity_codebook(version)[opacities.max()]) > 1:
        meta["opacity"] = {"max": float(max_opacity)}
    lost = []
    if scene.sh_degree:
        entries, labels, color_error = _sh_palette(scene, order)
        sh, centroids = quantised(entries), "shN_centroids.webp"
        size = (PALETTE_ROW * entries.shape[1] // 3, math.ceil(len(entries) / PALETTE_ROW))
        parts[centroids] = _webp(sh.codes.reshape(-1, 3), *size)
        label_bytes = labels.astype("<u4")[:, None].view(np.uint8)[:, :3]
        group = _group(sh, centroids, add("shN_labels", label_bytes))
        meta["shN"] = {"count": len(entries), "bands": scene.sh_degree, **group}
        if color_error > _USUAL_SH_ERROR:
            lost.append(f"exact view-dependent colour (off by {color_error:.0f} levels of 255)")
    parts[SOG_META] = json.dumps(meta, separators=(",", ":")).encode()
    with ZipFile(file, "w") as archive:
        for name, data in parts.items():
            archive.writestr(ZipInfo(name), data)
    return [
        *lost,
        *omissions.clipped(
            f"SH coefficients beyond ±{_MAX_SH}", scene.sh[:, 1:], -_MAX_SH, _MAX_SH
        ),
        *omissions.negative_colors(scene),
        *omissions.plain_ply_only(scene),
        *omissions.coarse_positions(scene, _position_step(scene, bounds)),
    ]


def _check_memory(scene: Scene) -> None:
    per_splat, per_coefficient = _WORKING_BYTES
    needed = len(scene) * (per_splat + per_coefficient * (scene.sh[0].size // 3 - 1))
    if needed > (free := memory.free_bytes()):
        raise Unwritable(
            f"compressing it needs {needed / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB is "
            "free. Save it as SPZ, or convert it on a larger machine."
        )


def _bounds_of(scene: Scene) -> PositionBounds:
    axes = scene.local_means.T
    return PositionBounds.between(
        *(scene.origin + np.array([end(axis) for axis in axes]) for end in (np.min, np.max))
    )


def _position_step(scene: Scene, bounds: PositionBounds) -> float:
    """Where most splats are. It grows with the distance from the origin."""
    means = scene[:: len(scene) // 4096 + 1].means
    return 4 * np.median(np.abs(bounds.decode(bounds.encode(means)) - means), axis=0).max()


def _encoded(values: Array, encode: Callable[[Array], Array]) -> Array:
    """(N, channels) pixels."""
    return np.concatenate([encode(values[rows]).T for rows in row_slices(len(values))])


def _scale_weights(scene: Scene) -> Array:
    """Large splats cover more pixels, so their sizes get finer steps, unless they are far away."""
    means = scene.local_means
    distances = lengths(means - np.median(means, axis=0).astype(np.float64))
    apparent_sizes = scene.scales / distances.clip(2 * np.median(distances) or 1)[:, None]
    # With the power of an area, a few huge splats would take too many of the levels.
    visibility = apparent_sizes**1.5
    # Three quarters of the weight are shared equally.
    return (3 + visibility / (visibility.mean() or 1)).astype(np.float32)


def _sh_palette(scene: Scene, order: Array) -> _Palette:
    """Its size is the usual one: the largest power of two within the count of splats."""
    size = min(max(2 ** int(math.log2(len(scene))), _MIN_PALETTE), USUAL_PALETTE)
    vectors = scene.sh.reshape(len(scene), -1)[:, 3:]
    if max(vectors.max(), -vectors.min()) > _MAX_SH:
        vectors = vectors.clip(-_MAX_SH, _MAX_SH)
    # Half of the weight is shared equally, and half goes to the splats that show most.
    visibility = scene.opacities * np.sqrt(np.sqrt(np.sort(scene.scales)[:, 1:].prod(1, "f8")))
    weights = 1 + visibility / (visibility.mean() or 1)
    entries, labels = palette_of(vectors, weights, size)
    errors = (
        weights[rows] @ np.square(vectors[rows] - entries[labels[rows]]).mean(axis=1)
        for rows in row_slices(len(scene))
    )
    error = math.sqrt(sum(errors) / weights.sum())
    if step := _PALETTE_STEP * error:
        entries = np.rint(entries / step) * step
    # Entries are numbered by first use, so that a label is often close to the one before it.
    by_first_use = np.argsort(np.unique(labels[order], return_index=True)[1])
    # The basis is orthonormal over the sphere.
    color_error = 255 * error * math.sqrt(vectors.shape[1] / 3 / (4 * math.pi))
    return _Palette(entries[by_first_use], np.argsort(by_first_use)[labels], color_error)


def _group(values: Quantised, *files: str) -> dict[str, Any]:
    """An entry of meta.json. Each level has the fewest digits that give the same float32."""
    return {"codebook": [float(str(level)) for level in values.codebook], "files": files}


def _webp(pixels: Array, width: int, height: int) -> bytes:
    from PIL import Image

    padded = np.pad(pixels.astype(np.uint8), ((0, width * height - len(pixels)), (0, 0)), "edge")
    file = io.BytesIO()
    # Without `exact`, the colour of a transparent pixel would be changed.
    Image.fromarray(padded.reshape(height, width, -1)).save(file, "WEBP", lossless=True, exact=True)
    return file.getvalue()
