"""What every lens offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..spec import FRUSTUM_MARGIN
from ..support.arrays import Array, row_slices

_OUTLINE_POINTS = 65  # along each edge
_PIXELS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Lens(ABC):
    """Vectors are columns here, so that each coordinate is contiguous in memory.

    Points are (3, N) in camera axes. Pixels are (2, N), with a pixel's centre at +0.5.
    A lens maps a point to the image plane, and the focal length and principal point make that a
    pixel.
    """

    name: ClassVar[str]  # of its file in kernels/lenses/
    is_radial: ClassVar[bool] = False  # depth is the distance from the camera, and not z
    is_parallel: ClassVar[bool] = False  # its rays do not meet in one point
    is_curved: ClassVar[bool] = True  # it bends straight lines
    bends_splats: ClassVar[bool] = False  # so much that one ellipse cannot stand for a large splat

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    @property
    def size(self) -> Array:
        return np.array([[self.width], [self.height]], float)

    @property
    def focal(self) -> Array:
        return np.array([[self.fx], [self.fy]])

    @property
    def principal(self) -> Array:
        return np.array([[self.cx], [self.cy]])

    @cached_property
    def copies(self) -> tuple[Lens, ...]:
        """Each splat is drawn through each of these. Only a picture that wraps round has two."""
        return (self,)

    @abstractmethod
    def _to_plane(self, points: Array) -> Array: ...

    @abstractmethod
    def _ray(self, on_plane: Array) -> Array:
        """The point at depth 1, or NaN."""

    @abstractmethod
    def _linearised(self, points: Array) -> tuple[Array, Array]: ...

    def project(self, points: Array) -> Array:
        """Meaningful only where `sees` holds."""
        return self.focal * self._to_plane(points) + self.principal

    def linearised(self, points: Array) -> tuple[Array, Array]:
        """Where splats at these points are drawn, and the (2, 3, N) Jacobian that shapes them.

        Both are exact within the picture. Far outside it they are held back, so that no splat is
        stretched or folded into the picture.
        """
        on_plane, jacobian = self._linearised(points)
        return self.focal * on_plane + self.principal, self.focal[:, None] * jacobian

    @np.errstate(all="ignore")
    def rays(self, pixels: Array) -> Array:
        """The point at depth 1 that each pixel sees, or NaN for a pixel that sees nothing."""
        on_plane = (pixels - self.principal) / self.focal
        parts = row_slices(on_plane.shape[1] or 1)
        return np.hstack([self._ray(on_plane[:, part]) for part in parts])

    def unproject(self, pixels: Array, depth: Array | float) -> Array:
        return self.rays(pixels) * depth

    def depth(self, points: Array) -> Array:
        """What orders splats, and what the depth image holds."""
        x, y, z = points
        return np.sqrt(x * x + y * y + z * z) if self.is_radial else z

    def outward(self, points: Array) -> Array:
        """The gradient of the depth."""
        if self.is_radial:
            return points / self.depth(points)
        return np.broadcast_to([[0.0], [0.0], [1.0]], points.shape)

    def direction(self, points: Array) -> Array:
        """That of the ray through each point, for one unit of depth."""
        return self.outward(points) if self.is_parallel else points / self.depth(points)

    def sees(self, points: Array) -> Array:
        """Whether each point has a projection, inside the picture or outside it."""
        return self.depth(points) > 0

    @np.errstate(all="ignore")
    def off_centre(self, points: Array) -> Array:
        """0 in the middle of the picture, 1 at its edge, and infinite where `sees` fails."""
        offset = np.abs(2 * self.project(points) / self.size - 1)
        return np.where(self.sees(points), np.maximum(*offset), np.inf)

    def pixels_per_area(self, points: Array) -> Array:
        """Roughly, for a small patch at each point that faces the camera."""
        depth = np.ones_like(points[2]) if self.is_parallel else self.depth(points)
        return self.fx * self.fy / depth / depth

    def pixel_centres(self) -> Array:
        """All of them, row by row."""
        return np.indices((self.height, self.width))[::-1].reshape(2, -1) + 0.5

    def pixel_rays(self) -> Array:
        """(height, width, 3) float32 points at depth 1. NaN where a pixel has no ray."""
        rays = np.empty((self.height * self.width, 3), np.float32)
        for part in row_slices(len(rays), _PIXELS_AT_ONCE):
            row, column = np.divmod(np.arange(part.start, part.stop), self.width)
            rays[part] = self.rays(np.stack([column, row]) + 0.5).T
        return rays.reshape(self.height, self.width, 3)

    @cached_property
    def has_blind_pixels(self) -> bool:
        """Whether some pixels have no ray, as in the corners of a fisheye's picture."""
        corners = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * (self.size - 1) + 0.5
        return self.is_curved and bool(np.isnan(self.rays(corners)).any())

    def _outline(self, margin: float = FRUSTUM_MARGIN) -> Array:
        """Points of the image plane round the picture, `margin` of its size beyond the edges."""
        along = np.linspace(-margin, 1 + margin, _OUTLINE_POINTS)
        ends = np.repeat([-margin, 1 + margin], _OUTLINE_POINTS)
        shares = np.hstack([[np.tile(along, 2), ends], [ends, np.tile(along, 2)]])
        return (shares * self.size - self.principal) / self.focal
