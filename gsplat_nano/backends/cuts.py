"""How a frame's cut is chosen from a scene's hierarchy. Both back ends follow this definition.

From the roots down, a node that may be in view is split into its children while its priority is
above a threshold. The priority is the base-2 logarithm of

    error × pixels for each unit of area × the share of the node that shows.

The share comes from the last frame's *cover*, a small deep shadow map (Lokovic and Veach 2000).
Each cell of 4x4 pixels has eight samples. Each is the depth at which one pixel's transmittance fell
below that sample's level. The number of samples that lie behind a node estimates the transmittance
in front of it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..support.arrays import Array

COVER_CELL = 4  # pixels a side
COVER_SAMPLES = 8  # one for each pair of a cell's pixels, row by row
COVER_STRIDE = 5  # sample i has the level ((COVER_STRIDE × i % 8 + 0.5) / 8)², so that they mix

# A node is looked up in four cells round its centre, and a little in front of it.
TAP_RADIUS = 0.25  # of the node's own
LEAST_TAP_PIXELS = 1.5
TAP_TURN = 0.4  # the taps lie at (1, 0.4) × that radius, and at its quarter turns
FRONT_RADIUS = 0.05

# The share is no less than the sum of three doubts.
HIDDEN_SHARE = 0.004  # what is hidden now may show in the next frame
CERTAIN_PIXELS = 500.0  # four taps say little of a node with this radius
PARALLAX_GAIN = 8.0  # for each squared radian by which the camera has moved round the node
UNKNOWN_SHARE = 0.25  # where there is no cover
COVER_MARGIN = 32.0  # pixels beyond the last picture, to which its edge is taken to go on

NEAREST_RADIUS = 0.25  # a node's depth counts as no less than this share of its radius
HYSTERESIS = 0.5  # added to the priority of a node that is split, so that it does not flicker

# The priorities of the nodes that were split are counted in a histogram, for the next threshold.
# So are those of the nodes that fell short by LOOK_AHEAD or less.
LOOK_AHEAD = 3.0
PRIORITY_BINS = 256
BINS_PER_PRIORITY = 4
LEAST_PRIORITY = -40.0


class Choice(NamedTuple):
    """What choosing a cut found."""

    threshold: float
    nodes: int  # in the cut, that may be in view
    is_complete: bool  # if not, there was no room for it, and it must not be drawn
    added: Array  # for each bin of priority, the nodes that its splits add
    room: int  # the most nodes that a cut can hold now


def cover_shape(width: int, height: int) -> tuple[int, int, int]:
    """Whole tiles are covered."""
    return 2 * math.ceil(height / 8), 2 * math.ceil(width / 8), COVER_SAMPLES
