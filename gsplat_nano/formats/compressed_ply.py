"""PlayCanvas's compressed PLY: 16 bytes a splat, relative to the bounds of each 256 splats."""

from __future__ import annotations

from itertools import repeat
from typing import BinaryIO, Iterator

import numpy as np

from ..arrays import Array, row_slices
from ..morton import morton_order
from ..scene import Scene
from ..sh import coefficient_count, dc_of_color
from . import comments, losses, ply
from .packing import drop_largest, largest_values, pack_bits, restore_largest, to_bytes, unpack_bits
from .ply_container import PlyFile, take, write_header
from .stored import CUT_OFF, Batch, Stored, Unreadable

_CHUNK = 256  # divides a batch, so no chunk straddles two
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


def is_compressed(file: PlyFile) -> bool:
    return _PACKED[0] in file.columns("vertex")


def read(file: PlyFile) -> Stored:
    count = file.counts["vertex"]
    bound_names = _BOUNDS if "min_r" in file.columns("chunk") else _BOUNDS[:12]
    ply.require(file.columns("chunk"), bound_names)
    ply.require(file.columns("vertex"), _PACKED)
    stored_degree = ply.stored_sh_degree(file.columns("sh"))
    if file.counts["chunk"] * _CHUNK < count or (stored_degree and file.counts["sh"] != count):
        raise Unreadable(f"has too few chunk or sh rows for its {count:,} splats. {CUT_OFF}")
    sh_names = ply.numbered("f_rest", 3 * coefficient_count(stored_degree) - 3)
    for element, names, code in (("vertex", _PACKED, "u4"), ("sh", sh_names, "u1")):
        if any(file.dtype(element)[name].str[1:] != code for name in names):
            raise Unreadable(f"has {element} columns of a type that no compressed PLY has.")

    def batches(degree: int) -> Iterator[Batch]:
        bounds = np.concatenate([take(rows, bound_names) for rows in file.batches("chunk")])
        if bound_names is not _BOUNDS:
            bounds = np.hstack([bounds, np.tile(_UNIT_COLOR_BOUNDS, (len(bounds), 1))])
        rest_names = ply.rest_names(stored_degree, degree)
        sh_batches = file.batches("sh") if degree else repeat(np.empty(0))
        for rows, packed, rest in zip(row_slices(count), file.batches("vertex"), sh_batches):
            chunks = bounds[rows.start // _CHUNK : -(-rows.stop // _CHUNK)]
            limits = chunks.T.repeat(_CHUNK, axis=1)[:, : len(packed)].reshape(3, 2, 3, -1)
            rotation = unpack_bits(packed["packed_rotation"], _ROTATION_BITS)
            rgba = _fractions(packed["packed_color"], _COLOR_BITS)
            sh = _sh(rest, rest_names) if degree else np.empty((len(packed), 1, 3), np.float32)
            sh[:, 0] = dc_of_color(_between(limits[2], rgba[:3]))
            yield Batch(
                _between(limits[0], _fractions(packed["packed_position"], _VECTOR_BITS)),
                np.exp(_between(limits[1], _fractions(packed["packed_scale"], _VECTOR_BITS))),
                restore_largest(rotation[0], rotation[1:].astype(np.float32) * (2 / 1023) - 1),
                rgba[3],
                sh,
            )

    return Stored("compressed PLY", count, stored_degree, batches, comments=file.comments)


def _sh(records: Array, names: list[str]) -> Array:
    """With room for the first coefficient, so that all the arithmetic runs on whole rows."""
    codes = take(records, names[:3] + names, np.uint8)
    sh = codes.astype(np.float32)
    sh -= 127.5
    sh *= 1 / 32
    if codes.min() == 0 or codes.max() == 255:
        sh[codes == 0], sh[codes == 255] = -4, 4
    return sh.reshape(len(sh), -1, 3)


def _fractions(words: Array, widths: tuple[int, ...]) -> Array:
    return unpack_bits(words, widths).astype(np.float32) / largest_values(widths).astype(np.float32)


def _between(limits: Array, fractions: Array) -> Array:
    return (limits[0] + (limits[1] - limits[0]) * fractions).T


def write(scene: Scene, file: BinaryIO) -> list[str]:
    # Neighbours end up in one chunk, whose tight bounds keep their positions precise.
    order = morton_order(scene.local_means)
    parts = [_pack(scene, order[rows]) for rows in row_slices(len(scene))]
    bounds = np.concatenate([bounds for bounds, _ in parts])
    elements = {
        "chunk": (np.dtype([(name, "<f4") for name in _BOUNDS]), len(bounds)),
        "vertex": (np.dtype([(name, "<u4") for name in _PACKED]), len(scene)),
    }
    if scene.sh_degree:
        names = ply.numbered("f_rest", scene.sh[0, 1:].size)
        elements["sh"] = (np.dtype([(name, "u1") for name in names]), len(scene))
    write_header(file, comments.compose(scene), elements)
    file.write(bounds.astype("<f4").tobytes())
    file.writelines(packed.astype("<u4").tobytes() for _, packed in parts)
    if scene.sh_degree:
        for rows in row_slices(len(scene)):
            stored = to_bytes(np.floor(32 * scene.sh.take(order[rows], axis=0) + 128))
            file.write(stored[:, 1:].transpose(0, 2, 1).tobytes())
    return [
        *losses.clipped("SH coefficients beyond ±4", scene.sh[:, 1:], -4, 4),
        *losses.negative_colors(scene),
        *losses.opacity_above_one(scene),
        *losses.plain_ply_only(scene),
        *losses.float32_positions(scene),
    ]


def _pack(scene: Scene, rows: Array) -> tuple[Array, Array]:
    """The rows of the chunk and vertex elements."""
    part = scene[np.pad(rows, (0, -len(rows) % _CHUNK), "edge")]
    log_scales = np.clip(ply.log(part.scales), -_MAX_LOG_SCALE, _MAX_LOG_SCALE)
    bounds, fractions = zip(*map(_within_chunks, (part.means, log_scales, part.colors)))
    largest, others = drop_largest(part.quats)
    words = [
        _quantised(fractions[0], _VECTOR_BITS),
        _quantised(np.vstack([largest / 3, (others + 1) / 2]), _ROTATION_BITS),
        _quantised(fractions[1], _VECTOR_BITS),
        _quantised(np.vstack([fractions[2], part.opacities]), _COLOR_BITS),
    ]
    return np.hstack(bounds), np.column_stack(words)[: len(rows)]


def _within_chunks(values: Array) -> tuple[Array, Array]:
    """Each chunk's six bounds, and where between them the (3, N) values lie."""
    chunks = np.ascontiguousarray(values.T).reshape(3, -1, _CHUNK)
    low, high = (bound(chunks, axis=2, keepdims=True).astype("f4") for bound in (np.min, np.max))
    fractions = (chunks - low) / np.where(high > low, high - low, 1)
    return np.vstack([low, high])[:, :, 0].T, fractions.reshape(3, -1)


def _quantised(fractions: Array, widths: tuple[int, ...]) -> Array:
    return pack_bits(np.rint(np.clip(fractions, 0, 1) * largest_values(widths)), widths)
