"""OpenCV's fisheye lens, which ROS and Kalibr call equidistant."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..spec import FRUSTUM_MARGIN
from ..support.arrays import Array
from .base import Lens
from .polynomial import RadialProfile

_NEWTON_STEPS = 2  # from the profile's estimate
# Straight behind the camera, one point becomes a whole ring.
_WIDEST_JACOBIAN = math.radians(175)


class Fisheye(Lens):
    """A point at an angle t from the axis lands at the radius t (1 + k1 t² + ... + k4 t⁸).

    It may see past 180 degrees.
    """

    name = "fisheye"
    is_radial = True

    @cached_property
    def profile(self) -> RadialProfile:
        return RadialProfile(lambda angle: self.radius_at(angle)[0], math.pi)

    @cached_property
    def edge_angle(self) -> float:
        """Beyond it, splats are placed by a straight continuation of the polynomial."""
        return min(self.widest_angle(FRUSTUM_MARGIN), _WIDEST_JACOBIAN)

    def widest_angle(self, margin: float) -> float:
        return float(self.profile.angle_at(np.hypot(*self._outline(margin)).max()))

    def radius_at(self, angle: Array) -> tuple[Array, Array]:
        """With its derivative."""
        k1, k2, k3, k4 = self.distortion or (0, 0, 0, 0)
        t = angle * angle
        return (
            angle * (1 + t * (k1 + t * (k2 + t * (k3 + t * k4)))),
            1 + t * (3 * k1 + t * (5 * k2 + t * (7 * k3 + t * 9 * k4))),
        )

    def sees(self, points: Array) -> Array:
        return super().sees(points) & (_polar(points)[0] <= self.profile.widest)

    def _to_plane(self, points: Array) -> Array:
        angle, around = _polar(points)
        return self.radius_at(angle)[0] * around

    def _ray(self, on_plane: Array) -> Array:
        wanted = np.hypot(*on_plane)
        angle = np.where(wanted <= self.profile.radii[-1], self.profile.angle_at(wanted), np.nan)
        for _ in range(_NEWTON_STEPS):
            radius, derivative = self.radius_at(angle)
            angle -= (radius - wanted) / derivative
        return np.vstack([np.sin(angle) * on_plane / np.maximum(wanted, 1e-300), np.cos(angle)])

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        (angle, around), distance = _polar(points), self.depth(points)
        held = np.clip(angle, 1e-9, self.edge_angle)
        radius, derivative = self.radius_at(held)
        # A step away from the axis, and one round it: in space, and on the plane.
        away = np.vstack([np.cos(angle) * around, -np.sin(angle)])
        sideways = np.vstack([-around[1], around[0], np.zeros_like(angle)])
        jacobian = derivative * around[:, None] * away
        jacobian += radius / np.sin(held) * sideways[:2, None] * sideways
        return (radius + derivative * (angle - held)) * around, jacobian / distance


def _polar(points: Array) -> tuple[Array, Array]:
    """The angle from the axis, and the (2, N) direction round it."""
    off_axis = np.hypot(points[0], points[1])
    around = np.where(off_axis > 0, points[:2] / np.where(off_axis > 0, off_axis, 1), [[1], [0]])
    return np.arctan2(off_axis, points[2]), around
