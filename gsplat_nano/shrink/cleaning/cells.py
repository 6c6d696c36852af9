"""A sparse grid without bounds: only the cells that hold a point exist."""

from __future__ import annotations

from itertools import product

import numpy as np

from ...support.arrays import Array

# A cell's key is a linear hash of its three indices, so a step to a neighbour adds a constant.
# Keys wrap round at 64 bits. Two cells can share one only if they are a million cells apart.
_KEY_STEPS = np.array([2**42 + 2**20 + 1, 2**21 + 1, 1])
NEIGHBOUR_STEPS = [int(_KEY_STEPS @ step) for step in product((0, 1, -1), repeat=3) if any(step)]
_MAX_INDEX = 2.0**62


class Cells:
    def __init__(self, points: Array, side: float) -> None:
        self.keys, self.of_point, self.counts = np.unique(
            _keys(points, side), return_inverse=True, return_counts=True
        )

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Array) -> Array:
        """The cell with each key, or -1 where the grid is empty."""
        found = self.keys.searchsorted(keys).clip(max=len(self) - 1)
        return np.where(self.keys[found] == keys, found, -1)


def may_be_near(points: Array, others: Array, distance: float) -> Array:
    """True for every point within `distance` of one of `others`, and for few of the rest."""
    near = np.sort(np.unique(_keys(others, distance))[:, None] + [0, *NEIGHBOUR_STEPS], axis=None)
    keys = _keys(points, distance)
    return near.take(near.searchsorted(keys), mode="clip") == keys


def _keys(points: Array, side: float) -> Array:
    return np.floor(points / side).clip(-_MAX_INDEX, _MAX_INDEX).astype(np.int64) @ _KEY_STEPS


def means_by(labels: Array, points: Array) -> Array:
    """The mean point of each label. Every label from zero up must occur."""
    sums = np.column_stack([np.bincount(labels, axis) for axis in points.T])
    return sums / np.bincount(labels)[:, None]


def maxima_by(labels: Array, values: Array) -> Array:
    """The largest value of each label. No value may be negative."""
    maxima = np.zeros(labels.max() + 1, values.dtype)
    np.maximum.at(maxima, labels, values)
    return maxima
