"""Shows depths and counts as colours."""

from __future__ import annotations

import numpy as np

from .arrays import Array

# Lightness rises steadily, so that order survives greyscale and colour blindness.
STOPS = ("#1b1044", "#52208a", "#93308b", "#d3466b", "#f67b49", "#fdbb5c", "#fcf6c0")

_STOP_LEVELS = np.array([list(bytes.fromhex(stop[1:])) for stop in STOPS])
_RAMP = [
    np.interp(np.linspace(0, 1, 255), np.linspace(0, 1, len(STOPS)), c) for c in _STOP_LEVELS.T
]
_PALETTE = np.vstack([(0, 0, 0), np.column_stack(_RAMP)]).round().astype(np.uint8)
_SAMPLES = 10_000


def depth_colors(depth: Array) -> tuple[Array, tuple[float, float]]:
    """Near is bright, and no depth is black. Also gives the depths at the ramp's two ends."""
    near, far = _usual_range(depth)
    return _ramp(depth, far, near), (far, near)


def count_colors(counts: Array) -> tuple[Array, tuple[float, float]]:
    """Many is bright, and none is black. Also gives the counts at the ramp's two ends."""
    fewest, most = _usual_range(counts)[0], max(int(counts.max()), 1)
    return _ramp(counts, fewest, most), (fewest, most)


def _usual_range(values: Array) -> tuple[float, float]:
    """Of the values above zero, without the few strays that would flatten the rest."""
    present = values[values > 0]
    if not len(present):
        return 1, 1
    low, high = np.percentile(present[:: len(present) // _SAMPLES + 1], [1, 99])
    return float(low), float(high)


def _ramp(values: Array, dark: float, bright: float) -> Array:
    """On a logarithmic scale."""
    span = float(np.log(bright / dark))
    with np.errstate(divide="ignore"):
        logs = np.log(values.astype(np.float32) / np.float32(dark))
    shares = (logs / span).clip(0, 1) if span else np.float32(0.5)
    return _PALETTE.take((1.5 + 254 * shares).astype(np.uint8) * (values > 0), axis=0)
