"""Direct alignment of a photograph to an RGB-D drawing: what both back ends share.

Each drawn pixel is moved by a rigid motion and projected into the photograph. Gauss-Newton finds
the motion that best correlates the two, cell by cell and from coarse to fine. Each cell has a gain
and an offset of its own, as in ECC (Evangelidis and Psarakis 2008), so exposure does not matter. A
cell that correlates badly, such as a hidden one, gets little weight.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ..camera import Camera
from ..lenses import Lens
from ..support.arrays import Array

CELL = 8  # pixels a side, at every level
FEWEST_CELL_PIXELS = 22
MOST_LEVELS = 5
LUMA_RED, LUMA_GREEN, LUMA_BLUE = 0.299, 0.587, 0.114
# Variances within a cell, in 8-bit levels squared.
ROUNDING_VARIANCE = 1.0  # added to both pictures', so that a nearly black one does not correlate
NOISE_VARIANCE = 8.0  # added to the residual's, so that no cell outweighs the rest
TEXTURE_VARIANCE = 25.0  # a drawn cell with this much counts as half textured
LEAST_CURVATURE = 1e-20  # on the Hessian's diagonal, since nothing may constrain some directions
DEPTH_EDGE = 1.1  # the ratio of the furthest depth to the nearest, in 3x3 pixels

_MOST_PIXELS = 130_000
_SHORTEST_SIDE = 12
# Finest first. Few pixels cannot tell a small turn from a small move, so they are damped more.
_ITERATIONS = 3, 4, 6, 10, 10
_DAMPING = 1e-5, 3e-4, 3e-3, 3e-2, 3e-2
# Further from its axis, a fisheye's picture is mostly the black surround of its image circle.
_WIDEST_FISHEYE_ANGLE = math.radians(100)


class Level(NamedTuple):
    """One level of the image pyramid. Each is half as wide as the one before, rounded down."""

    lens: Lens
    iterations: int
    damping: float  # the share that Levenberg-Marquardt adds to the Hessian's diagonal

    def rays(self) -> Array:
        """(height, width, 3) points at depth 1. NaN for the pixels that are not aligned."""
        rays = self.lens.pixel_rays()
        if self.lens.name == "fisheye":
            rays[rays[..., 2] < math.cos(_WIDEST_FISHEYE_ANGLE)] = np.nan
        rays[[0, -1]] = rays[:, [0, -1]] = np.nan  # the edge has no gradient
        return rays


class Pyramid(NamedTuple):
    camera: Camera  # at the origin, with the finest level's lens
    factor: int  # a pixel of the finest level is the mean of factor x factor of the photograph
    levels: tuple[Level, ...]


class Alignment(NamedTuple):
    """The sums are over the cells, at each level's last iteration."""

    rotation: Array  # from the drawing's camera axes to the photograph's, as a quaternion
    translation: Array
    hessian: Array  # (6, 6) of the finest level, by translation and then by rotation
    texture: Array  # for each level, how many cells of the drawing have texture
    agreement: Array  # the same, with each cell weighted by its squared correlation
    inverse_depth: float  # the mean of the textured cells


class Aligner(Protocol):
    def load(self, photograph: Array, pyramid: Pyramid) -> None:
        """Takes a uint8 picture, (height, width, 1 or 3), for the calls that follow."""

    def align(self, rgb: Array, depth: Array, levels: int) -> Alignment:
        """To a drawing through the pyramid's camera, at this many of the finest levels."""

    def close(self) -> None: ...


@lru_cache(maxsize=16)
def pyramid_of(lens: Lens, name: str) -> Pyramid:
    """`name` is the lens's, as a Camera takes it."""
    factor = math.ceil(math.sqrt(lens.width * lens.height / _MOST_PIXELS))
    levels = [
        Level(_binned(lens, name, factor << index).projection, *schedule)
        for index, schedule in enumerate(zip(_ITERATIONS, _DAMPING))
        if min(lens.width, lens.height) // (factor << index) >= _SHORTEST_SIDE
    ]
    return Pyramid(_binned(lens, name, factor), factor, tuple(levels))


def _binned(lens: Lens, name: str, factor: int) -> Camera:
    """Pixels that are left over, on the right and at the bottom, are dropped."""
    width, height = lens.width // factor, lens.height // factor
    fx, fy, cx, cy = (value / factor for value in (lens.fx, lens.fy, lens.cx, lens.cy))
    return Camera(width, height, fx, fy, cx, cy, distortion=lens.distortion, lens=name)
