"""Close-ups: what a person sees after stepping towards something in a wider view."""

from __future__ import annotations

from itertools import islice
from typing import Iterator

import numpy as np

from ..support.arrays import Array
from .geometry import directions, pixel_rays
from .volume import Volume

_VIEWS_AT_ONCE, _TRIES = 24, 6
_SIDESTEP = 60  # degrees, either way
_CLIMB = (-10, 25)  # degrees by which the eye's angle above the target changes
_RISES = (-5, 60)  # and that angle's limits
_NEARER = (0.25, 0.75)
_ELBOW_ROOM = 4  # cells


def with_close_ups(
    views: Iterator[tuple[Array, Array]],
    volume: Volume,
    tangents: Array,
    rng: np.random.RandomState,
) -> Iterator[tuple[Array, Array]]:
    """Each eye and heading of an endless series, and after it a close-up of something in view."""
    while True:
        wide = list(islice(views, _VIEWS_AT_ONCE))
        eyes, forwards = map(np.array, zip(*wide))
        eyes, forwards, scores = _tries(eyes, forwards, volume, tangents, rng)
        for view, first in zip(wide, range(0, len(scores), _TRIES)):
            yield view
            best = first + scores[first : first + _TRIES].argmax()
            if scores[best] > 0:
                yield eyes[best], forwards[best]


def _tries(
    eyes: Array, forwards: Array, volume: Volume, tangents: Array, rng: np.random.RandomState
) -> tuple[Array, Array, Array]:
    rays = pixel_rays(forwards, 0.8 * tangents, 8)
    count = len(eyes) * _TRIES
    views = np.arange(count) // _TRIES
    rays = rays[views, rng.randint(rays.shape[1], size=count)]
    depths = volume.look(eyes[views], rays).clear
    depths[np.isinf(depths)] = 0
    targets = eyes[views] + rays * depths[:, None]

    turn = np.degrees(np.arctan2(-rays[:, 1], -rays[:, 0])) + rng.uniform(-1, 1, count) * _SIDESTEP
    rise = np.degrees(np.arcsin(-rays[:, 2])) + rng.uniform(*_CLIMB, count)
    away = directions(turn, rise.clip(*_RISES))
    room = 0.8 * volume.look(targets, away, start=2 * volume.cell).clear
    distances = np.minimum(room, depths * rng.uniform(*_NEARER, count))
    eyes = targets + away * distances[:, None]

    sight = volume.look(eyes[:, None], pixel_rays(-away, tangents, 6))
    is_roomy = np.mean(sight.clear > _ELBOW_ROOM * volume.cell, axis=1) > 0.75
    is_roomy &= distances > depths * _NEARER[0] / 2  # or it would show only a blur
    # Rounded, so that chance decides among the views that fill the frame.
    return eyes, -away, (depths > 0) * is_roomy * sight.cover.mean(axis=1).round(1)
