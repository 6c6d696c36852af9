"""A move that keeps shapes: rotation or reflection, one scale, and translation."""

from __future__ import annotations

import numpy as np

from .arrays import Array, ArrayLike, affine_matrix
from .errors import SplatError

# Matrices in files are often rounded to a few digits.
_TOLERANCE = 2e-3


class Similarity:
    def __init__(self, matrix: ArrayLike) -> None:
        matrix = affine_matrix("matrix", matrix)
        self.linear, self.translation = matrix[:3, :3], matrix[:3, 3]
        left, stretches, right = np.linalg.svd(self.linear)
        if not stretches[2] > (1 - _TOLERANCE) * stretches[0]:
            raise SplatError(
                "matrix must be a similarity, with one scale above zero and no shear, but it "
                "stretches by {:.4g}, {:.4g} and {:.4g}.".format(*stretches)
            )
        self.scale = float(stretches[1])
        self.turn = left @ right  # orthogonal; a reflection if the matrix is one

    def turn_quats(self, quats: Array) -> Array:
        """Linear in `quats`, so it turns their rates of change too."""
        from scipy.spatial.transform import Rotation

        # An ellipsoid is its own mirror image through its centre, so -turn serves for a reflection.
        x, y, z, w = Rotation.from_matrix(self.turn * np.sign(np.linalg.det(self.turn))).as_quat()
        product = [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
        return quats @ np.array(product, np.float32).T
