"""GIF: a palette for each frame, of which one entry is transparent."""

from __future__ import annotations

import math
import struct
from pathlib import Path
from typing import Iterator

import numpy as np

from ...support.arrays import Array
from ...support.files import atomic_write
from ...support.threads import map_in_threads
from ..images import SIGNATURE
from .animation import Animation, Limits

_LIMITS = Limits(side=2**16 - 1, ticks_per_second=100, shortest_delay=2, longest_delay=2**16 - 1)
_COLORS = 255
_TRANSPARENT = 255  # the entry after the colours
_LEAST_OPAQUE = 128  # half covered, so that an outline neither grows nor shrinks
_SAMPLES = 16_000  # pixels that a palette is fitted to
_SETTLED = 200  # k-means stops when fewer of them change their colour
_CLEAR_AFTERWARDS = 2  # a disposal method; without it the earlier frames would show through
_ENDLESS_LOOP = b"!\xff\x0bNETSCAPE2.0\x03\x01\0\0\0"
_COMMENT = b"!\xfe%c%s\0" % (len(SIGNATURE), SIGNATURE.encode())


def write(frames: Iterator[Array], path: Path, fps: float) -> list[str]:
    animation = Animation(frames, path, fps, _LIMITS)
    lost = set()
    with atomic_write(path) as file:
        screen = struct.pack("<HH3x", animation.width, animation.height)  # no global palette
        file.write(b"GIF89a" + screen + _ENDLESS_LOOP + _COMMENT)
        for content, lost_here in map_in_threads(_encoded_frame, animation):
            file.write(content)
            lost.update(lost_here)
        file.write(b";")
    if not math.isclose(ticks := animation.ticks_per_frame, round(ticks)):
        short, long = 10 * math.floor(ticks), 10 * math.ceil(ticks)
        lost.add(f"an even pace (frames last {short} or {long} ms; 25 a second would be even)")
    return sorted(lost) + animation.lost


def _encoded_frame(pixels: Array, delay: int) -> tuple[bytes, list[str]]:
    """Its blocks, and what they lack."""
    from PIL import GifImagePlugin, Image

    rgb = pixels[..., :3]
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else np.full(rgb.shape[:2], 255, np.uint8)
    is_opaque, lost = alpha >= _LEAST_OPAQUE, []
    if not (indexed := _exact(rgb[is_opaque])):
        indexed = _dithered(rgb, is_opaque)
        lost.append(f"more than {_COLORS} colours a frame (they are dithered)")
    if ((alpha > 0) & (alpha < 255)).any():
        lost.append("partial alpha (edges are hard; .webp and .webm keep it)")

    indices = np.full(is_opaque.shape, _TRANSPARENT, np.uint8)
    palette, indices[is_opaque] = indexed
    image = Image.fromarray(indices)
    image.putpalette(palette.ljust(3 * (_TRANSPARENT + 1), b"\0"))
    blocks = GifImagePlugin.getdata(
        image,
        duration=10 * delay,
        disposal=_CLEAR_AFTERWARDS,
        transparency=_TRANSPARENT,
        include_color_table=True,
    )
    return b"".join(blocks), lost


def _exact(colors: Array) -> tuple[bytes, Array] | None:
    """A palette of all the (N, 3) colours, and their indices. None if there are too many."""
    from PIL import Image

    if len(colors) and Image.fromarray(colors[None]).getcolors(_COLORS) is None:
        return None
    keys = colors @ np.array([1 << 16, 1 << 8, 1])
    _, firsts, indices = np.unique(keys, return_index=True, return_inverse=True)
    return colors[firsts].tobytes(), indices


def _dithered(rgb: Array, is_opaque: Array) -> tuple[bytes, Array]:
    """A palette that is fitted to the opaque pixels, and their indices."""
    from PIL import Image

    sample = Image.fromarray(rgb[is_opaque][None]).resize((_SAMPLES, 1), Image.Resampling.NEAREST)
    # Maximum coverage keeps the colours of small details, which median cut averages away.
    fitted = sample.quantize(_COLORS, Image.Quantize.MAXCOVERAGE, kmeans=_SETTLED)
    palette = bytes(fitted.getpalette() or ())[: 3 * _COLORS]  # Pillow 10 adds a black entry
    fitted.putpalette(palette)
    # Hidden pixels get a colour of the palette, so that they diffuse no error into an edge.
    filled = np.where(is_opaque[..., None], rgb, np.frombuffer(palette[:3], np.uint8))
    return palette, np.asarray(Image.fromarray(filled).quantize(palette=fitted))[is_opaque]
