"""A lens as the kernels take it."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

from ...lenses import Lens, Pinhole
from .structs import LENS

_SLACK = 1.02  # covers rounding, and a pose that is not quite a rotation


@lru_cache(maxsize=64)
def lens_struct(lens: Lens) -> Any:
    assert isinstance(lens, Pinhole)
    least, most = (tuple(limit.ravel().tolist()) for limit in lens.slope_limits)
    stretch = max(lens.fx, lens.fy) * math.hypot(1, max(-least[0], -least[1], *most))
    return LENS(
        width=lens.width,
        height=lens.height,
        fx=lens.fx,
        fy=lens.fy,
        cx=lens.cx,
        cy=lens.cy,
        least_slope=least,
        most_slope=most,
        largest_stretch=_SLACK * stretch,
    )
