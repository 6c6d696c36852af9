"""Similarity transforms: a rotation or reflection, a uniform scale, and a translation."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, ArrayLike
from .poses import similarity_matrix


class Similarity:
    def __init__(self, matrix: ArrayLike) -> None:
        matrix = similarity_matrix("matrix", matrix)
        self.linear, self.translation = matrix[:3, :3], matrix[:3, 3]
        left, stretches, right = np.linalg.svd(self.linear)
        self.scale = float(stretches[1])
        self.turn = left @ right  # orthogonal; a reflection if the matrix is one

    def turn_quats(self, quats: Array) -> Array:
        """Rotates quaternions. The map is linear, so it also applies to their time derivatives."""
        from scipy.spatial.transform import Rotation

        # A Gaussian is symmetric about its centre, so a reflection acts like the rotation -turn.
        x, y, z, w = Rotation.from_matrix(self.turn * np.sign(np.linalg.det(self.turn))).as_quat()
        product = [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
        return quats @ np.array(product, np.float32).T
