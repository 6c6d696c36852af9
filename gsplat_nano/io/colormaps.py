"""Shows depths and counts as colours."""

from __future__ import annotations

import math

import numpy as np

from ..support.arrays import Array, ArrayLike
from .images import checked_depth

# Lightness rises steadily, so that order survives greyscale and colour blindness.
STOPS = ("#1b1044", "#52208a", "#93308b", "#d3466b", "#f67b49", "#fdbb5c", "#fcf6c0")

_STOP_LEVELS = np.array([list(bytes.fromhex(stop[1:])) for stop in STOPS])
_RAMP = [
    np.interp(np.linspace(0, 1, 255), np.linspace(0, 1, len(STOPS)), c) for c in _STOP_LEVELS.T
]
_PALETTE = np.vstack([(0, 0, 0), np.column_stack(_RAMP)]).round().astype(np.uint8)
_SAMPLES = 10_000


def colorize_depth(depth: ArrayLike) -> Array:
    """An RGB picture to look at: near is bright and no depth is black, over the image's range."""
    return depth_colors(checked_depth(depth))[0]


def depth_colors(depth: Array) -> tuple[Array, tuple[float, float]]:
    """Near is bright, on a logarithmic scale. Also gives the depths at the ramp's two ends."""
    near, far = _usual_range(depth)
    shares = np.log(far / depth.clip(near, far)) / (math.log(far / near) or 1)
    return _ramp(shares, depth > 0), (far, near)


def count_colors(counts: Array) -> tuple[Array, tuple[float, float]]:
    """Many is bright. Also gives the counts at the ramp's two ends."""
    _, most = _usual_range(counts)
    return _ramp(counts.astype(np.float32) / most, counts > 0), (0, most)


def _usual_range(values: Array) -> tuple[float, float]:
    """Of the values above zero, without the few outliers that would flatten the rest."""
    present = values[values > 0]
    if not len(present):
        return 1, 1
    low, high = np.percentile(present[:: len(present) // _SAMPLES + 1], [0.5, 99.5])
    return float(low), float(high)


def _ramp(shares: Array, is_present: Array) -> Array:
    """What is absent is black."""
    return _PALETTE.take((1.5 + 254 * shares.clip(0, 1)).astype(np.uint8) * is_present, axis=0)
