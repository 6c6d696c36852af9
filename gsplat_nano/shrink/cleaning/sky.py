"""Finds the sky. Its splats may be far apart, so that each one looks like a floater."""

from __future__ import annotations

import numpy as np

from ...scene import Scene
from ...support.arrays import Array, lengths
from ...views.backdrop import Backdrop
from ...views.splats import covered_areas, cross_sections

# A sky covers this share of all directions. Far floaters can form a backdrop too, but cover less.
_MIN_COVERAGE = 0.02
# Of the median cross-section in the backdrop. A much smaller splat is a speck, and not sky.
_MIN_SECTION = 0.05


def find_sky(scene: Scene, backdrop: Backdrop) -> Array:
    """A mask of the sky's splats in a static scene."""
    is_sky = backdrop.contains(scene.local_means)
    if is_sky.any():
        sections = cross_sections(scene.scales[is_sky].astype(np.float64))
        areas = covered_areas(sections, scene.opacities[is_sky].clip(max=1))
        distances = lengths(scene.local_means[is_sky] - backdrop.centre)
        coverage = (areas / (4 * np.pi * distances**2)).sum()
        is_sky[is_sky] = (coverage > _MIN_COVERAGE) & (
            sections > _MIN_SECTION * np.median(sections)
        )
    return is_sky
