"""Finds the splats inside solid things, which no camera can see.

Rays leave each voxel in 26 directions. It is buried if every ray turns opaque before it comes to
open space. Views are not used: a splat that some views miss may still show in another. Any open
space counts, also a closed one, because that is what a room is.
"""

from __future__ import annotations

import numpy as np

from ...scene import Scene
from ...support.arrays import Array
from ...views.splats import covered_areas, cross_sections
from .cells import NEIGHBOUR_STEPS, Cells

# A voxel's side, in median splat sizes.
_VOXEL_SIZES = 2
# The optical depth at which a ray is opaque: less than one level in 255 gets through.
_OPAQUE = 6
# A voxel of lower optical depth is clear, and this many clear ones in a row are open space.
_CLEAR, _OPEN_VOXELS = 0.3, 5
# A splat reaches into the next voxel, so that one does not hide it.
_FIRST_STEP = 2
_LAST_STEP = 48


def find_buried(scene: Scene) -> Array:
    """A mask of the buried splats in a static scene."""
    sizes = np.maximum.reduce([*scene.scales.T])
    side = _VOXEL_SIZES * float(np.median(sizes)) if len(scene) else 0
    if not side:
        return np.zeros(len(scene), bool)
    voxels = Cells(scene.local_means.astype(np.float64), side)
    # A splat counts in one voxel only, and covers its face once at most.
    sections = cross_sections(scene.scales.astype(np.float64) / side).clip(max=1 / (2 * np.pi))
    depths = np.bincount(voxels.of_point, covered_areas(sections, scene.opacities.clip(max=1)))
    depths = np.append(depths, 0)  # for index -1: an empty voxel

    buried = np.arange(len(voxels))
    for step in NEIGHBOUR_STEPS:
        buried = buried[_is_blocked(voxels, depths, voxels.keys[buried], step)]
        if not len(buried):
            break
    is_buried = np.zeros(len(voxels), bool)
    is_buried[buried] = True
    return is_buried[voxels.of_point] & (sizes < side)  # a larger splat may stick out


def _is_blocked(voxels: Cells, depths: Array, starts: Array, step: int) -> Array:
    """Whether the ray from each start turns opaque before it comes to open space."""
    rays, totals, clear_run = np.arange(len(starts)), np.zeros(len(starts)), np.zeros(len(starts))
    for distance in range(_FIRST_STEP, _LAST_STEP):
        depth = depths[voxels.find(starts[rays] + distance * step)]
        totals[rays] += depth
        clear_run[rays] = (clear_run[rays] + 1) * (depth < _CLEAR)
        rays = rays[(totals[rays] < _OPAQUE) & (clear_run[rays] < _OPEN_VOXELS)]
        if not len(rays):
            break
    return totals >= _OPAQUE
