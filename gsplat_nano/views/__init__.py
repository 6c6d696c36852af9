"""Finds viewpoints for a scene that came without cameras.

The work is done in an upright frame: z is up, zero is the scene's middle, and 1 is its radius.
"""

from __future__ import annotations

import math
import numbers
from itertools import islice
from typing import Iterator

import numpy as np

from ..arrays import Array, ArrayLike, finite_array, positive_number
from ..camera import Camera, focal_length
from ..errors import SplatError
from ..scene import Scene
from .geometry import frame_with_up, lengths, unit
from .orbit import Orbit, compact_subject
from .samples import Sampler, Samples
from .up import find_up
from .volume import Volume
from .walk import Walk

MAX_COUNT = 2000
_SAMPLES = 20_000
_FOV = 60  # degrees, across the longer side
_WIDTH, _ASPECT = 854, 16 / 9
_IN_PLAIN_SIGHT = 0.4
_PICKS_PER_ROUND = 48


def find_cameras(
    scene: Scene,
    count: int = 8,
    *,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
) -> list[Camera]:
    """Upright, varied views, the best first: around an object, or inside a room or a site.

    `up` defaults to the scene's own, and is otherwise estimated. The size defaults to 854x480; one
    side alone gives 16:9. The same scene gives the same views, and a larger count only adds more.
    """
    if not isinstance(scene, Scene):
        raise SplatError(f"scene must be a Scene, not a {type(scene).__name__}. See `load`.")
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MAX_COUNT):
        raise SplatError(f"count must be a whole number from 1 to {MAX_COUNT}, not {count!r}.")
    lens = _lens(width, height)
    tangents = np.array([lens.cx, lens.cy]) / lens.fx

    sampler = Sampler(scene.at(0) if scene.dynamic else scene)
    samples = sampler.samples(_SAMPLES)
    up = scene.up if up is None else up
    up = find_up(samples) if up is None else _direction(up)
    rotation = frame_with_up(up)
    plan = _plan(sampler, samples.turned(rotation), rotation, tangents)

    fov_x = math.degrees(2 * math.atan(tangents[0]))
    cameras = []
    for eye, forward in islice(_best_first(plan, sampler.rng), int(count)):
        facing = Camera.look_at((0, 0, 0), forward @ rotation, up, lens.width, lens.height, fov_x)
        pose = facing.camera_to_world
        pose[:3, 3] = sampler.middle + sampler.radius * eye @ rotation
        cameras.append(lens.with_pose(pose))
    return cameras


def _lens(width: int | None, height: int | None) -> Camera:
    if width is None:
        width = _WIDTH if height is None else math.ceil(positive_number("height", height) * _ASPECT)
    if height is None:
        height = max(1, round(positive_number("width", width) / _ASPECT))
    longer = max(positive_number("width", width), positive_number("height", height))
    focal = focal_length("the field of view", _FOV, longer)
    return Camera(width, height, focal, focal)


def _direction(up: ArrayLike) -> Array:
    up = finite_array("up", up, (3,), np.float64)
    if not up.any():
        raise SplatError("up must be a direction, not (0, 0, 0).")
    return unit(up / np.abs(up).max())


def _plan(sampler: Sampler, samples: Samples, rotation: Array, tangents: Array) -> Orbit | Walk:
    volume = Volume(sampler, rotation, samples)
    whole = Orbit(samples, volume, tangents)
    inside = Walk(samples, volume, tangents, rotation @ sampler.world_origin)
    shown = whole.share_shown(sampler.rng)
    # A closed shape that hides much of itself is a room, or else just a hollow or solid object.
    if shown > _IN_PLAIN_SIGHT or (
        shown and not (whole.is_squat and inside.is_indoors(sampler.rng))
    ):
        return whole
    if (subject := compact_subject(samples)) is not None:
        part = Orbit(subject, Volume(sampler, rotation, subject), tangents)
        if part.share_shown(sampler.rng) > _IN_PLAIN_SIGHT:
            return part
    return inside


def _best_first(plan: Orbit | Walk, rng: np.random.RandomState) -> Iterator[tuple[Array, Array]]:
    """Eyes and headings without end, each weighed by how far it is from those before."""
    while True:
        eyes, forwards, scores = plan.propose(rng)
        scores = scores + 1e-9  # where nothing is seen, still vary
        places = np.hstack([eyes / (2 * eyes.std(axis=0).max() + 1e-9), forwards])
        novelty = np.ones(len(places))
        for _ in range(_PICKS_PER_ROUND):
            best = (scores * novelty).argmax()
            yield eyes[best], forwards[best]
            novelty = np.minimum(novelty, lengths(places - places[best]))
