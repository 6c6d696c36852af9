"""The equirectangular lens of a panorama: longitude across, and latitude down."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..spec import POLE_RADIUS
from ..support.arrays import Array
from .base import Lens


class Equirectangular(Lens):
    """fx and fy are pixels a radian. +z is at the principal point, +x to its right and -y above."""

    name = "equirectangular"
    is_radial = bends_splats = True

    @property
    def widest_angles(self) -> Array:
        """The picture's furthest longitude and latitude."""
        return np.abs(self._outline(0)).max(axis=1)

    @cached_property
    def copies(self) -> tuple[Lens, ...]:
        """A splat that lies across the seam shows at both edges, unless they are far from it."""
        if self.widest_angles[0] <= np.pi / 2:
            return (self,)
        return self, _PastTheSeam(self.width, self.height, self.fx, self.fy, self.cx, self.cy)

    def _to_plane(self, points: Array) -> Array:
        x, y, z = points
        return np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))])

    def _ray(self, on_plane: Array) -> Array:
        longitude, latitude = on_plane
        level = np.cos(latitude)
        ray = np.stack([level * np.sin(longitude), np.sin(latitude), level * np.cos(longitude)])
        return np.where((np.abs(longitude) <= np.pi) & (np.abs(latitude) <= np.pi / 2), ray, np.nan)

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        on_plane = self._to_plane(points)
        (sin_x, sin_y), (cos_x, cos_y) = np.sin(on_plane), np.cos(on_plane)
        east = np.stack([cos_x, np.zeros_like(cos_x), -sin_x]) / np.maximum(cos_y, POLE_RADIUS)
        south = np.stack([-sin_y * sin_x, cos_y, -sin_y * cos_x])
        return on_plane, np.stack([east, south]) / self.depth(points)


class _PastTheSeam(Equirectangular):
    """Draws each splat a whole turn away, beyond the other edge."""

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        on_plane, jacobian = super()._linearised(points)
        on_plane[0] -= np.copysign(2 * np.pi, on_plane[0])
        return on_plane, jacobian
