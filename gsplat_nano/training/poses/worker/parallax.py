"""Tells a camera that moved from one that only turned.

From one spot no depth can be known, yet COLMAP often returns a model, with a wrong focal length
and made-up depths.
"""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ....support.arrays import Array

_FOCALS = np.geomspace(0.4, 1.6, 30)  # in longest sides; a longer one could mimic a sideways step
_LEAST_PARALLAX = 0.002  # of the longest side


def is_from_one_spot(pairs: Iterable[Array]) -> bool:
    """From each pair's matched points (2, N, 2), in longest sides from the picture's middle."""
    parallaxes = [min(_misfit(pair, focal) for focal in _FOCALS) for pair in pairs]
    return bool(parallaxes) and float(np.percentile(parallaxes, 90)) < _LEAST_PARALLAX


def _misfit(pair: Array, focal: float) -> float:
    """How far the points are from where the best rotation puts them."""
    from scipy.spatial.transform import Rotation

    rays = np.pad(pair, [(0, 0), (0, 0), (0, 1)], constant_values=focal)
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    turn, _ = Rotation.align_vectors(rays[1], rays[0])
    return focal * float(np.median(np.linalg.norm(turn.apply(rays[0]) - rays[1], axis=1)))
