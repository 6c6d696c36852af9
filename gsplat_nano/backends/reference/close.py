"""Keeps splats that are very close to the camera from smearing the picture.

The projection is linear about a splat's centre, which is far from true for these.
"""

from __future__ import annotations

import numpy as np

from ... import spec
from ...lenses import Lens, Pinhole
from ...support.arrays import Array
from .ray_depth import DepthTerms


def opacity_share(terms: DepthTerms) -> Array:
    """From 1 outside a splat to 0 inside it, where it would cover the whole picture."""
    distance, end = terms.curvature**-0.5, spec.FADE_END_SIGMAS
    return np.clip((distance - end) / (spec.FADE_START_SIGMAS - end), 0, 1)


def drawn_extent(terms: DepthTerms) -> Array:
    """A close splat is drawn well past its far end. Its depth follows it there, along its plane."""
    return (1 + terms.extent) ** 2 - 1


def depth_cut(terms: DepthTerms, lens: Lens) -> Array:
    """The share of each splat's extent in depth that is not drawn.

    A splat that reaches the camera's plane would be drawn past its own horizon: a floor would cover
    the sky. Where the picture shows that horizon, the splat is drawn as if it ended at the plane.
    """
    least_w: Array | float = 0  # a fisheye or a panorama may show any horizon
    if isinstance(lens, Pinhole):
        (least, most), tilt = lens.seen_slopes, np.stack([terms.plane_x, terms.plane_y])
        least_w = terms.plane_z + np.minimum(least * tilt, most * tilt).sum(0)
    return np.clip(1 - least_w / spec.HORIZON_RAMP, 0, 1) * np.fmax(1 - 1 / terms.extent, 0)


def shortened(jacobian: Array, axes: Array, outward: Array, cut: Array) -> Array:
    """The Jacobian that draws the scaled [axis, xyz, splat] axes with that cut."""
    away = (axes * (axes * outward).sum(1, keepdims=True)).sum(0)
    per_depth = np.nan_to_num(cut / (away * outward).sum(0))
    return jacobian - per_depth * (jacobian * away).sum(1, keepdims=True) * outward


def angle_share(axes: Array, terms: DepthTerms) -> Array:
    """For a lens whose pixels are angles: shrinks a splat that would wrap round the camera."""
    return np.fmin(spec.WIDEST_SIGMA * terms.centre / np.sqrt((axes**2).sum(1).max(0)), 1)
