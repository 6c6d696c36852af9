"""Quaternions, in (w, x, y, z) order."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def lengths(quats: Array) -> Array:
    # In float64, where the square of no float32 overflows or vanishes.
    return np.sqrt(np.einsum("ni,ni->n", quats, quats, dtype=np.float64))


def normalised(quats: Array) -> Array:
    """Unit quaternions, as float32. A zero quaternion becomes the identity."""
    length = lengths(quats)
    is_zero = length == 0
    length[is_zero] = 1
    unit = np.divide(quats, length[:, None], out=np.empty(quats.shape, np.float32))
    unit[is_zero, 0] = 1
    return unit


def rotation_matrices(quats: Array) -> Array:
    """(N, 3, 3) matrices of (N, 4) unit quaternions."""
    w, x, y, z = quats.T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(2, 0, 1)
