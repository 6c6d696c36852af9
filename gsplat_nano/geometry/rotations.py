"""Quaternions, in (w, x, y, z) order."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array


def normalised(quats: Array) -> Array:
    """Unit quaternions, as float32. A zero quaternion becomes the identity."""
    # In float64, where the square of no float32 overflows or underflows.
    components = quats.T.astype(np.float64, order="C")
    length = np.sqrt(np.einsum("in,in->n", components, components))
    is_zero = length == 0
    length[is_zero] = components[0, is_zero] = 1
    components /= length
    return np.stack(list(components), axis=1, dtype=np.float32)


def are_unit(quats: Array) -> bool:
    """Whether all are unit quaternions, to float32's precision."""
    squared_lengths = np.square(quats) @ np.ones(4, np.float32)
    return bool(np.abs(squared_lengths - 1).max(initial=0) < 1e-5)


def rotation_matrices(quats: Array) -> Array:
    """(N, 3, 3) matrices of (N, 4) unit quaternions."""
    w, x, y, z = quats.T
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(2, 0, 1)
