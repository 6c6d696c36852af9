"""Finds the threshold that gives a cut of the wanted size. See cuts.py."""

from __future__ import annotations

import math
from typing import Callable

import numpy as np

from ..support.arrays import Array
from .cuts import BINS_PER_PRIORITY, LEAST_PRIORITY, PRIORITY_BINS, Choice

_BIN_EDGES = LEAST_PRIORITY + np.arange(PRIORITY_BINS, -1, -1) / BINS_PER_PRIORITY  # descending

# Below a cut's threshold nothing was counted. The count is taken to grow on as it did above it:
# as a power of the priority, within these limits.
_SLOPE_SPAN, _POWERS = 2.0, (0.15, 0.8)
_MOST_FALL = 6
_MOST_DRIFT = 1.1

# Choosing again takes time. It only pays for a cut that is much too large, and must make up for it.
_MOST_EXCESS, _RETRY_SHARE = 1.2, 0.65
_LEAST_STEP = 0.1


class ThresholdSearch:
    """Guesses from the last cut, so it suits a series of frames that are alike."""

    def __init__(self) -> None:
        self._last: Choice | None = None
        self._drift = 1.0  # how much the count has lately grown by itself from frame to frame

    def choose(self, choose_at: Callable[[float], Choice], wanted: float) -> Choice:
        """A complete cut of about `wanted` nodes, or of the roots if they are more."""
        aim = wanted / self._drift
        choice = choose_at(LEAST_PRIORITY if self._last is None else _guess(self._last, aim))
        self._drift = (self._drift + min(max(choice.nodes / aim, 1), _MOST_DRIFT)) / 2
        least_step = _LEAST_STEP
        while choice.added.any() and (
            not choice.is_complete or choice.nodes > _MOST_EXCESS * wanted
        ):
            threshold = max(_raised(choice, _RETRY_SHARE * wanted), choice.threshold + least_step)
            choice, least_step, self._drift = choose_at(threshold), 2 * least_step, 1.0
            wanted = min(wanted, choice.room)
        self._last = choice
        return choice


def _guess(last: Choice, count: float) -> float:
    if last.nodes >= count:
        return _raised(last, count)
    edges, added = _added_above(last)
    further_up = np.interp(-last.threshold - _SLOPE_SPAN, -edges, added)
    power = math.log2((1 + added[-1]) / (1 + further_up)) / _SLOPE_SPAN
    fall = math.log2(count / max(last.nodes, 1)) / min(max(power, _POWERS[0]), _POWERS[1])
    return max(last.threshold - min(fall, _MOST_FALL), LEAST_PRIORITY)


def _raised(choice: Choice, count: float) -> float:
    """The threshold at which about `count` of its nodes would be left."""
    edges, added = _added_above(choice)
    if choice.is_complete:
        count *= added[-1] / max(choice.nodes, 1)  # some of the children were out of view
    return float(np.interp(count, added, edges)) if count < added[-1] else choice.threshold


def _added_above(choice: Choice) -> tuple[Array, Array]:
    """Thresholds from the highest down to the cut's own, and the nodes added above each."""
    added = np.concatenate([[0.0], choice.added[::-1].cumsum()])
    return np.maximum(_BIN_EDGES, choice.threshold), added
