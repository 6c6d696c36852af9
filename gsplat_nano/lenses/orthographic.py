"""The orthographic lens: all rays run along z, and fx and fy are pixels a unit."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array
from .base import Lens


class Orthographic(Lens):
    name = "orthographic"
    is_parallel = True
    is_curved = False

    def unproject(self, pixels: Array, depth: Array | float) -> Array:
        points = self.rays(pixels)
        points[2] = depth
        return points

    def _to_plane(self, points: Array) -> Array:
        return points[:2]

    def _ray(self, on_plane: Array) -> Array:
        return np.vstack([on_plane, np.ones_like(on_plane[0])])

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        return points[:2], np.broadcast_to(np.eye(2, 3)[..., None], (2, *points.shape))
