"""How much a splat hides, and how to draw splats at random by a weight."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array


def cross_sections(scales: Array) -> Array:
    """The root mean square of the three cross-sections, which stands for every side."""
    x, y, z = scales.T
    return np.sqrt(((x * y) ** 2 + (y * z) ** 2 + (z * x) ** 2) / 3)


def covered_areas(sections: Array, opacities: Array) -> Array:
    return np.multiply(2 * np.pi * sections, opacities, dtype=np.float64)


def draw_rows(weights: Array, count: int, rng: np.random.RandomState) -> Array:
    """Stratified sampling: in order, and each row about as often as its weight says."""
    totals = np.cumsum(weights, dtype=np.float64)
    evenly = (np.arange(count) + rng.random_sample(count)) * (totals[-1] / count)
    return np.searchsorted(totals, evenly).clip(max=len(totals) - 1)
