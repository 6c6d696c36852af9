"""Lenses: how points in camera axes become pixels. kernels/lenses/ has the twin of each."""

from __future__ import annotations

from functools import lru_cache

from .base import Lens
from .equirectangular import Equirectangular
from .fisheye import Fisheye
from .opencv import OpenCV
from .orthographic import Orthographic
from .pinhole import Pinhole

__all__ = [
    "LENSES",
    "Equirectangular",
    "Fisheye",
    "Lens",
    "OpenCV",
    "Orthographic",
    "Pinhole",
    "make_lens",
]

# By the name that a Camera takes, with the numbers of distortion coefficients that each can have.
LENSES: dict[str, tuple[type[Lens], tuple[int, ...]]] = {
    "pinhole": (Pinhole, (4, 5, 8, 12, 14)),
    "fisheye": (Fisheye, (4,)),
    "equirectangular": (Equirectangular, ()),
    "orthographic": (Orthographic, ()),
}


@lru_cache(maxsize=64)
def make_lens(
    name: str, distortion: tuple[float, ...] | None, width: int, height: int, *intrinsics: float
) -> Lens:
    """Cameras that differ only in pose share one lens, and so what it has worked out."""
    kind = OpenCV if name == "pinhole" and distortion else LENSES[name][0]
    fx, fy, cx, cy = intrinsics
    return kind(width, height, fx, fy, cx, cy, distortion or ())
