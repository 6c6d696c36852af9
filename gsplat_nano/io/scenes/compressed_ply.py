"""PlayCanvas's compressed PLY: 16 bytes a splat, relative to the bounds of each 256 splats."""

from __future__ import annotations

from itertools import repeat
from typing import BinaryIO, Iterator

import numpy as np

from ...geometry.sh import basis, coefficient_count, dc_of_color
from ...scene import Scene
from ...support.arrays import Array, row_slices, unit
from . import comments, omissions, ply
from .activations import log
from .chunking import CHUNK, PADDING, Shells, chunk_order, shells_of
from .limits import Limits
from .packing import drop_largest, largest_values, pack_bits, restore_largest, to_bytes, unpack_bits
from .ply_container import PlyFile, take, write_header
from .stored import CUT_OFF, Batch, Stored, Unreadable

_BOUNDS = [
    f"{end}_{axis}"
    for axes in ("xyz", ("scale_x", "scale_y", "scale_z"), "rgb")
    for end in ("min", "max")
    for axis in axes
]
_UNIT_COLOR_BOUNDS = np.array([0, 0, 0, 1, 1, 1], np.float32)  # for older files, which have none
_PACKED = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
_VECTOR_BITS, _ROTATION_BITS, _COLOR_BITS = (11, 10, 11), (2, 10, 10, 10), (8, 8, 8, 8)
_MAX_LOG_SCALE = 20
_SH_FOR_ZERO = 1 / 64  # what a coefficient of zero is read back as
# Fills a chunk that ends early. Its opacity is 0, so other readers draw nothing. No real splat has
# these bits: a packed rotation omits its largest component, and this one does not.
_PADDING_ROW = (0, 1023 << 20 | 700 << 10 | 511, 0, 0)


def is_compressed(file: PlyFile) -> bool:
    return _PACKED[0] in file.columns("vertex")


def read(file: PlyFile) -> Stored:
    count = file.counts["vertex"]
    bound_names = _BOUNDS if "min_r" in file.columns("chunk") else _BOUNDS[:12]
    ply.require(file.columns("chunk"), bound_names)
    ply.require(file.columns("vertex"), _PACKED)
    stored_degree = ply.stored_sh_degree(file.columns("sh"))
    if file.counts["chunk"] * CHUNK < count or (stored_degree and file.counts["sh"] != count):
        raise Unreadable(f"has too few chunk or sh rows for its {count:,} splats. {CUT_OFF}")
    sh_names = ply.numbered("f_rest", 3 * coefficient_count(stored_degree) - 3)
    for element, names, code in (("vertex", _PACKED, "u4"), ("sh", sh_names, "u1")):
        if any(file.dtype(element)[name].str[1:] != code for name in names):
            raise Unreadable(f"has {element} columns of a type that no compressed PLY has.")
    extra_names = [n for n in file.columns("vertex") if n not in _PACKED and ply.is_extra(n)]

    def batches(degree: int) -> Iterator[Batch]:
        bounds = np.concatenate([take(rows, bound_names) for rows in file.batches("chunk")])
        if bound_names is not _BOUNDS:
            bounds = np.hstack([bounds, np.tile(_UNIT_COLOR_BOUNDS, (len(bounds), 1))])
        rest_names = ply.rest_names(stored_degree, degree)
        sh_batches = file.batches("sh") if degree else repeat(np.empty(0))
        for rows, packed, rest in zip(row_slices(count), file.batches("vertex"), sh_batches):
            chunks = bounds[rows.start // CHUNK : -(-rows.stop // CHUNK)]
            limits = chunks.T.repeat(CHUNK, axis=1)[:, : len(packed)].reshape(3, 2, 3, -1)
            rotation = unpack_bits(packed["packed_rotation"], _ROTATION_BITS)
            rgba = _fractions(packed["packed_color"], _COLOR_BITS)
            sh = _sh(rest, rest_names) if degree else np.empty((len(packed), 1, 3), np.float32)
            sh[:, 0] = dc_of_color(_interpolated(limits[2], rgba[:3]))
            yield Batch(
                _interpolated(limits[0], _fractions(packed["packed_position"], _VECTOR_BITS)),
                np.exp(_interpolated(limits[1], _fractions(packed["packed_scale"], _VECTOR_BITS))),
                restore_largest(rotation[0], rotation[1:].astype(np.float32) * (2 / 1023) - 1),
                rgba[3],
                sh,
                extras=ply.extras_of(packed, extra_names),
                padding=_padding_rows(packed),
            )

    return Stored(
        "compressed PLY",
        count,
        stored_degree,
        batches,
        comments=file.comments,
        extra_bytes=ply.extra_bytes(file, extra_names),
    )


def _padding_rows(packed: Array) -> Array:
    return (packed["packed_rotation"] == _PADDING_ROW[1]) & (packed["packed_color"] == 0)


def _sh(records: Array, names: list[str]) -> Array:
    """The DC term is a placeholder, since arithmetic is quicker on contiguous rows."""
    codes = take(records, names[:3] + names, np.uint8)
    sh = codes.astype(np.float32)
    sh -= 127.5
    sh *= 1 / 32
    if codes.min() == 0 or codes.max() == 255:
        sh[codes == 0], sh[codes == 255] = -4, 4
    return sh.reshape(len(sh), -1, 3)


def _fractions(words: Array, widths: tuple[int, ...]) -> Array:
    return unpack_bits(words, widths).astype(np.float32) / largest_values(widths).astype(np.float32)


def _interpolated(limits: Array, fractions: Array) -> Array:
    return (limits[0] + (limits[1] - limits[0]) * fractions).T


def limits_for(scene: Scene) -> Limits:
    return Limits(scales=(np.exp(-_MAX_LOG_SCALE), np.exp(_MAX_LOG_SCALE)))


def write(scene: Scene, file: BinaryIO) -> list[str]:
    shells = shells_of(scene)
    order = chunk_order(scene, shells)
    parts = [_pack(scene, order[rows], shells) for rows in row_slices(len(order))]
    bounds = np.concatenate([bounds for bounds, _ in parts])
    elements = {
        "chunk": (np.dtype([(name, "<f4") for name in _BOUNDS]), len(bounds)),
        "vertex": (np.dtype([(name, "<u4") for name in _PACKED]), len(order)),
    }
    if scene.sh_degree:
        names = ply.numbered("f_rest", scene.sh[0, 1:].size)
        elements["sh"] = (np.dtype([(name, "u1") for name in names]), len(order))
    write_header(file, comments.compose(scene), elements)
    file.write(bounds.astype("<f4").tobytes())
    file.writelines(packed.astype("<u4").tobytes() for _, packed in parts)
    if scene.sh_degree:
        for rows in row_slices(len(order)):
            stored = to_bytes(np.floor(32 * scene.sh.take(order[rows], axis=0) + 128))
            file.write(stored[:, 1:].transpose(0, 2, 1).tobytes())
    return [
        *omissions.clipped("SH coefficients beyond ±4", scene.sh[:, 1:], -4, 4),
        *omissions.negative_colors(scene),
        *omissions.plain_ply_only(scene),
        *omissions.float32_positions(scene),
    ]


def _pack(scene: Scene, rows: Array, shells: Shells) -> tuple[Array, Array]:
    """The rows of the chunk and vertex elements."""
    is_padding = rows == PADDING
    # Padding repeats the splat before it, so that the chunk's bounds do not change.
    rows = rows[np.maximum.accumulate(np.where(is_padding, 0, np.arange(len(rows))))]
    filled = np.pad(rows, (0, -len(rows) % CHUNK), "edge")
    part = scene[filled]
    colors = _base_colors(part, shells.numbers[filled] > 0, shells.center)
    log_scales = np.clip(log(part.scales), -_MAX_LOG_SCALE, _MAX_LOG_SCALE)
    bounds, fractions = zip(*map(_within_chunks, (part.means, log_scales, colors)))
    largest, others = drop_largest(part.quats)
    words = [
        _quantised(fractions[0], _VECTOR_BITS),
        _quantised(np.vstack([largest / 3, (others + 1) / 2]), _ROTATION_BITS),
        _quantised(fractions[1], _VECTOR_BITS),
        _quantised(np.vstack([fractions[2], part.opacities]), _COLOR_BITS),
    ]
    packed = np.column_stack(words)[: len(rows)]
    packed[is_padding] = _PADDING_ROW
    return np.hstack(bounds), packed


def _base_colors(part: Scene, is_far: Array, center: Array) -> Array:
    """The colours to store. The format cannot hold an SH coefficient of exactly zero.

    That error would tint a sky of plain colour. A sky is seen from the scene's centre, so its base
    colour is shifted to cancel the error in that direction.
    """
    colors, rows = part.colors.copy(), np.flatnonzero(is_far)
    if part.sh_degree:
        rows = rows[~part.sh[rows, 1:].any(axis=(1, 2))]
        directions = unit(part.local_means[rows].astype(np.float64) - center)
        colors[rows] -= _SH_FOR_ZERO * basis(directions, part.sh_degree)[:, 1:].sum(axis=1)[:, None]
    return colors


def _within_chunks(values: Array) -> tuple[Array, Array]:
    """Each chunk's six bounds, and where between them the (3, N) values lie."""
    chunks = np.ascontiguousarray(values.T).reshape(3, -1, CHUNK)
    low, high = (bound(chunks, axis=2, keepdims=True).astype("f4") for bound in (np.min, np.max))
    fractions = (chunks - low) / np.where(high > low, high - low, 1)
    return np.vstack([low, high])[:, :, 0].T, fractions.reshape(3, -1)


def _quantised(fractions: Array, widths: tuple[int, ...]) -> Array:
    return pack_bits(np.rint(np.clip(fractions, 0, 1) * largest_values(widths)), widths)
