"""Tries many views of a scene, from around it or from inside it, and picks the best.

The work is done in an upright frame: z is up, zero is the subject's middle, and 1 is its radius.
"""

from __future__ import annotations

from itertools import islice
from typing import Iterator

import numpy as np

from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, lengths
from .approach import with_close_ups
from .geometry import camera_axes, frame_with_up
from .orbit import Orbit, compact_subject
from .samples import Sampler, Samples
from .up import find_up
from .volume import Volume
from .walk import Walk

_SAMPLES = 20_000
_IN_PLAIN_SIGHT = 0.4
_PICKS_PER_ROUND = 48


def search(
    scene: Scene, count: int, up: Array | None, lens: Camera, close_ups: bool
) -> tuple[list[Camera], Array, Array | None]:
    """Cameras, up, and the outline of the subject if they stand around one."""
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
    return cameras, up, subject


def object_outline(scene: Scene, up: Array, lens: Camera) -> Array | None:
    """World points around the scene's object, or None if it is a place that one stands in."""
    sampler, rotation = Sampler(scene), frame_with_up(up)
    plan = _plan(sampler, sampler.samples(_SAMPLES), rotation, lens)
    return sampler.in_world(plan.outline @ rotation) if isinstance(plan, Orbit) else None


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
