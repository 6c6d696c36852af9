"""The pinhole lens."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..spec import FRUSTUM_MARGIN
from ..support.arrays import Array
from .base import Lens


@dataclass(frozen=True)
class Pinhole(Lens):
    name = "pinhole"

    @property
    def slope_limits(self) -> tuple[Array, Array]:
        """The least and most (x/z, y/z) at which the Jacobian is taken.

        Without them, a splat far off to the side would be stretched across the picture.
        """
        margin = FRUSTUM_MARGIN * self.size
        least, most = -margin - self.principal, self.size + margin - self.principal
        return least / self.focal, most / self.focal

    def project(self, points: Array) -> Array:
        return self.focal * points[:2] / points[2] + self.principal

    def unproject(self, pixels: Array, depth: Array | float = 1.0) -> Array:
        slopes = (pixels - self.principal) / self.focal
        return np.vstack([slopes, np.ones_like(slopes[0])]) * depth

    def jacobian(self, points: Array) -> Array:
        gain = self.focal / points[2]
        jacobian = np.zeros((2, *points.shape))
        jacobian[0, 0], jacobian[1, 1] = gain
        jacobian[:, 2] = -gain * np.clip(points[:2] / points[2], *self.slope_limits)
        return jacobian
