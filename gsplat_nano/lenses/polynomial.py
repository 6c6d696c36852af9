"""A calibration's radial polynomial holds only so far from the axis. Beyond that it folds back."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..support.arrays import Array

_SAMPLES = 4096
# Close to the fold, a whole range of angles falls on one ring of pixels. The field of view ends
# where the picture is squeezed ten times as much as at its centre.
_LEAST_MAGNIFICATION = 0.1


class RadialProfile:
    """The distance from the centre of the image plane, by angle from the axis, until it folds."""

    def __init__(self, radius_at: Callable[[Array], Array], widest: float) -> None:
        angles = np.linspace(0, widest, _SAMPLES)
        with np.errstate(all="ignore"):
            radii = radius_at(angles)
            holds = np.diff(radii) >= _LEAST_MAGNIFICATION * angles[1]
        count = max(2, np.argmin(np.append(holds, False)) + 1)
        self.angles, self.radii = angles[:count], radii[:count]
        self.widest = float(self.angles[-1])

    def angle_at(self, radius: Array) -> Array:
        """Approximately, and `widest` at most."""
        return np.interp(radius, self.radii, self.angles)
