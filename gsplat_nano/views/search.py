"""Scores many candidate views, around a scene or inside it, and picks good and varied ones.

The work is done in an upright frame: z is up, zero is the subject's middle, and 1 is its radius.
"""

from __future__ import annotations

import warnings
from itertools import islice
from typing import Iterator

import numpy as np

from ..camera import Camera
from ..errors import SplatWarning
from ..scene import Scene
from ..support.arrays import Array, lengths
from .close_ups import with_close_ups
from .geometry import camera_axes, frame_with_up, with_fov
from .interior import Interior
from .orbit import Orbit, compact_subject
from .samples import Sampler, Samples
from .up import find_up
from .voxel_grid import VoxelGrid

# Enough splats for stable percentiles of the subject's shape, and few enough to be quick.
SAMPLES = 20_000
# A subject is orbited if one outside view sees this share of it. A convex object shows about half.
_MIN_VISIBLE_SHARE = 0.4
# After this many picks the best candidates are used up, so new ones are proposed.
_PICKS_PER_ROUND = 48


def search(
    scene: Scene,
    count: int,
    up: Array | None,
    lens: Camera,
    close_ups: bool,
    fov: float | None = None,
) -> tuple[list[Camera], Array, Array | None]:
    """Returns the cameras, up, and the subject's outline if the cameras surround one.

    `fov` replaces that of `lens` once the kind of scene is known, which must not depend on it.
    """
    sampler = Sampler(scene)
    samples = sampler.samples(SAMPLES)
    up = find_up(samples) if up is None else up
    rotation, free_distance = frame_with_up(up), sampler.free_distance(up)

    proposer, subject = _choose_proposer(sampler, samples, rotation, lens), None
    if fov:
        proposer.tan_half_fov = _tan_half_fov(with_fov(lens, fov))
    if isinstance(proposer, Orbit):
        wanted = proposer.tan_half_fov.max()
        proposer.stay_within(free_distance)
        if fov and (widest := proposer.tan_half_fov.max()) > wanted:
            warnings.warn(
                f"The backdrop leaves no room to step back, so the field of view is "
                f"{2 * np.degrees(np.arctan(widest)):.0f} degrees, not {fov:g}.",
                SplatWarning,
                stacklevel=4,
            )
        subject = sampler.in_world(proposer.outline @ rotation)
    views = _best_first(proposer, free_distance, sampler.rng)
    if close_ups:
        views = with_close_ups(views, proposer.grid, proposer.tan_half_fov, sampler.rng)

    focal, cameras = lens.cx / proposer.tan_half_fov[0], []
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
    proposer = _choose_proposer(sampler, sampler.samples(SAMPLES), rotation, lens)
    return sampler.in_world(proposer.outline @ rotation) if isinstance(proposer, Orbit) else None


def _choose_proposer(
    sampler: Sampler, samples: Samples, rotation: Array, lens: Camera
) -> Orbit | Interior:
    """Decides whether to view the whole scene, one object in it, or its interior."""
    samples, tan_half_fov = samples.rotated(rotation), _tan_half_fov(lens)
    grid = VoxelGrid(sampler, rotation, samples)
    whole = Orbit(samples, grid, tan_half_fov)
    inside = Interior(samples, grid, tan_half_fov, rotation @ sampler.world_origin)
    visible = whole.visible_share(sampler.rng)
    # A closed shape that hides much of itself is a room, or else just a hollow or solid object.
    if visible > _MIN_VISIBLE_SHARE or (
        visible and not (whole.is_wider_than_tall and inside.is_indoors(sampler.rng))
    ):
        return whole
    if (subject := compact_subject(samples)) is not None:
        part = Orbit(subject, VoxelGrid(sampler, rotation, subject), tan_half_fov)
        if part.visible_share(sampler.rng) > _MIN_VISIBLE_SHARE:
            return part
    return inside


def _tan_half_fov(lens: Camera) -> Array:
    return np.array([lens.cx, lens.cy]) / lens.fx


def _best_first(
    proposer: Orbit | Interior, free_distance: float, rng: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """Yields (eye, forward) without end, by farthest-point sampling weighted by the scores."""
    while True:
        eyes, forwards, scores = proposer.propose(rng)
        scores = scores + 1e-9  # if all scores are zero, the views still vary
        scores[lengths(eyes) > free_distance] *= 1e-3  # behind the backdrop
        features = np.hstack([eyes / (2 * eyes.std(axis=0).max() + 1e-9), forwards])
        novelty = np.ones(len(features))
        for _ in range(_PICKS_PER_ROUND):
            best = (scores * novelty).argmax()
            yield eyes[best], forwards[best]
            novelty = np.minimum(novelty, lengths(features - features[best]))
