"""The pinhole lens."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..spec import FRUSTUM_MARGIN
from ..support.arrays import Array
from .base import Lens


class Pinhole(Lens):
    """A point's slopes are (x/z, y/z)."""

    name = "pinhole"
    is_curved = False

    @cached_property
    def seen_slopes(self) -> tuple[Array, Array]:
        """The least and the most in the picture."""
        return self._slope_bounds(0)

    @cached_property
    def slope_limits(self) -> tuple[Array, Array]:
        """The least and the most at which the Jacobian is taken."""
        return self._slope_bounds(FRUSTUM_MARGIN)

    def _slope_bounds(self, margin: float) -> tuple[Array, Array]:
        least, most = -margin * self.size, self.size + margin * self.size
        return (least - self.principal) / self.focal, (most - self.principal) / self.focal

    def _to_plane(self, points: Array) -> Array:
        return points[:2] / points[2]

    def _ray(self, on_plane: Array) -> Array:
        return np.vstack([on_plane, np.ones_like(on_plane[0])])

    def _linearised(self, points: Array) -> tuple[Array, Array]:
        slopes, jacobian = points[:2] / points[2], np.zeros((2, *points.shape))
        jacobian[0, 0] = jacobian[1, 1] = 1 / points[2]
        jacobian[:, 2] = -np.clip(slopes, *self.slope_limits) / points[2]
        return slopes, jacobian
