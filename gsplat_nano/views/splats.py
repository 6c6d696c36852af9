"""The area that a splat covers, and weighted random sampling of splats."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array


def cross_sections(scales: Array) -> Array:
    """The root mean square of the products of two scales: a cross-section for any direction."""
    x, y, z = scales.T
    return np.sqrt(((x * y) ** 2 + (y * z) ** 2 + (z * x) ** 2) / 3)


def covered_areas(sections: Array, opacities: Array) -> Array:
    """The integral of each splat's alpha over its footprint."""
    return np.multiply(2 * np.pi * sections, opacities, dtype=np.float64)


def stratified_sample(weights: Array, count: int, rng: np.random.RandomState) -> Array:
    """`count` sorted row indices, each drawn in proportion to its weight."""
    totals = np.cumsum(weights, dtype=np.float64)
    evenly = (np.arange(count) + rng.random_sample(count)) * (totals[-1] / count)
    return np.searchsorted(totals, evenly).clip(max=len(totals) - 1)
