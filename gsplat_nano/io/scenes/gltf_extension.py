"""KHR_gaussian_splatting: a glTF primitive of points, with an attribute for each splat's values."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...geometry.sh import coefficient_count, turned
from ...support.arrays import Array
from .ply import MAX_STORED_DEGREE

EXTENSION = "KHR_gaussian_splatting"
POINTS = 0  # a primitive's mode
SRGB = "srgb_rec709_display"

POSITION = "POSITION"
COLOR = "COLOR_0"  # for viewers without the extension, which draw points
SCALE, ROTATION, OPACITY = (f"{EXTENSION}:{name}" for name in ("SCALE", "ROTATION", "OPACITY"))
SHAPE_WIDTHS = {POSITION: 3, SCALE: 3, ROTATION: 4, OPACITY: 1}
SH = [
    f"{EXTENSION}:SH_DEGREE_{degree}_COEF_{n}"
    for degree in range(MAX_STORED_DEGREE + 1)
    for n in range(2 * degree + 1)
]

# glTF's axes are left, up, forward: a PLY's after half a turn about z.
AXES = "luf"
HALF_TURN = np.array([-1, -1, 1], np.float32)
QUAT_HALF_TURN = np.array([[0, 0, 0, 1], [0, 0, 1, 0], [0, -1, 0, 0], [-1, 0, 0, 0]], np.float32)


@lru_cache
def sh_signs(degree: int) -> Array:
    """What the half turn does to the (coefficients, 3) SH."""
    ones = np.ones((1, coefficient_count(degree), 3), np.float32)
    return turned(ones, np.diag(HALF_TURN.astype(np.float64)), degree)[0]
