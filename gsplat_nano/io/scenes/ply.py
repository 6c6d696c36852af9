"""3D Gaussian Splatting's own PLY: one row a splat, with logit opacity and log scales."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np

from ...extras import NORMAL, Extras
from ...geometry.sh import coefficient_count, dc_of_color
from ...scene import Scene, splat_arrays
from ...support.arrays import Array
from ...support.paging import paged_slices
from . import discs, omissions, ply_camera, ply_encoding
from .activations import log, logit, sigmoid
from .color_space import LINEAR_RGB
from .limits import Limits, Unwritable
from .ply_container import Element, PlyFile, take
from .stored import Batch, Stored, Unreadable, blank_rows


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{i}" for i in range(count)]


POSITION = ["x", "y", "z"]
DC = numbered("f_dc", 3)
SCALE = numbered("scale", 3)
ROTATION = numbered("rot", 4)
_RGB = ["red", "green", "blue"]
_FILTER = "filter_3D"
_DRAWN = {*POSITION, *DC, *SCALE, *ROTATION, "opacity", "opacity_linear", _FILTER}

MOTION_PREFIXES = ("trbf_", "motion_", "omega_")
MAX_STORED_DEGREE = 4


def read(ply: PlyFile) -> Stored:
    stored = read_element(ply, "vertex")
    ply_encoding.check(ply, SCALE[:2] if stored.representation == "2dgs" else SCALE)
    return replace(
        stored,
        comments=ply.comments,
        camera=ply_camera.read(ply),
        color_space=LINEAR_RGB if ply_camera.has_linear_colors(ply) else None,
    )


def read_element(ply: PlyFile, element: str) -> Stored:
    """The splats of one element, without what the rest of the file says of them."""
    columns = ply.columns(element)
    _check_columns(columns, is_mesh=ply.counts.get("face", 0) > 0)
    has_dc, is_flat = DC[0] in columns, SCALE[2] not in columns
    stored_degree = stored_sh_degree(columns) if has_dc else 0
    is_double = any(ply.dtype(element)[name].itemsize > 4 for name in POSITION)
    position_type = np.float64 if is_double else np.float32
    scale_names = SCALE[:2] if is_flat else SCALE
    extra_names = [name for name in columns if is_extra(name) and (has_dc or name not in _RGB)]

    def batches(degree: int) -> Iterator[Batch]:
        sh_names = DC + rest_names(stored_degree, degree)
        for records in ply.batches(element):
            sh = take(records, sh_names) if has_dc else dc_of_color(_rgb(records))
            scales = np.exp(take(records, scale_names))
            if "opacity_linear" in columns:
                opacities = records["opacity_linear"].astype(np.float32)
            else:
                opacities = sigmoid(records["opacity"].astype(np.float32))
            if _FILTER in columns:
                scales, opacities = _smoothed(scales, opacities, take(records, [_FILTER]))
            yield Batch(
                take(records, POSITION, position_type),
                discs.scales_of(scales) if is_flat else scales,
                take(records, ROTATION),
                opacities,
                sh.reshape(len(records), -1, 3),
                blank_rows(records),
                extras=extras_of(records, extra_names),
            )

    return Stored(
        "PLY",
        ply.counts[element],
        stored_degree,
        batches,
        representation="2dgs" if is_flat else "3dgs",
        extra_bytes=extra_bytes(ply, extra_names, element),
        position_type=position_type,
    )


def is_extra(name: str) -> bool:
    return name not in _DRAWN and not name.startswith("f_rest_")


def _marks_another_format(name: str) -> bool:
    return name.startswith(MOTION_PREFIXES) or name in ("scale_t", "packed_position")


def extras_of(records: Array, names: Sequence[str]) -> Extras:
    """Most files have normals that are all zero, and those are left out."""
    has_normals = any(records[name].any() for name in NORMAL if name in names)
    return {name: records[name] for name in names if has_normals or name not in NORMAL}


def extra_bytes(ply: PlyFile, names: Sequence[str], element: str = "vertex") -> int:
    record = ply.dtype(element)
    return sum(record[name].itemsize for name in names if name not in NORMAL)


def _check_columns(columns: Sequence[str], is_mesh: bool) -> None:
    if not any(name.startswith(("opacity", "scale_", "rot_")) for name in columns):
        raise Unreadable(
            f"holds a {'mesh' if is_mesh else 'point cloud'}, not splats (no opacity or scale). "
            "A trainer writes its splats to point_cloud/iteration_N/point_cloud.ply."
        )
    if "scale_t" in columns:
        raise Unreadable("holds 4D Gaussians (scale_t). Of dynamic scenes, only STG-Lite is read.")
    color = _RGB if _RGB[0] in columns and DC[0] not in columns else DC
    opacity = "opacity_linear" if "opacity_linear" in columns else "opacity"
    require(columns, [*POSITION, *color, opacity, *SCALE[:2], *ROTATION])


def require(columns: Sequence[str], names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in columns]:
        raise Unreadable(
            f"lacks the columns {', '.join(missing)}. Export it as a standard 3DGS PLY."
        )


def stored_sh_degree(columns: Sequence[str]) -> int:
    count = sum(name.startswith("f_rest_") for name in columns)
    counts = [3 * coefficient_count(degree) - 3 for degree in range(MAX_STORED_DEGREE + 1)]
    if count not in counts:
        raise Unreadable(f"has {count} f_rest columns, where an SH degree gives one of {counts}.")
    require(columns, numbered("f_rest", count))
    return counts.index(count)


def rest_names(stored_degree: int, degree: int) -> list[str]:
    """The f_rest columns up to `degree`, RGB innermost. The file has channels outermost."""
    stored, wanted = coefficient_count(stored_degree) - 1, coefficient_count(degree) - 1
    return [f"f_rest_{channel * stored + k}" for k in range(wanted) for channel in range(3)]


def _rgb(records: Array) -> Array:
    kind = records.dtype[_RGB[0]]
    return take(records, _RGB) / (1 if kind.kind == "f" else 65535 if kind.char == "H" else 255)


def _smoothed(scales: Array, opacities: Array, filter_size: Array) -> tuple[Array, Array]:
    """Mip-Splatting's 3D filter, which widens each Gaussian and keeps its integral."""
    widened = np.hypot(scales, filter_size)
    return widened, opacities * np.where(widened > 0, scales / widened, 1).prod(axis=1)


def limits_for(scene: Scene) -> Limits | None:
    """PLY has no limits on values. Only an extra column's name can be a problem."""
    if taken := [n for n in scene.extras if not is_extra(n) or _marks_another_format(n)]:
        raise Unwritable(f"{taken[0]} has its own meaning in a PLY file. Rename it in `extras`.")
    return None


def elements(scene: Scene) -> dict[str, Element]:
    is_rounded = scene.origin.any() and (scene.means.astype("f4") != scene.means).any()
    position_type = "<f8" if is_rounded else "<f4"
    camera = ply_camera.elements(scene.camera, position_type)
    return {
        "vertex": splat_element(scene, position_type),
        **{name: Element(rows.dtype, len(rows), [rows]) for name, rows in camera.items()},
    }


def splat_element(scene: Scene, position_type: str, normals: list[str] = NORMAL) -> Element:
    """Inria's columns in Inria's order, which strict importers need, and then the extras."""
    rest = numbered("f_rest", 3 * coefficient_count(scene.sh_degree) - 3)
    scale_names = SCALE[:2] if discs.needs_no_third_scale(scene) else SCALE
    # A logit cannot express opacity above 1, so splat-transform's opacity_linear column is added.
    is_linear = any(omissions.opacity_above(1, scene))
    names = [*DC, *rest, "opacity", *scale_names, *ROTATION, *["opacity_linear"] * is_linear]
    types = {**dict.fromkeys(POSITION, position_type), **dict.fromkeys(normals + names, "<f4")}
    types.update({name: f"<{values.dtype.str[1:]}" for name, values in scene.extras.items()})
    record = np.dtype(list(types.items()))

    def encode(part: Scene) -> Array:
        records = np.zeros(len(part), record)
        _adjacent(records, POSITION)[:] = part.means
        values = [
            part.sh[:, 0],
            *part.sh[:, 1:].transpose(2, 0, 1),
            logit(part.opacities)[:, None],
            log(part.scales[:, : len(scale_names)]),
            part.quats,
            *[part.opacities[:, None]] * is_linear,
        ]
        np.concatenate(values, axis=1, out=_adjacent(records, names))
        for name, column in part.extras.items():
            records[name] = column
        return records

    slices = paged_slices(*splat_arrays(scene).values(), size=8192)
    return Element(record, len(scene), (encode(scene[rows]) for rows in slices))


def losses(scene: Scene) -> list[str]:
    above_one = omissions.opacity_above(1, scene)
    return [
        *omissions.negative_colors(scene),
        *(f"{loss} for viewers that ignore its opacity_linear column" for loss in above_one),
    ]


def _adjacent(records: Array, names: Sequence[str]) -> Array:
    """A view of columns that lie side by side and have one type."""
    first = records[names[0]]
    strides = (records.itemsize, first.itemsize)
    return np.lib.stride_tricks.as_strided(first, (len(records), len(names)), strides)
