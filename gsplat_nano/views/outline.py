"""A few points around a subject: a picture that holds them holds all of it."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array
from .geometry import UP, cap_directions
from .samples import Samples
from .splats import draw_rows

_LINES = cap_directions(UP, np.pi / 2, 96).astype(np.float32)
_LINES_PER_TRIM = 8
_MOST_TIPS = 8
_LONGEST_TIP = 0.1  # of the subject's size


def splat_tips(samples: Samples) -> Array:
    """Points on the splats' rims. Large splats get more, since few of them make up a pedestal."""
    sizes = samples.sizes
    weights = np.clip(sizes / np.median(sizes), 1, _MOST_TIPS)
    rows = draw_rows(weights, int(weights.sum()), np.random.RandomState(0))
    nth = np.arange(len(rows))
    axis, sign = 1 + nth // 2 % 2, 1 - 2 * (nth % 2)  # either end of either longer axis
    reach = (2 * sign * samples.scales[rows, axis]).astype(np.float32)
    return samples.positions[rows] + reach[:, None] * samples.axes[rows, axis]


def outline(points: Array) -> Array:
    """About the corners of the points' convex hull, without strays."""
    along = _LINES[::_LINES_PER_TRIM] @ points.T
    low, high = np.percentile(along, [0.5, 99.5], axis=1, keepdims=True)
    # The last few may be a tip of few splats, as a leaf is, or strays far away.
    tip = _LONGEST_TIP * (high - low).max()
    points = points[((along >= low - tip) & (along <= high + tip)).all(axis=0)]
    along = _LINES @ points.T
    return points[np.union1d(along.argmin(axis=1), along.argmax(axis=1))]
