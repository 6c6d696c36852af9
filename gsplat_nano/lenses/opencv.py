"""A pinhole with OpenCV's distortion: radial, tangential, thin prism, and a tilted sensor."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..spec import FRUSTUM_MARGIN
from ..support.arrays import Array
from .pinhole import Pinhole
from .polynomial import RadialProfile

_WIDEST = math.radians(89)
_MOST_NEWTON_STEPS = 12
_CONVERGED = 1e-11


class OpenCV(Pinhole):
    """The coefficients are k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tau_x and tau_y."""

    name = "opencv"
    is_curved = True

    @cached_property
    def coefficients(self) -> tuple[float, ...]:
        """The twelve before the tilt."""
        return (*self.distortion, *[0.0] * 12)[:12]

    @cached_property
    def tilt(self) -> Array:
        """The homography of the tilted sensor."""
        angles = self.distortion[12:] or (0, 0)
        (sin_x, sin_y), (cos_x, cos_y) = np.sin(angles), np.cos(angles)
        return np.array(
            [[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -cos_y * sin_x, cos_y * cos_x]]
        )

    @cached_property
    def profile(self) -> RadialProfile:
        def radius_at(angle: Array) -> Array:
            return np.tan(angle) * self._radial(np.tan(angle) ** 2)[0]

        return RadialProfile(radius_at, _WIDEST)

    @cached_property
    def seen_slopes(self) -> tuple[Array, Array]:
        return self._outline_slopes.min(1, keepdims=True), self._outline_slopes.max(
            1, keepdims=True
        )

    @cached_property
    def slope_limits(self) -> tuple[Array, Array]:
        """Those of the plain pinhole, unless the picture shows more."""
        (least, most), (least_seen, most_seen) = (
            self._slope_bounds(FRUSTUM_MARGIN),
            self.seen_slopes,
        )
        return np.minimum(least, least_seen), np.maximum(most, most_seen)

    @cached_property
    def edge_slope(self) -> float:
        """That of the picture's furthest corner."""
        return float(np.hypot(*self._outline_slopes).max())

    def sees(self, points: Array) -> Array:
        widest = math.tan(self.profile.widest)
        return (points[2] > 0) & (np.hypot(points[0], points[1]) <= widest * points[2])

    def distorted(self, slopes: Array) -> tuple[Array, Array]:
        """The points of the image plane, and their (2, 2, N) Jacobian by the slopes."""
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4 = self.coefficients
        x, y = slopes
        r2 = x * x + y * y
        radial, grad_radial = self._radial(r2)
        bent = np.stack(
            [
                x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2),
                y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + s4 * r2),
            ]
        )
        # Twice the derivatives by r², which is then multiplied by x or by y.
        u = 2 * (x * grad_radial + p2 + s1 + 2 * s2 * r2)
        v = 2 * (y * grad_radial + p1 + s3 + 2 * s4 * r2)
        jacobian = np.array(
            [
                [radial + u * x + 2 * p1 * y + 4 * p2 * x, u * y + 2 * p1 * x],
                [v * x + 2 * p2 * y, radial + v * y + 2 * p2 * x + 4 * p1 * y],
            ]
        )
        if len(self.distortion) <= 12:
            return bent, jacobian
        tilted, w = _homography(self.tilt, bent)
        of_tilt = (self.tilt[:2, :2, None] - tilted[:, None] * self.tilt[2, :2, None]) / w
        return tilted, np.einsum("ijn,jkn->ikn", of_tilt, jacobian)

    def _radial(self, r2: Array) -> tuple[Array, Array]:
        """The radial factor, and its derivative by r²."""
        k1, k2, _, _, k3, k4, k5, k6, *_ = self.coefficients
        below = 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / below
        grad_above, grad_below = k1 + r2 * (2 * k2 + r2 * 3 * k3), k4 + r2 * (2 * k5 + r2 * 3 * k6)
        return radial, (grad_above - radial * grad_below) / below

    def _to_plane(self, points: Array) -> Array:
        return self.distorted(points[:2] / points[2])[0]

    def _ray(self, on_plane: Array) -> Array:
        slopes = self._radial_inverse(on_plane)
        for _ in range(_MOST_NEWTON_STEPS):
            found, ((a, b), (c, d)) = self.distorted(slopes)
            dx, dy = found - on_plane
            if not (is_off := np.abs(dx) + np.abs(dy) > _CONVERGED).any():
                break
            slopes = slopes - np.stack([d * dx - b * dy, a * dy - c * dx]) / (a * d - b * c)
        rays = super()._ray(slopes)
        return np.where(self.sees(rays) & ~is_off, rays, np.nan)

    def _radial_inverse(self, on_plane: Array) -> Array:
        """Nearly the slopes of these points, and always within the field of view."""
        bent = _homography(np.linalg.inv(self.tilt), on_plane)[0]
        radius = np.maximum(np.hypot(*bent), 1e-300)
        return bent / radius * np.tan(self.profile.angle_at(radius))

    @cached_property
    def _outline_slopes(self) -> Array:
        outline = self._outline(0)
        slopes = self.rays(self.focal * outline + self.principal)[:2]
        return np.where(np.isnan(slopes), self._radial_inverse(outline), slopes)

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        """A calibration says nothing beyond the picture, so there it goes on in a straight line."""
        slopes, of_slopes = super()._linearised(points)
        held = np.clip(slopes, *self.seen_slopes)
        held *= self.edge_slope / np.maximum(np.hypot(*held), self.edge_slope)
        on_plane, of_distortion = self.distorted(held)
        on_plane += (of_distortion * (slopes - held)).sum(axis=1)
        return on_plane, np.einsum("ijn,jkn->ikn", of_distortion, of_slopes)


def _homography(matrix: Array, points: Array) -> tuple[Array, Array]:
    """The moved points, and what they were divided by."""
    moved = matrix[:, :2] @ points + matrix[:, 2:]
    return moved[:2] / moved[2], moved[2]
