"""Niantic's SPZ: one block for each attribute, in gzip (versions 2 and 3) or zstd (version 4)."""

from __future__ import annotations

import gzip
import math
import struct
import zlib
from itertools import accumulate
from typing import IO, Any, BinaryIO, Callable, Iterator, NamedTuple

import numpy as np

from ...geometry.sh import coefficient_count, color_of_dc
from ...scene import Scene
from ...support.arrays import Array, row_slices
from . import omissions, ply
from .activations import log
from .limits import Limits, Unwritable, advice_for_large_positions
from .packing import drop_largest, pack_bits, restore_largest, to_bytes, unpack_bits
from .stored import CUT_OFF, Batch, Stored, Unreadable, check_count, damaged_if, read_records

MAGIC = b"NGSP"
GZIP_MAGIC = b"\x1f\x8b\x08"

_HEADER = struct.Struct("<4sIIBBBB")
_ZSTD_HEADER_BYTES = 32
_ANTIALIASED, _HAS_EXTENSIONS = 1, 2
_AXES_EXTENSION = 0xADBE0003
_AXES = "ldb rdb lub rub ldf rdf luf ruf lfd rfd lfu rfu lbd rbd lbu rbu"  # numbered from 1
_MAX_EXTENSION_BYTES = 1 << 20
_DC_SCALE = 0.15
_ROTATION_BITS = (2, 10, 10, 10)
_MAX_FIXED = 2**23 - 1
_USUAL_FRACTION_BITS, _MAX_FRACTION_BITS = 12, 30
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


class _Header(NamedTuple):
    magic: bytes
    version: int
    splats: int
    sh_degree: int
    fraction_bits: int
    flags: int
    streams: int

    @property
    def block_widths(self) -> list[int]:
        """Bytes a splat of position, alpha, colour, scale, rotation and, if there is any, SH."""
        sh = 3 * coefficient_count(self.sh_degree) - 3
        return [9, 1, 3, 3, 3 if self.version == 2 else 4] + [sh] * (sh > 0)


def read_gzip(file: BinaryIO, size: int) -> Stored:
    stream: Any = gzip.GzipFile(fileobj=file)
    with damaged_if(*_GZIP_ERRORS):
        header = _read_header(stream, size, versions=(2, 3))
        extensions = b""
        if header.flags & _HAS_EXTENSIONS:  # they come last, but are needed first
            stream.seek(_HEADER.size + header.splats * sum(header.block_widths))
            extensions = _read_tail(stream)
            stream.seek(_HEADER.size)

    def batches(degree: int) -> Iterator[Batch]:
        with damaged_if(*_GZIP_ERRORS):
            yield from _decode(header, lambda _block: stream, degree)
            _read_tail(stream)

    return _stored(header, batches, extensions)


def _read_tail(stream: IO[bytes]) -> bytes:
    """Reading to the end also checks gzip's checksum."""
    tail = stream.read(_MAX_EXTENSION_BYTES + 1)
    if len(tail) > _MAX_EXTENSION_BYTES:
        raise Unreadable(f"unpacks to far more than its header declares. {CUT_OFF}")
    return tail


def read_zstd(file: BinaryIO, size: int) -> Stored:
    import zstandard

    header = _read_header(file, size, versions=(4,))
    widths = header.block_widths
    table_start = int(read_records(file, np.dtype("<u4"), 4)[0])
    if not 0 <= table_start - _ZSTD_HEADER_BYTES <= _MAX_EXTENSION_BYTES:
        raise Unreadable(f"has its table of streams out of place. {CUT_OFF}")
    extensions = file.read(table_start - _ZSTD_HEADER_BYTES)
    packed, unpacked = read_records(file, np.dtype(("<u8", 2)), len(widths)).T.tolist()
    starts = list(accumulate(packed, initial=file.tell()))
    if starts[-1] != size or unpacked != [header.splats * width for width in widths]:
        raise Unreadable(f"has streams that do not fit its size and count. {CUT_OFF}")

    def open_block(block: int) -> IO[bytes]:
        file.seek(starts[block])
        return zstandard.ZstdDecompressor().stream_reader(file)

    def batches(degree: int) -> Iterator[Batch]:
        with damaged_if(zstandard.ZstdError):
            yield from _decode(header, open_block, degree)

    return _stored(header, batches, extensions if header.flags & _HAS_EXTENSIONS else b"")


def _read_header(stream: IO[bytes], size: int, versions: tuple[int, ...]) -> _Header:
    start = stream.read(_HEADER.size)
    if not start.startswith(MAGIC):
        raise Unreadable("is gzip, but holds no SPZ scene. Unpack it with gunzip first.")
    with damaged_if(struct.error):
        header = _Header._make(_HEADER.unpack(start))
    if header.version not in versions:
        raise Unreadable(
            f"is SPZ version {header.version}. Versions 2 and 3 (gzip) and 4 (zstd) are read: "
            "export it as one of those, or as PLY."
        )
    if header.sh_degree > ply.MAX_STORED_DEGREE or header.fraction_bits > _MAX_FRACTION_BITS:
        raise Unreadable(f"has an impossible SH degree or number of fraction bits. {CUT_OFF}")
    check_count(header.splats, size)
    return header


def _stored(
    header: _Header, batches: Callable[[int], Iterator[Batch]], extensions: bytes
) -> Stored:
    return Stored(
        f"SPZ {header.version}",
        header.splats,
        header.sh_degree,
        batches,
        antialiased=bool(header.flags & _ANTIALIASED),
        axes=_named_axes(extensions),
        working_bytes=sum(header.block_widths[:5]),
    )


def _named_axes(extensions: bytes) -> str | None:
    start = 0
    with damaged_if(struct.error, KeyError):
        while start < len(extensions):
            kind, length = struct.unpack_from("<II", extensions, start)
            if kind == _AXES_EXTENSION:
                (number,) = struct.unpack_from("<I", extensions, start + 8)
                return dict(enumerate([None, *_AXES.split()]))[number]
            start += 8 + length
    return None


def _decode(
    header: _Header, open_block: Callable[[int], IO[bytes]], degree: int
) -> Iterator[Batch]:
    """Keeps the five small blocks in memory, and reads the large SH block a batch at a time."""
    row_types = [np.dtype((np.uint8, (width,))) for width in header.block_widths]
    blocks = [read_records(open_block(i), row_types[i], header.splats) for i in range(5)]
    sh_stream = open_block(5) if header.sh_degree else None
    for rows in row_slices(header.splats):
        position, alpha, color, scale, rotation = (block[rows] for block in blocks)
        sh = np.empty((len(alpha), 3 * coefficient_count(degree)), np.float32)
        if sh_stream:
            sh[:, 3:] = read_records(sh_stream, row_types[5], len(sh))[:, : sh.shape[1] - 3]
            sh[:, :3] = 0
            sh -= 128
            sh *= 1 / 128
        sh[:, :3] = (color.astype(np.float32) / 255 - 0.5) / _DC_SCALE
        low, middle, high = position.reshape(-1, 3).T
        fixed = high.view(np.int8).astype("i4") << 16 | middle.astype("i4") << 8 | low
        yield Batch(
            fixed.astype(np.float32).reshape(-1, 3) * 2.0**-header.fraction_bits,
            np.exp(scale.astype(np.float32) / 16 - 10),
            _decode_quats(rotation)[:, [3, 0, 1, 2]],
            alpha[:, 0].astype(np.float32) / 255,
            sh.reshape(len(sh), -1, 3),
        )


def _decode_quats(stored: Array) -> Array:
    """In SPZ's order, (x, y, z, w)."""
    if stored.shape[1] == 3:
        xyz = stored.T.astype(np.float32, order="C") / 127.5 - 1
        return restore_largest(np.full(len(stored), 3), xyz * 2**0.5)
    fields = unpack_bits(stored.view("<u4")[:, 0], _ROTATION_BITS)
    magnitudes = (fields[1:] & 511).astype(np.float32) / 511
    return restore_largest(fields[0], magnitudes * (1 - 2 * (fields[1:] >> 9).astype(np.float32)))


def limits_for(scene: Scene) -> Limits:
    smallest, largest = np.exp([-10, 255 / 16 - 10])
    darkest, brightest = color_of_dc(np.array([-0.5, 0.5]) / _DC_SCALE)
    step = 2.0 ** -_fraction_bits(scene)
    return Limits(
        lambda means: np.rint(means / step) * step, (smallest, largest), (darkest, brightest)
    )


def write(scene: Scene, file: BinaryIO) -> list[str]:
    """Writes version 3, which more viewers open than version 4."""
    means, sh, bits = scene.means, scene.sh, _fraction_bits(scene)
    header = _Header(MAGIC, 3, len(scene), scene.sh_degree, bits, int(scene.antialiased), 0)
    encoders: list[Callable[[slice], Array]] = [
        lambda rows: _encode_positions(means[rows], bits),
        lambda rows: to_bytes(255 * scene.opacities[rows]),
        lambda rows: to_bytes(255 * (_DC_SCALE * sh[rows, 0] + 0.5)),
        lambda rows: to_bytes(16 * (log(scene.scales[rows]) + 10)),
        lambda rows: _encode_quats(scene.quats[rows]),
        lambda rows: to_bytes(128 * sh[rows, 1:] + 128),
    ]
    # Higher levels take two or three times as long, for a file 1 or 2% smaller.
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        stream.write(_HEADER.pack(*header))
        for encode in encoders:
            stream.writelines(encode(rows).tobytes() for rows in row_slices(len(scene)))
    sizes = np.maximum.reduce([*scene.scales.T])
    max_dc = (0.5 + 1 / 255) / _DC_SCALE
    return [
        *omissions.clipped("sizes outside 0.00005 to 380", sizes, math.exp(-10.1), math.exp(6)),
        *omissions.clipped("colours outside -0.44 to 1.44", sh[:, 0], -max_dc, max_dc),
        *omissions.clipped("SH coefficients beyond ±1", sh[:, 1:], -1, 1),
        *omissions.negative_colors(scene),
        *omissions.plain_ply_only(scene),
        *omissions.untagged_settings(scene),
        *omissions.coarse_positions(scene, 2.0**-bits),
    ]


def _fraction_bits(scene: Scene) -> int:
    """Of the fixed-point positions: more for a small scene, fewer if 24 bits would overflow."""
    extent = float(np.abs(scene.means).max())
    if extent > _MAX_FIXED:
        raise Unwritable(
            f"SPZ holds positions up to {_MAX_FIXED:,}, and this scene reaches {extent:,.0f}. "
            + advice_for_large_positions(scene)
        )
    wanted = _USUAL_FRACTION_BITS + max(0, math.ceil(-math.log2(scene.radius or 1)))
    return max(n for n in range(min(wanted, _MAX_FRACTION_BITS) + 1) if extent * 2**n <= _MAX_FIXED)


def _encode_positions(means: Array, fraction_bits: int) -> Array:
    fixed = np.rint(means * 2.0**fraction_bits).astype("<i4")
    return fixed.view(np.uint8).reshape(-1, 4)[:, :3]


def _encode_quats(quats: Array) -> Array:
    largest, others = drop_largest(quats[:, [1, 2, 3, 0]])
    signed = np.rint(511 * np.abs(others)) + 512 * (others < 0)
    return pack_bits(np.vstack([largest, signed]), _ROTATION_BITS).astype("<u4")
