"""Adds close-ups to a series of wide views.

A random ray of the wide view gives a target on a surface. The close-up looks at that target from a
shorter distance and a slightly different direction. The best of several candidates is kept.
"""

from __future__ import annotations

from itertools import islice
from typing import Iterator

import numpy as np

from ..support.arrays import Array
from .geometry import directions, pixel_rays
from .voxel_grid import VoxelGrid

# Rays are cast for a batch of views, because numpy is slow on small arrays.
_VIEWS_AT_ONCE, _CANDIDATES_PER_VIEW = 24, 6
# In degrees. A close-up sees its target from a new direction, but from the side that was in view.
_MAX_AZIMUTH_CHANGE = 60
# In degrees. The change is mostly upwards, and limited, because people seldom look from below.
_ELEVATION_CHANGE = (-10, 25)
_ELEVATION_LIMITS = (-5, 60)
# The close-up's distance to its target, divided by the wide view's.
_DISTANCE_RATIO = (0.25, 0.75)
# In voxels. A surface that is nearer than this blocks the view.
_MIN_FREE_SPACE = 4


def with_close_ups(
    views: Iterator[tuple[Array, Array]],
    grid: VoxelGrid,
    tan_half_fov: Array,
    rng: np.random.RandomState,
) -> Iterator[tuple[Array, Array]]:
    """Yields each (eye, forward) of `views`, and then a close-up of it if a good one is found."""
    while True:
        wide = list(islice(views, _VIEWS_AT_ONCE))
        eyes, forwards = map(np.array, zip(*wide))
        eyes, forwards, scores = _candidates(eyes, forwards, grid, tan_half_fov, rng)
        for view, first in zip(wide, range(0, len(scores), _CANDIDATES_PER_VIEW)):
            yield view
            best = first + scores[first : first + _CANDIDATES_PER_VIEW].argmax()
            if scores[best] > 0:
                yield eyes[best], forwards[best]


def _candidates(
    eyes: Array, forwards: Array, grid: VoxelGrid, tan_half_fov: Array, rng: np.random.RandomState
) -> tuple[Array, Array, Array]:
    """The eyes, forward directions and scores of random close-ups. A useless one scores zero."""
    rays = pixel_rays(forwards, 0.8 * tan_half_fov, 8)
    count = len(eyes) * _CANDIDATES_PER_VIEW
    views = np.arange(count) // _CANDIDATES_PER_VIEW
    rays = rays[views, rng.randint(rays.shape[1], size=count)]
    depths = grid.cast_rays(eyes[views], rays).median_depth
    depths[np.isinf(depths)] = 0
    targets = eyes[views] + rays * depths[:, None]

    azimuth = (
        np.degrees(np.arctan2(-rays[:, 1], -rays[:, 0]))
        + rng.uniform(-1, 1, count) * _MAX_AZIMUTH_CHANGE
    )
    elevation = np.degrees(np.arcsin(-rays[:, 2])) + rng.uniform(*_ELEVATION_CHANGE, count)
    away = directions(azimuth, elevation.clip(*_ELEVATION_LIMITS))
    free_distances = 0.8 * grid.cast_rays(targets, away, start=2 * grid.voxel_size).median_depth
    distances = np.minimum(free_distances, depths * rng.uniform(*_DISTANCE_RATIO, count))
    eyes = targets + away * distances[:, None]

    hits = grid.cast_rays(eyes[:, None], pixel_rays(-away, tan_half_fov, 6))
    has_space = np.mean(hits.median_depth > _MIN_FREE_SPACE * grid.voxel_size, axis=1) > 0.75
    has_space &= distances > depths * _DISTANCE_RATIO[0] / 2  # nearer would be only a blur
    # The score is rounded, so that the choice among views that fill the frame is random.
    return eyes, -away, (depths > 0) * has_space * hits.alpha.mean(axis=1).round(1)
