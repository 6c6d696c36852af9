"""Finds viewpoints for a scene that came without cameras.

The work is done in an upright frame: z is up, zero is the subject's middle, and 1 is its radius.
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
from .geometry import camera_axes, frame_with_up, off_centre
from .given import face_one_spot, is_one_sided, up_of
from .orbit import Orbit, compact_subject
from .photograph import nearby_views, photograph_camera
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
_LONGEST_STORED_SIDE = 1920
_FEW_CAMERAS = 4  # so few are chosen views, and do not tell how the scene was captured


class Viewpoints(NamedTuple):
    cameras: list[Camera]
    up: Array
    is_around: bool  # they surround a subject, so that an orbit stays where the scene looks right
    is_photograph: bool = False  # the scene looks right only from near the first camera
    subject: Array | None = None  # the outline, in world points, that found views surround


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

    A sky dome or other backdrop is left out of account. The scene's own camera comes first, and
    a scene predicted from one photograph is seen from near that photograph's camera.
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
    scene, given_up = scene.at(0), None if up is None else _direction(up)
    up = _direction(scene.up) if up is None and scene.up is not None else given_up

    photograph = photograph_camera(scene, up)
    if (first := photograph or scene.camera) is None:
        return _search(scene, int(count), up, lens, close_ups)
    if width is None and height is None:
        shrink = min(1, _LONGEST_STORED_SIDE / max(first.width, first.height))
        width = max(1, round(first.width * shrink))
    first = _levelled(first.fitted(width, height), given_up)
    if photograph is None:
        found = _search(scene, int(count), up, lens, close_ups)
        return found._replace(cameras=[first, *found.cameras[:-1]])
    up = _direction(up_of([first])) if up is None else up
    cameras = list(islice(nearby_views(scene, first, up, close_ups), int(count)))
    return Viewpoints(cameras, up, is_around=False, is_photograph=True)


def viewpoints_of(scene: Scene, cameras: list[Camera], up: ArrayLike = None) -> Viewpoints:
    """The same for given cameras."""
    up = scene.up if up is None else up
    up = _direction(up_of(cameras) if up is None else up)
    scene = scene.at(0)
    if not scene.opacities.any():
        return Viewpoints(cameras, up, is_around=False)
    if len(cameras) > _FEW_CAMERAS:
        is_around = not is_one_sided(cameras, up) and face_one_spot(scene, cameras, up)
        return Viewpoints(cameras, up, is_around)
    if photograph_camera(scene, up):
        return Viewpoints(cameras, up, is_around=False, is_photograph=True)
    sampler = Sampler(scene)
    rotation = frame_with_up(up)
    plan = _plan(sampler, sampler.samples(_SAMPLES), rotation, _lens(None, None))
    if not isinstance(plan, Orbit):
        return Viewpoints(cameras, up, is_around=False)
    subject = sampler.in_world(plan.outline @ rotation)
    is_around = any(off_centre(camera, subject.mean(axis=0)[None]) < 1 for camera in cameras)
    return Viewpoints(cameras, up, is_around)


def _search(
    scene: Scene, count: int, up: Array | None, lens: Camera, close_ups: bool
) -> Viewpoints:
    sampler = Sampler(scene)
    samples = sampler.samples(_SAMPLES)
    up = find_up(samples) if up is None else up
    rotation, free_distance = frame_with_up(up), sampler.free_distance(up)

    plan, subject = _plan(sampler, samples, rotation, lens), None
    if isinstance(plan, Orbit):
        plan.stay_within(free_distance)
        subject = sampler.in_world(plan.outline @ rotation)
    views = _best_first(plan, free_distance, sampler.rng)
    if close_ups:
        views = with_close_ups(views, plan.volume, plan.tangents, sampler.rng)

    focal, cameras = lens.cx / plan.tangents[0], []
    for eye, forward in islice(views, count):
        pose = np.eye(4)
        pose[:3] = np.column_stack(
            [*camera_axes(forward) @ rotation, sampler.in_world(eye @ rotation)]
        )
        cameras.append(Camera(lens.width, lens.height, focal, focal).with_pose(pose))
    return Viewpoints(cameras, up, subject is not None, subject=subject)


def _levelled(camera: Camera, up: Array | None) -> Camera:
    """Rolled about its line of sight, unless that is the vertical."""
    pose = camera.camera_to_world
    if up is None or lengths(right := np.cross(pose[:3, 2], up)) < 1e-6:
        return camera
    pose[:3, :2] = np.column_stack([unit(right), np.cross(pose[:3, 2], unit(right))])
    return camera.with_pose(pose)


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


def _plan(sampler: Sampler, samples: Samples, rotation: Array, lens: Camera) -> Orbit | Walk:
    samples, tangents = samples.turned(rotation), np.array([lens.cx, lens.cy]) / lens.fx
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


def _best_first(
    plan: Orbit | Walk, free_distance: float, rng: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """Eyes and headings without end, each weighed by how far it is from those before."""
    while True:
        eyes, forwards, scores = plan.propose(rng)
        scores = scores + 1e-9  # where nothing is seen, still vary
        scores[lengths(eyes) > free_distance] *= 1e-3  # behind the backdrop
        places = np.hstack([eyes / (2 * eyes.std(axis=0).max() + 1e-9), forwards])
        novelty = np.ones(len(places))
        for _ in range(_PICKS_PER_ROUND):
            best = (scores * novelty).argmax()
            yield eyes[best], forwards[best]
            novelty = np.minimum(novelty, lengths(places - places[best]))
