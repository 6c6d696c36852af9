"""Groups of splats, each summed up as the one Gaussian with the group's moments.

A table of blobs is float32 with a column for each, so that every quantity is a contiguous row.
"""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array

CENTRE, COVARIANCE, COLOR = slice(0, 3), slice(3, 9), slice(9, 12)
WEIGHT = 12  # how much it matters
MASS = 13  # the sum of its splats' opacity × area
AREA = 14
ROWS = 15

AT_ONCE = 16384  # columns whose arrays fit in the cache

# The covariance's rows are xx, yy, zz, xy, xz, yz.
FIRST_AXIS, SECOND_AXIS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]

_THINNEST_ROD = 1e-3  # a needle still covers pixels, and float32 cannot tell its width anyway
_COLOR_COST = 12.0


def area(covariance: Array) -> Array:
    """In proportion to the mean area seen from all sides."""
    xx, yy, zz, xy, xz, yz = covariance
    minors = xx * yy + zz * (xx + yy) - xy * xy - xz * xz - yz * yz
    return np.sqrt(np.maximum(minors, 0) + _THINNEST_ROD * (xx + yy + zz) ** 2)


def joined(a: Array, b: Array) -> Array:
    share = b[WEIGHT] / (a[WEIGHT] + b[WEIGHT])
    blobs = a + share * (b - a)
    blobs[COVARIANCE] = _joint_covariance(a, b, share)
    blobs[WEIGHT], blobs[MASS] = a[WEIGHT] + b[WEIGHT], a[MASS] + b[MASS]
    blobs[AREA] = area(blobs[COVARIANCE])
    return blobs


def cost_of_joining(a: Array, b: Array) -> Array:
    """What the picture loses: the blur of a larger blob, and the contrast between the two."""
    weight = a[WEIGHT] + b[WEIGHT]
    share = b[WEIGHT] / weight
    geometric_mean = a[AREA] * np.exp(share * np.log(b[AREA] / a[AREA]))
    growth = np.clip(area(_joint_covariance(a, b, share)) / geometric_mean, 1, 1e12)
    contrast = share * (1 - share) * np.square(b[COLOR] - a[COLOR]).sum(axis=0)
    return weight * (growth * np.sqrt(growth) - 1 + _COLOR_COST * contrast)


def _joint_covariance(a: Array, b: Array, share: Array) -> Array:
    apart = b[CENTRE] - a[CENTRE]
    scatter = apart * (share * (1 - share))
    covariance = (1 - share) * a[COVARIANCE] + share * b[COVARIANCE]
    for row, first, second in zip(covariance, FIRST_AXIS, SECOND_AXIS):
        row += scatter[first] * apart[second]
    return covariance
