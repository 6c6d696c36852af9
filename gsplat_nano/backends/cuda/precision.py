"""When the kernels blend in fp32 and not in fp16, which is about twice as fast.

| What falls back | When | Why |
|---|---|---|
| The renderer | The GPU is older than sm_53, or is sm_61 | No fp16, or fp16 at 1/64 speed |
| | Over 1% of the splats are very bright | They show through the last of the transmittance |
| | Most splats are barely visible | They are nearly all edge, which fp16 misplaces |
| A training step | Always | The backward pass must repeat the blend exactly |
| A batch of 32 splats | One has a colour past FP16_MAX_COLOR | Its misplaced edge would show |
| | One has an exponent below FP16_MIN_EXPONENT | Its terms are too large to hold finely |
| | The dilation is below FP16_MIN_DILATION | A splat can be too sharp |
| | A panorama bends one until it is that sharp | The same |
| | Several look alike in the tile | Their rounding errors add up, and do not cancel |
| A tile's expected depth | A pixel is covered less than FP16_MIN_COVERAGE | Faint edges decide it |

kernels/common/precision.cuh applies the limits to batches and tiles.
"""

from __future__ import annotations

from typing import Iterable

import numpy as np

from ... import spec
from ...geometry.sh import color_of_dc
from ...scene import Scene
from ...support.paging import take_rows
from .constants import MID_GREY

FP16_MAX_COLOR = 1.25  # from MID_GREY
FP16_MIN_EXPONENT = -0.5  # an opacity of about 40
FP16_MIN_DILATION = 0.09
FP16_ALIKE_EXPONENTS = 2e-4
FP16_MIN_COVERAGE = 0.2

_SAMPLED_SPLATS = 10_000


def can_use_fp16(scenes: Iterable[Scene], compute_capability: tuple[int, int]) -> bool:
    is_fast = compute_capability >= (5, 3) and compute_capability != (6, 1)
    return is_fast and all(map(_suits_fp16, scenes))


def _suits_fp16(scene: Scene) -> bool:
    rows = np.arange(0, len(scene), len(scene) // _SAMPLED_SPLATS + 1)
    appearance, opacities = take_rows(scene.appearance, rows), take_rows(scene.opacities, rows)
    colors = color_of_dc(appearance[:, 0]) if scene.has_sh else appearance
    bright = np.abs(colors - MID_GREY).max(axis=1) > 2 * FP16_MAX_COLOR
    faint = opacities[opacities >= spec.MIN_ALPHA] < 2 * spec.MIN_ALPHA
    return bool(bright.sum() <= len(bright) / 100 and faint.sum() <= len(faint) / 2)
