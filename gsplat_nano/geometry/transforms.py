"""Builds the 4x4 matrices that move scenes and objects."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, ArrayLike, finite_array, positive_number


def transform_matrix(
    *, scale: float = 1, rotate: ArrayLike = (0, 0, 0), translate: ArrayLike = (0, 0, 0)
) -> Array:
    """A similarity that scales, rotates by degrees about x, y and then z, and then translates."""
    matrix = np.eye(4)
    degrees = finite_array("rotate", rotate, (3,), np.float64)
    if degrees.any():
        from scipy.spatial.transform import Rotation

        # Rounded, so that quarter turns are exact.
        matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().round(15)
    matrix[:3, :3] *= positive_number("scale", scale)
    matrix[:3, 3] = finite_array("translate", translate, (3,), np.float64)
    return matrix
