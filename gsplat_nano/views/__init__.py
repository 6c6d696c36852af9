"""Finds viewpoints for a scene that came without cameras.

The work is done in an upright frame: z is up, zero is the scene's middle, and 1 is its radius.
"""

from __future__ import annotations

import math
import numbers
from itertools import islice
from typing import Iterator, NamedTuple

import numpy as np

from ..arrays import Array, ArrayLike, finite_array, lengths, positive_number, unit
from ..camera import Camera, focal_length
from ..errors import SplatError
from ..scene import Scene, check_scene
from .approach import with_close_ups
from .geometry import frame_with_up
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
_ROLL_VARIANCE = 0.002  # radians², of a camera held by hand


class Viewpoints(NamedTuple):
    cameras: list[Camera]
    up: Array
    is_around: bool  # they surround a subject, so that an orbit stays where the scene looks right


def find_cameras(
    scene: Scene,
    count: int = 8,
    *,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
    close_ups: bool = False,
) -> list[Camera]:
    """Upright, varied views, the best first: around an object, or inside a room or a site.

    `up` defaults to the scene's own, and is otherwise estimated. The size defaults to 854x480; one
    side alone gives 16:9. The same scene gives the same views, and a larger count only adds more.
    With `close_ups`, every other view steps closer to something that the one before it shows.
    """
    return find_viewpoints(scene, count, up, width, height, close_ups).cameras


def find_viewpoints(
    scene: Scene,
    count: int,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
    close_ups: bool = False,
) -> Viewpoints:
    """`find_cameras`, with what it learnt on the way."""
    check_scene(scene)
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MAX_COUNT):
        raise SplatError(f"count must be a whole number from 1 to {MAX_COUNT}, not {count!r}.")
    lens = _lens(width, height)
    tangents = np.array([lens.cx, lens.cy]) / lens.fx

    sampler = Sampler(scene.at(0))
    samples = sampler.samples(_SAMPLES)
    up = scene.up if up is None else up
    up = find_up(samples) if up is None else _direction(up)
    rotation = frame_with_up(up)
    plan = _plan(sampler, samples.turned(rotation), rotation, tangents)
    views = _best_first(plan, sampler.rng)
    if close_ups:
        views = with_close_ups(views, plan.volume, tangents, sampler.rng)

    fov_x = math.degrees(2 * math.atan(tangents[0]))
    cameras = []
    for eye, forward in islice(views, int(count)):
        facing = Camera.look_at((0, 0, 0), forward @ rotation, up, lens.width, lens.height, fov_x)
        pose = facing.camera_to_world
        pose[:3, 3] = sampler.middle + sampler.radius * eye @ rotation
        cameras.append(lens.with_pose(pose))
    return Viewpoints(cameras, up, isinstance(plan, Orbit))


def viewpoints_of(scene: Scene, cameras: list[Camera], up: ArrayLike = None) -> Viewpoints:
    """The same for given cameras. People tilt a camera freely, but keep it level side to side."""
    rights, downs, forwards = np.stack([c.world_to_camera[:3, :3] for c in cameras], axis=1)
    up = scene.up if up is None else up
    if up is None:
        # Square to their sides; where that leaves a choice, towards their tops.
        tilt = rights.T @ rights / len(cameras) + _ROLL_VARIANCE * np.eye(3)
        up = np.linalg.solve(tilt, -downs.mean(axis=0) - 1e-3 * downs[0])  # tops may cancel
    up = _direction(up)
    outwards = np.array([camera.position for camera in cameras])
    outwards -= outwards.mean(axis=0)
    is_inward = np.mean((outwards * forwards).sum(axis=1) < 0) > 0.8
    is_one_sided = lengths(unit(np.cross(forwards, up)).mean(axis=0)) > 0.5
    return Viewpoints(cameras, up, bool(is_inward and not is_one_sided))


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
