"""GIF: a palette for each frame, of which one entry is transparent."""

from __future__ import annotations

import math
import struct
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

import numpy as np

from ...support.arrays import Array
from ...support.files import atomic_write
from ...support.threads import map_in_threads
from ..images import SIGNATURE
from .animation import Animation, Limits

if TYPE_CHECKING:
    from PIL import Image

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
    from PIL import GifImagePlugin

    rgb = pixels[..., :3]
    alpha = pixels[..., 3] if pixels.shape[2] == 4 else np.full(rgb.shape[:2], 255, np.uint8)
    image, is_exact = _indexed(rgb, alpha >= _LEAST_OPAQUE)
    lost = [] if is_exact else [f"more than {_COLORS} colours a frame (they are dithered)"]
    if ((alpha > 0) & (alpha < 255)).any():
        lost.append("partial alpha (edges are hard; .webp and .webm keep it)")
    blocks = GifImagePlugin.getdata(
        image,
        duration=10 * delay,
        disposal=_CLEAR_AFTERWARDS,
        transparency=_TRANSPARENT,
        include_color_table=True,
    )
    return b"".join(blocks), lost


def _indexed(rgb: Array, is_opaque: Array) -> tuple[Image.Image, bool]:
    """The picture with a palette, and whether that holds all of its colours."""
    from PIL import Image

    shown = Image.fromarray(rgb[is_opaque][None] if is_opaque.any() else rgb[:1, :1])
    indices = np.full(is_opaque.shape, _TRANSPARENT, np.uint8)
    if is_exact := shown.getcolors(_COLORS) is not None:
        fitted = shown.quantize(_COLORS)
        indices[is_opaque] = np.asarray(fitted)[0]
    else:
        # Maximum coverage keeps the colours of small details, which median cut averages away.
        sample = shown.resize((_SAMPLES, 1), Image.Resampling.NEAREST)
        fitted = sample.quantize(_COLORS, Image.Quantize.MAXCOVERAGE, kmeans=_SETTLED)
        fitted.putpalette(colors := _colors_of(fitted))  # Pillow 10 adds a black entry
        # Hidden pixels get a colour of the palette, so that they diffuse no error into an edge.
        filled = np.where(is_opaque[..., None], rgb, np.frombuffer(colors[:3], np.uint8))
        dithered = Image.fromarray(filled).quantize(palette=fitted)
        np.copyto(indices, np.asarray(dithered), where=is_opaque)
    image = Image.fromarray(indices)
    image.putpalette(_colors_of(fitted).ljust(3 * (_TRANSPARENT + 1), b"\0"))
    return image, is_exact


def _colors_of(image: Image.Image) -> bytes:
    return bytes(image.getpalette() or ())[: 3 * _COLORS]
