"""Similarity transforms: a rotation or reflection, a uniform scale, and a translation."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, ArrayLike, affine_matrix, refuse_any

# Matrices in files are often rounded to a few digits.
_TOLERANCE = 3e-3


def similarity_matrix(name: str, values: ArrayLike, stack: tuple[int | None, ...] = ()) -> Array:
    """One 4x4 similarity, or an array of them whose first sides are `stack`."""
    matrix = affine_matrix(name, values, stack)
    with np.errstate(all="ignore"):
        linear = matrix[..., :3, :3] / np.abs(matrix[..., :1, :3]).max(axis=-1, keepdims=True)
        gram = linear @ linear.swapaxes(-1, -2)
        gram /= np.einsum("...ii", gram)[..., None, None] / 3
        is_wrong = ~(np.abs(gram - np.eye(3)) <= _TOLERANCE).all(axis=(-2, -1))
    if is_wrong.any():
        stretches = np.linalg.svd(matrix[is_wrong][0, :3, :3], compute_uv=False)
        refuse_any(
            name,
            is_wrong,
            "must be a similarity, with one scale above zero and no shear, but it stretches by "
            "{:.4g}, {:.4g} and {:.4g}.".format(*stretches),
        )
    return matrix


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
