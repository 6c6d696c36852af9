"""Scalar quantisation: 256 levels that suit a set of numbers, and the nearest level to each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...support.arrays import Array, row_slices

_LEVELS = 256
_IGNORED_BITS = 9  # of float32's 24; values that differ only in them get one level
_BINS = 8 * _LEVELS
_MAX_BINS_A_LEVEL = 24


class Quantised(NamedTuple):
    codebook: Array  # 256 levels, ascending
    codes: Array  # a byte for each value


def quantised(values: Array, weights: Array | None = None) -> Quantised:
    """Of float32 values; exact if at most 256 are distinct. Their errors may have `weights`."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > _LEVELS:
        starts = np.union1d(0, 1 + np.flatnonzero(np.diff(levels.view(np.int32) >> _IGNORED_BITS)))
        means, counts = _pooled(levels.astype(np.float64), counts, starts)
        totals = counts if weights is None else _totals(values, weights, levels[starts])
        levels = _best_levels(*_binned(means, totals)).astype(np.float32)
    boundaries = (levels[1:].astype(np.float64) + levels[:-1]) / 2
    codes = np.empty(values.shape, np.uint8)
    for rows in row_slices(len(values)):
        codes[rows] = np.searchsorted(boundaries, values[rows])
    return Quantised(np.pad(levels, (0, _LEVELS - len(levels)), "edge"), codes)


def _totals(values: Array, weights: Array, edges: Array) -> Array:
    """The total weight of the values from each edge up to the next."""
    totals = np.zeros(len(edges))
    for rows in row_slices(len(values)):
        bins = edges[1:].searchsorted(values[rows].ravel(), "right")
        totals += np.bincount(bins, weights[rows].ravel(), len(edges))
    return totals


def _pooled(means: Array, weights: Array, starts: Array) -> tuple[Array, Array]:
    """The mean and the total weight of each run."""
    totals = np.add.reduceat(weights, starts)
    return np.add.reduceat(means * weights, starts) / totals, totals


def _binned(means: Array, weights: Array) -> tuple[Array, Array]:
    """Merges the neighbours that add the least error, so that an outlier keeps its own bin."""
    while (excess := len(means) - _BINS) > 0:
        costs = np.square(np.diff(means)) / (1 / weights[1:] + 1 / weights[:-1])
        cheapest = np.argsort(costs)[: min(excess, len(costs) // 4)]
        # In pairs only, since a chain of cheap merges need not be cheap.
        even, odd = cheapest[cheapest % 2 == 0], cheapest[cheapest % 2 == 1]
        merged = np.union1d(even, np.setdiff1d(odd, [even - 1, even + 1])) + 1
        means, weights = _pooled(means, weights, np.delete(np.arange(len(means)), merged))
    return means, weights


def _best_levels(means: Array, weights: Array) -> Array:
    """The levels with the least squared error, by dynamic programming."""
    if len(means) <= _LEVELS:
        return means
    # Row i is about the runs of i + 1 bins, and column j about those that end with bin j.
    offsets, masses = _looking_back(means) - means, _looking_back(weights)
    mass, moment, square = (np.cumsum(masses * offsets**power, axis=0) for power in range(3))
    run_errors = square - moment * moment / mass

    # The least error of the bins before each bin, with 0, 1, 2, ... levels.
    least = [np.append(0, np.full(len(means) - 1, np.inf))]
    while len(least) < _LEVELS:
        least.append(np.append(0, (_looking_back(least[-1]) + run_errors).min(axis=0)[:-1]))
    starts = [len(means)]
    while (last := starts[-1] - 1) >= 0:
        before = least.pop()[last::-1][:_MAX_BINS_A_LEVEL]
        starts.append(last - int((before + run_errors[: len(before), last]).argmin()))
    return _pooled(means, weights, np.array(starts[:0:-1]))[0]


def _looking_back(values: Array) -> Array:
    """A view whose row i is the values moved right by i places, after zeros."""
    padded = np.append(np.zeros(_MAX_BINS_A_LEVEL - 1), values)
    return np.lib.stride_tricks.sliding_window_view(padded, len(values))[::-1]
