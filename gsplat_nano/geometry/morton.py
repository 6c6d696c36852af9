"""Morton (Z-order) sorting, which puts most neighbours in space near each other in a list."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, row_slices

# Bits for each axis: enough that a few distant splats do not squeeze the rest into one cell.
_BITS = 21
# A lookup table for interleaving: it moves bit k of a byte to bit 3k.
_SPREAD_BYTE = sum(((np.arange(256, dtype="i8") >> bit) & 1) << 3 * bit for bit in range(8))


def morton_order(means: Array) -> Array:
    """Indices that sort (N, 3) points along a Z-order curve."""
    low, extent = float(means.min()), float(means.max()) - float(means.min())
    codes = np.zeros(len(means), np.int64)
    for rows in row_slices(len(means)):
        for axis, values in enumerate(means[rows].T):
            cells = ((values.astype("f8") - low) / (extent or 1) * (2**_BITS - 1)).astype("i8")
            for shift in range(0, _BITS, 8):
                codes[rows] |= np.take(_SPREAD_BYTE, (cells >> shift) & 255) << (3 * shift + axis)
    return np.argsort(codes, kind="stable")
