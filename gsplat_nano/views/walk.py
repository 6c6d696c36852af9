"""Views from inside a room or a site, each facing a spot that was captured from close by."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array
from .geometry import UP, Views, directions, pixel_rays
from .samples import Samples
from .volume import Volume

_PLACES, _VIEWS = 6000, 800
_TILTS = (3, 20)  # degrees below the horizon

# In cells, so in proportion to the scene.
_ELBOW_ROOM, _NEAREST_TARGET, _FARTHEST_TARGET, _HIGHEST_CLIMB = 3, 10, 70, 10
_ON_ONE_FLOOR = 0.2

_AROUND = np.vstack([-UP, UP, directions(np.arange(0, 360, 90), np.zeros(4))])


class Walk:
    def __init__(self, samples: Samples, volume: Volume, tangents: Array, origin: Array) -> None:
        self.volume, self.tangents, self._origin = volume, tangents, origin
        self._size = np.median(samples.sizes)
        self._targets = samples.positions[samples.sizes <= self._size]

    def is_indoors(self, rng: np.random.RandomState) -> bool:
        """Whether many places have walls around them and share one floor, unlike a skull's."""
        eyes, _, _ = self._places(rng)
        clear = self.volume.look(eyes[:, None], _AROUND).clear
        is_enclosed = np.isfinite(clear[:, 0]) & (np.isfinite(clear[:, 2:]).sum(axis=1) >= 3)
        floors = (eyes[:, 2] - clear[:, 0])[is_enclosed]
        on_one_floor = (np.abs(floors[:, None] - floors) < 1.5 * self.volume.cell).sum(axis=1)
        return bool(on_one_floor.max(initial=0) > _ON_ONE_FLOOR * len(eyes))

    def propose(self, rng: np.random.RandomState) -> Views:
        eyes, forwards, standing = self._places(rng)
        # Many captures have their origin where a camera stood.
        around = directions(np.arange(0, 360, 15) + rng.uniform(0, 15), np.full(24, -_TILTS[0]))
        eyes = np.vstack([eyes, np.broadcast_to(self._origin, around.shape)])
        forwards, standing = np.vstack([forwards, around]), np.append(standing, np.ones(24))

        sight = self.volume.look(eyes[:, None], pixel_rays(forwards, self.tangents, 9))
        # The root prefers detail all over the picture to a great deal in one corner.
        detail = np.sqrt(sight.detail).mean(axis=1)
        variety = np.sqrt(sight.color.std(axis=1).mean(axis=1) + 0.02)  # little on a bare wall
        levelness = 1 - 2 * forwards[:, 2] ** 2
        upper_half = sight.clear[:, : sight.clear.shape[1] // 2]
        openness = np.minimum(upper_half / (2 * _NEAREST_TARGET * self.volume.cell), 1).mean(axis=1)
        scores = detail * variety * levelness * openness * standing * sight.cover.mean(axis=1)
        return Views(eyes, forwards, scores**2)  # squared: a good view beats a new one

    def _places(self, rng: np.random.RandomState) -> tuple[Array, Array, Array]:
        """Eyes with a clear line to a target, and how likely it is that someone stood there."""
        cell = self.volume.cell
        targets = self._targets[rng.randint(len(self._targets), size=_PLACES)]
        away = directions(rng.uniform(0, 360, _PLACES), rng.uniform(*_TILTS, _PLACES))
        clear = self.volume.look(targets, away, 2 * cell, _FARTHEST_TARGET * cell).clear
        farthest = cell * np.minimum(_FARTHEST_TARGET, _HIGHEST_CLIMB / away[:, 2])
        distances = np.minimum(clear, farthest) * rng.uniform(0.4, 0.9, _PLACES)
        eyes = targets + away * distances[:, None]

        below = self.volume.look(eyes, _AROUND[0])
        beside = self.volume.look(eyes[:, None], _AROUND[1:], reach=_ELBOW_ROOM * cell)
        room = np.minimum(
            np.minimum(below.clear, beside.clear.min(axis=1)) / (_ELBOW_ROOM * cell), 1
        )
        # The floor is fine where the photographer walked.
        underfoot = self._size * below.detail / np.maximum(below.clear, cell)
        standing = room * np.sqrt(underfoot.clip(0.1, 1))
        promise = standing * np.minimum(distances / (_NEAREST_TARGET * cell), 1)
        best = np.argsort(-promise, kind="stable")[:_VIEWS]
        return eyes[best], -away[best], standing[best]
