"""What every lens offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..support.arrays import Array


@dataclass(frozen=True)
class Lens(ABC):
    """Vectors are columns here, so that each coordinate is contiguous in memory.

    Points are (3, N) in camera axes. Pixels are (2, N), with a pixel's centre at +0.5.
    """

    name: ClassVar[str]  # of its file in kernels/lenses/

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def size(self) -> Array:
        return np.array([[self.width], [self.height]], float)

    @property
    def focal(self) -> Array:
        return np.array([[self.fx], [self.fy]])

    @property
    def principal(self) -> Array:
        return np.array([[self.cx], [self.cy]])

    @abstractmethod
    def project(self, points: Array) -> Array:
        """Meaningful only where `sees` holds."""

    @abstractmethod
    def unproject(self, pixels: Array, depth: Array | float = 1.0) -> Array:
        """The points that are seen at these pixels and depths."""

    @abstractmethod
    def jacobian(self, points: Array) -> Array:
        """(2, 3, N): how the pixels change with the points, as splats are drawn."""

    def depth(self, points: Array) -> Array:
        """What orders splats, and what the depth image holds."""
        return points[2]

    def outward(self, points: Array) -> Array:
        """The gradient of the depth."""
        return np.broadcast_to([[0.0], [0.0], [1.0]], points.shape)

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
        return self.fx * self.fy / self.depth(points) / self.depth(points)

    def pixel_centres(self) -> Array:
        """All of them, row by row."""
        return np.indices((self.height, self.width))[::-1].reshape(2, -1) + 0.5
