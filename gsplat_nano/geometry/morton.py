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
    codes = np.empty(len(means), np.int64)
    for rows in row_slices(len(means)):
        fractions = (means[rows].T.astype("f8", order="C") - low) / (extent or 1)
        codes[rows] = interleaved((fractions * (2**_BITS - 1)).astype("i8"))
    return np.argsort(codes, kind="stable")


def interleaved(cells: Array) -> Array:
    """One code for each of (3, N) cells: bit k of axis a becomes bit 3k + a."""
    codes = np.zeros(cells.shape[1], np.int64)
    for axis, values in enumerate(cells):
        for shift in range(0, _BITS, 8):
            codes |= np.take(_SPREAD_BYTE, (values >> shift) & 255) << (3 * shift + axis)
    return codes
