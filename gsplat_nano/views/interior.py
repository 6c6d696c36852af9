"""Proposes views from inside a room or an outdoor site.

Small splats mark what was photographed from close by, so they are the targets. Each eye is found by
stepping back from a target through free space, to where a person could have stood.
"""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array
from .geometry import UP, Candidates, directions, pixel_rays
from .samples import Samples
from .voxel_grid import VoxelGrid

# Many places get a cheap test of a few rays. Only the best get the full score of 81 rays.
_PLACES, _VIEWS = 6000, 800
# Degrees below the horizon. A person who walks through a place looks slightly down.
_PITCH_DOWN = (3, 20)

# These are in voxels, so they scale with the scene.
_MIN_FREE_SPACE = 3  # around the eye, so that no wall fills the picture
_NEAREST_TARGET, _FARTHEST_TARGET = 10, 70  # a nearer target is blurred, and a farther one small
_MAX_HEIGHT = 10  # of the eye above its target, so that it does not float far up

# A scene is indoors if this share of the places has walls around it and the same floor height.
_MIN_SHARE_ON_ONE_FLOOR = 0.2

_SIX_DIRECTIONS = np.vstack([-UP, UP, directions(np.arange(0, 360, 90), np.zeros(4))])


class Interior:
    def __init__(
        self, samples: Samples, grid: VoxelGrid, tan_half_fov: Array, origin: Array
    ) -> None:
        self.grid, self.tan_half_fov, self._origin = grid, tan_half_fov, origin
        self._size = np.median(samples.sizes)
        self._targets = samples.positions[samples.sizes <= self._size]

    def is_indoors(self, rng: np.random.RandomState) -> bool:
        """Whether many places have walls and one flat floor. A hollow object has no such floor."""
        eyes, _, _ = self._places(rng)
        depths = self.grid.cast_rays(eyes[:, None], _SIX_DIRECTIONS).median_depth
        is_enclosed = np.isfinite(depths[:, 0]) & (np.isfinite(depths[:, 2:]).sum(axis=1) >= 3)
        floors = (eyes[:, 2] - depths[:, 0])[is_enclosed]
        on_one_floor = (np.abs(floors[:, None] - floors) < 1.5 * self.grid.voxel_size).sum(axis=1)
        return bool(on_one_floor.max(initial=0) > _MIN_SHARE_ON_ONE_FLOOR * len(eyes))

    def propose(self, rng: np.random.RandomState) -> Candidates:
        eyes, forwards, plausibility = self._places(rng)
        # Many captures have their origin where a camera stood.
        azimuths = np.arange(0, 360, 15) + rng.uniform(0, 15)
        around = directions(azimuths, np.full(24, -_PITCH_DOWN[0]))
        eyes = np.vstack([eyes, np.broadcast_to(self._origin, around.shape)])
        forwards, plausibility = np.vstack([forwards, around]), np.append(plausibility, np.ones(24))

        hits = self.grid.cast_rays(eyes[:, None], pixel_rays(forwards, self.tan_half_fov, 9))
        # The square root prefers detail all over the picture to a great deal in one corner.
        detail = np.sqrt(hits.detail).mean(axis=1)
        color_contrast = np.sqrt(hits.color.std(axis=1).mean(axis=1) + 0.02)  # low on a bare wall
        levelness = 1 - 2 * forwards[:, 2] ** 2
        upper_half = hits.median_depth[:, : hits.median_depth.shape[1] // 2]
        open_distance = 2 * _NEAREST_TARGET * self.grid.voxel_size
        openness = np.minimum(upper_half / open_distance, 1).mean(axis=1)
        coverage = hits.alpha.mean(axis=1)
        scores = detail * color_contrast * levelness * openness * plausibility * coverage
        return Candidates(eyes, forwards, scores**2)  # squared, so that quality outweighs novelty

    def _places(self, rng: np.random.RandomState) -> tuple[Array, Array, Array]:
        """Eyes that see a target, their forward directions, and how plausible each place is."""
        voxel_size = self.grid.voxel_size
        targets = self._targets[rng.randint(len(self._targets), size=_PLACES)]
        away = directions(rng.uniform(0, 360, _PLACES), rng.uniform(*_PITCH_DOWN, _PLACES))
        behind = self.grid.cast_rays(targets, away, 2 * voxel_size, _FARTHEST_TARGET * voxel_size)
        farthest = voxel_size * np.minimum(_FARTHEST_TARGET, _MAX_HEIGHT / away[:, 2])
        distances = np.minimum(behind.median_depth, farthest) * rng.uniform(0.4, 0.9, _PLACES)
        eyes = targets + away * distances[:, None]

        below = self.grid.cast_rays(eyes, _SIX_DIRECTIONS[0])
        needed = _MIN_FREE_SPACE * voxel_size
        beside = self.grid.cast_rays(eyes[:, None], _SIX_DIRECTIONS[1:], reach=needed)
        nearest = np.minimum(below.median_depth, beside.median_depth.min(axis=1))
        free_space = np.minimum(nearest / needed, 1)
        # The floor's splats are small where the photographer walked.
        floor_fineness = self._size * below.detail / np.maximum(below.median_depth, voxel_size)
        plausibility = free_space * np.sqrt(floor_fineness.clip(0.1, 1))
        prior = plausibility * np.minimum(distances / (_NEAREST_TARGET * voxel_size), 1)
        best = np.argsort(-prior, kind="stable")[:_VIEWS]
        return eyes[best], -away[best], plausibility[best]
