"""Which nodes merge, how their parent is drawn, and what the picture then loses.

The constants were tuned on real captures, for the PSNR of cuts that take equal time to draw.
bench/test_frame_rate.py measures it.
"""

from __future__ import annotations

import numpy as np

from ..hierarchy import MOST_CHILDREN
from ..support.arrays import Array
from .clustering import Rules
from .conversion import Weighting, principal_axes
from .moments import (
    AREA,
    CENTRE,
    COLOR,
    COVARIANCE,
    FIRST_AXIS,
    MASS,
    SECOND_AXIS,
    WEIGHT,
    growth_and_contrast,
    merged_pair,
)

# Small splats mostly lie on top of large ones, so they show more than their area says.
WEIGHTING = Weighting(opacity_power=0.85, area_power=0.6)

# Shape matters more than colour. Nodes that are grouped by colour overlap, and hide each other.
_COLOR_COST = 4.0
_MOST_GROWTH = 1e6  # keeps the cost within float32

# Two Gaussians overlap as far as they fill their parent, to this power, and by this much at most.
_OVERLAP_POWER, _MOST_OVERLAP = 4, 0.8

# These change the logarithm of a parent's variance along its short, middle and long axes.
# Children that lie side by side cover more evenly than a Gaussian does, so their parent widens.
_WIDENING = np.array([0, 0.3, 0.6])
# What lies inside a surface, or inside a ball, is mostly hidden. So those parents shrink.
_THINNING, _BALL_SHRINKING = np.array([0.25, 0, 0]), 0.32
_OPACITY_GAIN = 1.1

# Blur is a colour error: this much, plus a share of the colours' variance among nearby nodes.
_BLUR_ERROR, _BLUR_ERROR_PER_VARIANCE, _NEARBY_NODES = 0.015, 0.25, 9
_LEAST_BLUR = 0.01  # no parent is exactly its children


def _cost(a: Array, b: Array) -> Array:
    growth, contrast = growth_and_contrast(a, b)
    growth = np.minimum(growth, _MOST_GROWTH)
    return (a[WEIGHT] + b[WEIGHT]) * (growth * growth * growth - 1 + _COLOR_COST * contrast)


def _merged_with_occlusion(a: Array, b: Array) -> Array:
    """Where the two overlap, one hides the other. So a stack of layers saturates."""
    merged = merged_pair(a, b)
    share = b[WEIGHT] / merged[WEIGHT]
    filled = np.minimum(((1 - share) * a[AREA] + share * b[AREA]) / merged[AREA], 1)
    lighter, heavier = np.minimum(a[MASS], b[MASS]), np.maximum(a[MASS], b[MASS])
    optical_depth = _MOST_OVERLAP * filled**_OVERLAP_POWER * heavier / merged[AREA]
    mass = heavier + lighter * np.exp(-optical_depth)
    merged[WEIGHT] *= np.sqrt(mass / merged[MASS])
    merged[MASS] = mass
    return merged


RULES = Rules(_cost, _merged_with_occlusion, neighbours=10, most_members=MOST_CHILDREN)


def drawn_shapes(parents: Array, child_covariances: Array) -> tuple[Array, Array, Array]:
    """Scales, quaternions and opacities. `child_covariances` (N, 6) are the children's means."""
    variances, axes, quats = principal_axes(parents)
    products = axes[:, FIRST_AXIS] * axes[:, SECOND_AXIS]
    child_variances = np.einsum("nr,nra->na", child_covariances * [1, 1, 1, 2, 2, 2], products)
    spacing = 1 - (child_variances / variances).clip(0, 1)
    roundness = np.sqrt(variances[:, :1] / variances[:, 1:2])
    variances *= np.exp(_WIDENING * spacing - _THINNING - _BALL_SHRINKING * roundness)
    return np.sqrt(variances), quats, _OPACITY_GAIN * parents[MASS] / parents[AREA]


def child_errors(children: Array, parents: Array, parent_of: Array) -> Array:
    """The squared colour error × area of drawing each child as a part of its parent.

    `parents` are in spatial order.
    """
    from scipy.ndimage import uniform_filter1d

    colors = parents[COLOR]
    mean, mean_square = uniform_filter1d([colors, colors**2], _NEARBY_NODES)
    nearby_variance = (mean_square - mean**2).sum(axis=0).clip(0)
    blur_error = _BLUR_ERROR + _BLUR_ERROR_PER_VARIANCE * nearby_variance[parent_of]

    parent = parents.take(parent_of, axis=1)
    contrast = np.square(children[COLOR] - parent[COLOR]).sum(axis=0)
    trace = parent[COVARIANCE][:3].sum(axis=0)
    moved = np.square(children[CENTRE] - parent[CENTRE]).sum(axis=0) / trace
    grown = np.square(1 - np.minimum(children[AREA] / parent[AREA], 1))
    opacity = children[MASS] / children[AREA]
    return (
        children[MASS] * np.sqrt(opacity) * (contrast + blur_error * (_LEAST_BLUR + moved + grown))
    )
