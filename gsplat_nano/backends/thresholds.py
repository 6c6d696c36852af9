"""Finds the threshold that gives a cut of the wanted size. See cuts.py."""

from __future__ import annotations

import math
from typing import Callable

import numpy as np

from .cuts import BINS_PER_PRIORITY, LEAST_PRIORITY, LOOK_AHEAD, PRIORITY_BINS, Choice

_BIN_EDGES = LEAST_PRIORITY + np.arange(PRIORITY_BINS, -1, -1) / BINS_PER_PRIORITY  # descending

_CLOSE_ENOUGH = 0.96, 1.0  # a count within these shares keeps its threshold, so a still view rests
_MOST_DRIFT = 1.1

# Choosing again takes time. It only pays for a cut that is much too large, and must make up for it.
_MOST_EXCESS, _RETRY_SHARE = 1.2, 0.65
_LEAST_STEP = 0.1


class ThresholdSearch:
    """Guesses from the last cut, so it suits a series of frames that are alike."""

    def __init__(self) -> None:
        self._last: Choice | None = None
        self._least = -math.inf  # for the next guess, so that it does not overshoot again
        self._drift = 1.0  # how much the count has lately grown by itself from frame to frame

    def choose(self, choose_at: Callable[[float], Choice], wanted: float) -> Choice:
        """A complete cut of about `wanted` nodes, or of the roots if they are more."""
        aim = wanted / self._drift
        guess = LEAST_PRIORITY if self._last is None else _guess(self._last, aim)
        choice, self._least = choose_at(max(guess, self._least)), -math.inf
        self._drift = (self._drift + min(max(choice.nodes / aim, 1), _MOST_DRIFT)) / 2
        least_step = _LEAST_STEP
        while not choice.is_complete or (
            choice.nodes > _MOST_EXCESS * wanted and _can_shrink(choice)
        ):
            threshold = max(_guess(choice, _RETRY_SHARE * wanted), choice.threshold + least_step)
            self._least = (choice.threshold + threshold) / 2
            choice, least_step, self._drift = choose_at(threshold), 2 * least_step, 1.0
            wanted = min(wanted, choice.room)
        self._last = choice
        return choice


def _guess(choice: Choice, count: float) -> float:
    """The threshold that would have given `count` nodes."""
    if choice.is_complete and _CLOSE_ENOUGH[0] * count <= choice.nodes <= _CLOSE_ENOUGH[1] * count:
        return choice.threshold
    added_above = np.concatenate([[0.0], choice.added[::-1].cumsum()])
    if choice.is_complete:  # some of the children are out of view
        count *= (1 + np.interp(-choice.threshold, -_BIN_EDGES, added_above)) / (1 + choice.nodes)
    lowest = max(choice.threshold - LOOK_AHEAD, LEAST_PRIORITY)
    return max(float(np.interp(count, added_above, _BIN_EDGES)), lowest)


def _can_shrink(choice: Choice) -> bool:
    return bool(choice.added[::-1][_BIN_EDGES[1:] > choice.threshold].any())
