"""Animated WebP: lossy colour and exact alpha, in the chunks of a RIFF file (RFC 9649)."""

from __future__ import annotations

import io
import struct
from pathlib import Path
from typing import Iterator

from ...errors import SplatError
from ...support.arrays import Array
from ...support.files import atomic_write
from ...support.threads import map_in_threads
from ..images import SIGNATURE
from .animation import Animation, Limits
from .edges import with_bled_edges

_LIMITS = Limits(side=16383, ticks_per_second=1000, shortest_delay=11, longest_delay=2**24 - 1)
_MAX_BYTES = 2**32 - 2
_ENCODING = {"quality": 90, "method": 2, "exact": True}  # which keeps hidden colours
_HAS_ALPHA, _IS_ANIMATED = 0x10, 0x02
_REPLACE_CANVAS = 0x02  # blending would leave a trail of the earlier frames
_RIFF_HEADER = 12  # bytes
_EXTENDED_HEADER = 18  # the VP8X chunk, which a still picture has only if it has alpha


def write(frames: Iterator[Array], path: Path, fps: float) -> list[str]:
    animation = Animation(frames, path, fps, _LIMITS)
    flags = struct.pack("<I", _HAS_ALPHA | _IS_ANIMATED)
    with atomic_write(path) as file:
        file.write(_chunk(b"RIFF", b"WEBP"))
        file.write(_chunk(b"VP8X", flags + _uint24(animation.width - 1, animation.height - 1)))
        file.write(_chunk(b"ANIM", bytes(6)))  # a transparent background, and an endless loop
        file.write(_chunk(b"note", SIGNATURE.encode()))  # readers skip a chunk that is unknown
        for chunk in map_in_threads(_frame_chunk, animation):
            file.write(chunk)
            if file.tell() > _MAX_BYTES:
                raise SplatError(f"{path}: a WebP file holds at most 4 GiB. Use .webm.")
        size = file.tell() - 8
        file.seek(4)
        file.write(struct.pack("<I", size))
    return animation.lost


def _frame_chunk(pixels: Array, delay: int) -> bytes:
    from PIL import Image

    still = io.BytesIO()
    Image.fromarray(with_bled_edges(pixels)).save(still, "WEBP", **_ENCODING)
    chunks = still.getvalue()[_RIFF_HEADER:]
    if chunks.startswith(b"VP8X"):
        chunks = chunks[_EXTENDED_HEADER:]
    height, width = pixels.shape[:2]
    header = _uint24(0, 0, width - 1, height - 1, delay) + bytes([_REPLACE_CANVAS])
    return _chunk(b"ANMF", header + chunks)


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def _uint24(*values: int) -> bytes:
    return b"".join(value.to_bytes(3, "little") for value in values)
