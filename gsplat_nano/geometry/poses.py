"""Checks and inverts 4x4 poses, one at a time or a whole batch at once.

numpy is slow on many small matrices, so most checks go entry by entry across the batch.
"""

from __future__ import annotations

import numpy as np

from ..errors import SplatError
from ..support.arrays import Array, ArrayLike, number_array

# Matrices in files are often rounded to a few digits.
_ROTATION_TOLERANCE, _SIMILARITY_TOLERANCE = 1e-2, 3e-3
_FURTHEST = 1e30  # the kernels take float32


def rigid_pose(name: str, values: ArrayLike, stack: tuple[int | None, ...] = ()) -> Array:
    """One rotation and translation, or an array of them whose first sides are `stack`."""
    pose = _affine_matrix(name, values, stack)
    if np.abs(pose).max(initial=0) > _FURTHEST:
        raise SplatError(f"{name} is over {_FURTHEST:g} units from the origin.")
    is_bent = ~is_orthonormal(pose)
    refuse_any(name, is_bent, "must be a rotation and a translation, with no scale or shear.")
    check_not_mirrored(name, pose)
    return pose


def similarity_matrix(name: str, values: ArrayLike, stack: tuple[int | None, ...] = ()) -> Array:
    """Like `rigid_pose`, but each may also have one scale, and may be mirrored."""
    matrix = _affine_matrix(name, values, stack)
    linear = _entries(matrix)[:, :3]
    with np.errstate(all="ignore"):
        linear /= np.abs(linear).max(axis=(0, 1))  # so that no square overflows
        linear /= np.sqrt((linear * linear).sum(axis=(0, 1)) / 3)
        is_wrong = ~(_error_from_orthonormal(linear) <= _SIMILARITY_TOLERANCE)
    if is_wrong.any():
        stretches = np.linalg.svd(matrix[is_wrong][0, :3, :3], compute_uv=False)
        refuse_any(
            name,
            is_wrong,
            "must be a similarity, with one scale above zero and no shear, but it stretches by "
            "{:.4g}, {:.4g} and {:.4g}.".format(*stretches),
        )
    return matrix


def inverse_pose(pose: Array) -> Array:
    """Not by the transpose, since a rounded rotation is not quite orthonormal."""
    inverse = np.linalg.inv(pose)
    inverse[..., 3, :] = 0, 0, 0, 1
    return inverse


@np.errstate(all="ignore")
def is_orthonormal(pose: Array) -> Array:
    """Of the first three rows and columns."""
    return _error_from_orthonormal(_entries(pose)[:, :3]) <= _ROTATION_TOLERANCE


def is_mirrored(pose: Array) -> Array:
    return np.linalg.det(pose[..., :3, :3]) < 0


def check_not_mirrored(name: str, pose: Array) -> None:
    refuse_any(
        name,
        is_mirrored(pose),
        "is mirrored (left-handed), which would flip the picture. One axis has the "
        "wrong sign: to go between OpenGL's camera axes and OpenCV's, negate both y and z.",
    )


def refuse_any(name: str, is_wrong: Array, complaint: str) -> None:
    """Names the first wrong pose of an argument, such as poses[3, 1]."""
    if is_wrong.any():
        index = np.argwhere(is_wrong)[0].tolist() if is_wrong.ndim else ""
        raise SplatError(f"{name}{index} {complaint}")


def _affine_matrix(name: str, values: ArrayLike, stack: tuple[int | None, ...]) -> Array:
    matrix = number_array(name, values, (*stack, 4, 4), np.float64)
    if not (is_finite := np.isfinite(matrix)).all():
        refuse_any(name, ~is_finite.all(axis=(-2, -1)), "holds NaN or infinity.")
    is_off = np.abs(matrix[..., 3, :] - (0, 0, 0, 1)) > 1e-6
    if is_off.any():
        refuse_any(name, is_off.any(axis=-1), "must end in the row (0, 0, 0, 1). Is it transposed?")
    return matrix


def _entries(pose: Array) -> Array:
    """A copy of the first three rows, as [row, column, ...]."""
    return pose[..., :3, :].transpose(-2, -1, *range(pose.ndim - 2)).astype(np.float64, order="C")


def _error_from_orthonormal(linear: Array) -> Array:
    gram = np.einsum("ik...,jk...->ij...", linear, linear, order="C")
    gram.reshape(9, -1)[::4] -= 1  # the diagonal
    return np.abs(gram).max(axis=(0, 1))
