"""An order in which most neighbours in space are neighbours in the list."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def morton_order(means: Array) -> Array:
    """Indices that sort (N, 3) points along a Z-order curve."""
    bits = 21  # an axis: fine enough that a few far splats do not blur all the rest into one cell
    low, extent = float(means.min()), float(means.max()) - float(means.min())
    codes = np.zeros(len(means), np.int64)
    spread_byte = sum(((np.arange(256) >> bit) & 1).astype("i8") << 3 * bit for bit in range(8))
    for axis in range(3):
        cells = ((means[:, axis].astype("f8") - low) / (extent or 1) * (2**bits - 1)).astype("i8")
        for shift in range(0, bits, 8):
            codes |= np.take(spread_byte, (cells >> shift) & 255) << (3 * shift + axis)
    return np.argsort(codes, kind="stable")
