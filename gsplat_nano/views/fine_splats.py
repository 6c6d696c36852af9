"""Finds views of a scene's finest splats, from any side that is free.

Splats are small where photographs were taken from close by. These views therefore stand near to
the photographs, even where a halo of large splats draws `find_cameras` far out.
"""

from __future__ import annotations

import numpy as np

from ..scene import Scene
from ..support.arrays import Array, unit
from .geometry import camera_axes, frame_with_up, pixel_rays
from .samples import Sampler
from .search import SAMPLES
from .voxel_grid import VoxelGrid

_CANDIDATES = 2400
# A photograph's usual distance, in median sizes of the splats that were trained on it.
_DISTANCE = 90
_TAN_HALF_FOV = np.array([0.7, 0.5])


def poses_facing_fine_splats(scene: Scene, count: int, up: Array) -> Array:
    """(count, 4, 4) level camera-to-world poses."""
    sampler, rotation = Sampler(scene), frame_with_up(up)
    samples, rng = sampler.samples(SAMPLES).rotated(rotation), sampler.rng
    grid, size = VoxelGrid(sampler, rotation, samples), np.median(samples.sizes)
    targets = samples.positions[samples.sizes <= size][:_CANDIDATES]
    away = unit(rng.standard_normal(targets.shape))
    wanted = _DISTANCE * size * 2 ** rng.uniform(-0.7, 0.7, len(targets))
    free = 0.8 * grid.cast_rays(targets, away, start=2 * grid.voxel_size).median_depth
    distances = np.minimum(wanted, free)
    eyes = targets + away * distances[:, None]

    hits = grid.cast_rays(eyes[:, None], pixel_rays(-away, _TAN_HALF_FOV, 4))
    scores = np.sqrt(hits.detail).mean(axis=1) * hits.alpha.mean(axis=1) * (distances / wanted) ** 2
    chosen = rng.permutation(np.argsort(-scores)[: 3 * count])[:count]  # the very best are alike
    poses = np.tile(np.eye(4), (len(chosen), 1, 1))
    poses[:, :3, :3] = (camera_axes(-away[chosen]) @ rotation).transpose(0, 2, 1)
    poses[:, :3, 3] = sampler.in_world(eyes[chosen] @ rotation)
    return poses
