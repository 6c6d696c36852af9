"""The ray of each pixel, for depth images and for finding the pixels that see nothing."""

from __future__ import annotations

import numpy as np

from ..lenses import Lens
from ..support.arrays import Array, row_slices

_PIXELS_AT_ONCE = 1 << 16


def pixel_rays(lens: Lens) -> Array:
    """(height, width, 3) float32 points at depth 1. NaN where a pixel has no ray."""
    rays = np.empty((lens.height * lens.width, 3), np.float32)
    for part in row_slices(len(rays), _PIXELS_AT_ONCE):
        row, column = np.divmod(np.arange(part.start, part.stop), lens.width)
        rays[part] = lens.rays(np.stack([column, row]) + 0.5).T
    return rays.reshape(lens.height, lens.width, 3)
