"""Keeps the budget at work: faded splats give their places to halves of overworked ones."""

from __future__ import annotations

import numpy as np

from ..backends.cuda.backward import Fitter
from ..spec import MIN_ALPHA

_FADED = 1.5 * MIN_ALPHA


def relocate(fitter: Fitter, rounds_left: float) -> None:
    """Fills enough spare places that all are taken after `rounds_left` such rounds.

    Only faded splats move. Also moving the least used of the rest made the pictures worse.
    """
    pulls, opacities = fitter.take_pulls()
    spare = np.flatnonzero(opacities < _FADED)
    pulls[spare] = 0
    alive = max(1, len(pulls) - len(spare))
    wanted = round(alive * (len(pulls) / alive) ** (1 / rounds_left)) - alive
    count = min(wanted, (np.count_nonzero(pulls) + 1) // 2)
    if count:
        fitter.split(np.argpartition(pulls, -count)[-count:], spare[:count])
