"""Approximates a subject's convex hull by a few points, which are used to frame it."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array
from .geometry import UP, cap_directions
from .samples import Samples
from .splats import stratified_sample

# The outline is the two extreme points along each of these directions.
_DIRECTIONS = cap_directions(UP, np.pi / 2, 96).astype(np.float32)
# Every eighth direction is enough to find the outliers, and percentiles are slow.
_TRIM_STRIDE = 8
# The most points that one splat gets on average, so that huge splats do not dominate.
_MOST_TIPS = 8
# A thin part may stick out by this share of the subject's size. Points beyond are outliers.
_LONGEST_TIP = 0.1


def splat_tips(samples: Samples) -> Array:
    """Points two sigma from the splats' centres, along their two longer axes.

    Large splats get more points, because a few of them can form a whole part, such as a pedestal.
    """
    sizes = samples.sizes
    weights = np.clip(sizes / np.median(sizes), 1, _MOST_TIPS)
    rows = stratified_sample(weights, int(weights.sum()), np.random.RandomState(0))
    index = np.arange(len(rows))
    axis, sign = 1 + index // 2 % 2, 1 - 2 * (index % 2)  # either end of either longer axis
    reach = (2 * sign * samples.scales[rows, axis]).astype(np.float32)
    return samples.positions[rows] + reach[:, None] * samples.axes[rows, axis]


def outline(points: Array) -> Array:
    """Approximately the vertices of the points' convex hull, without outliers."""
    along = _DIRECTIONS[::_TRIM_STRIDE] @ points.T
    low, high = np.percentile(along, [0.5, 99.5], axis=1, keepdims=True)
    # The extreme points may be a thin part, such as a leaf, which is kept, or distant outliers.
    tip = _LONGEST_TIP * (high - low).max()
    points = points[((along >= low - tip) & (along <= high + tip)).all(axis=0)]
    along = _DIRECTIONS @ points.T
    return points[np.union1d(along.argmin(axis=1), along.argmax(axis=1))]
