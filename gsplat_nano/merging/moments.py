"""Clusters of splats, each represented by the one Gaussian with the same mean and covariance.

Merging two clusters in this way is called moment matching. A table of clusters is a float32 array
with one column for each, so that every quantity is a contiguous row.
"""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array

CENTRE, COVARIANCE, COLOR = slice(0, 3), slice(3, 9), slice(9, 12)
WEIGHT = 12  # its importance, which weights the means and the merge cost
MASS = 13  # opacity × area
AREA = 14
ROWS = 15

BATCH_SIZE = 65536  # columns: few enough for the cache, and enough that threads seldom wait

# The covariance's rows are xx, yy, zz, xy, xz, yz.
FIRST_AXIS, SECOND_AXIS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]

# Gives a needle some area: it still covers pixels, and float32 cannot resolve its width anyway.
_MIN_AREA_TERM = 1e-3


def area(covariance: Array) -> Array:
    """A quantity proportional to the Gaussian's projected area, averaged over directions."""
    xx, yy, zz, xy, xz, yz = covariance
    minors = xx * yy + zz * (xx + yy) - xy * xy - xz * xz - yz * yz
    return np.sqrt(np.maximum(minors, 0) + _MIN_AREA_TERM * (xx + yy + zz) ** 2)


def merged_pair(a: Array, b: Array) -> Array:
    """Each cluster of `a` merged with that of `b`, by moment matching."""
    share = b[WEIGHT] / (a[WEIGHT] + b[WEIGHT])
    clusters = a + share * (b - a)
    clusters[COVARIANCE] = _joint_covariance(a, b, share)
    clusters[WEIGHT], clusters[MASS] = a[WEIGHT] + b[WEIGHT], a[MASS] + b[MASS]
    clusters[AREA] = area(clusters[COVARIANCE])
    return clusters


def growth_and_contrast(a: Array, b: Array) -> tuple[Array, Array]:
    """The two errors of merging each cluster of `a` with that of `b`, for each unit of weight.

    Growth is the blur: how many times larger the result is than its parts. Contrast is Ward's
    criterion on colour: the increase in the mean squared difference from the mean.
    """
    share = b[WEIGHT] / (a[WEIGHT] + b[WEIGHT])
    geometric_mean = a[AREA] * np.exp(share * np.log(b[AREA] / a[AREA]))
    growth = np.clip(area(_joint_covariance(a, b, share)) / geometric_mean, 1, 1e12)
    contrast = share * (1 - share) * np.square(b[COLOR] - a[COLOR]).sum(axis=0)
    return growth, contrast


def _joint_covariance(a: Array, b: Array, share: Array) -> Array:
    offset = b[CENTRE] - a[CENTRE]
    scatter = offset * (share * (1 - share))
    covariance = (1 - share) * a[COVARIANCE] + share * b[COVARIANCE]
    for row, first, second in zip(covariance, FIRST_AXIS, SECOND_AXIS):
        row += scatter[first] * offset[second]
    return covariance
