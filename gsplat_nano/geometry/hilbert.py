"""Hilbert sorting. Unlike Morton order it never jumps: each cell touches the one before it."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, row_slices
from .morton import interleaved

_BITS = 16


def hilbert_order(cells: Array) -> Array:
    """Indices that sort (N, 3) 16-bit cells along a Hilbert curve."""
    codes = np.empty(len(cells), np.int64)
    for rows in row_slices(len(cells)):
        codes[rows] = _distances_along_curve(cells[rows].T.astype(np.int32, order="C"))
    return np.argsort(codes, kind="stable")


def _distances_along_curve(axes: Array) -> Array:
    """Skilling 2004, "Programming the Hilbert curve". It overwrites the (3, N) `axes`."""
    for bit in range(_BITS - 1, 0, -1):
        lower_bits = (1 << bit) - 1
        for axis in axes:
            is_set = axis >> bit & 1
            axes[0] ^= is_set * lower_bits
            exchanged = (axes[0] ^ axis) & (1 - is_set) * lower_bits
            axes[0] ^= exchanged
            axis ^= exchanged
    codes = interleaved(axes[::-1])
    for shift in (1, 2, 4, 8, 16, 32):  # from a Gray code to its number
        codes ^= codes >> shift
    return codes
