"""Densification that keeps the count fixed.

Each transparent splat is replaced by splitting one of those with the largest absolute screen-space
gradient (as in AbsGS, Ye et al. 2024).
"""

from __future__ import annotations

import numpy as np

from ..backends.cuda.optimizer import Optimizer
from ..spec import MIN_ALPHA

_TRANSPARENT = 1.5 * MIN_ALPHA


def densify(optimizer: Optimizer, rounds_left: float) -> None:
    """Fills enough spare places that all are taken after `rounds_left` such rounds.

    Only transparent splats are replaced. Also replacing the least used ones made pictures worse.
    """
    gradients, opacities = optimizer.take_abs_gradients()
    spare = np.flatnonzero(opacities < _TRANSPARENT)
    gradients[spare] = 0
    alive = max(1, len(gradients) - len(spare))
    wanted = round(alive * (len(gradients) / alive) ** (1 / rounds_left)) - alive
    count = min(wanted, (np.count_nonzero(gradients) + 1) // 2)
    if count:
        optimizer.split(np.argpartition(gradients, -count)[-count:], spare[:count])
