"""Densification within a fixed budget of splats.

Each transparent splat is replaced by splitting one of those with the largest absolute screen-space
gradient (as in AbsGS, Ye et al. 2024), in which a step may count the pixels by their error.
3DGS-MCMC (Kheradmand et al. 2024) also relocates transparent splats within a budget, but it
samples their destinations by opacity.
"""

from __future__ import annotations

import numpy as np

from ..backends.cuda.optimizer import Optimizer
from ..spec import MIN_ALPHA

_TRANSPARENT = 1.5 * MIN_ALPHA


def densify(optimizer: Optimizer, rounds_left: float) -> None:
    """Grows the count geometrically, so that the budget is full after `rounds_left` rounds.

    Only transparent splats are replaced. Also replacing the least used ones made pictures worse.
    """
    gradients, opacities = optimizer.take_abs_gradients()
    free_rows = np.flatnonzero(opacities < _TRANSPARENT)
    gradients[free_rows] = 0
    alive = max(1, len(gradients) - len(free_rows))
    wanted = round(alive * (len(gradients) / alive) ** (1 / rounds_left)) - alive
    count = min(wanted, (np.count_nonzero(gradients) + 1) // 2)
    if count:
        optimizer.split(np.argpartition(gradients, -count)[-count:], free_rows[:count])
