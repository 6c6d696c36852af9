"""Proposes views around an object, each with all of the object in the frame."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, lengths, unit
from .backdrop import WIDEST_NEAR_BACKDROP
from .geometry import Candidates, camera_axes, directions, pixel_rays
from .outline import outline, splat_tips
from .samples import Samples
from .voxel_grid import VoxelGrid

# Candidates in one round: 36 azimuths at each of 4 elevations.
_VIEWS = 144
# Samples used to find the densest region. Their pairwise distances are computed, so they are few.
_SUBJECT_POINTS = 2000
# Points of the subject whose visibility is tested from each eye.
_SIGHT_LINES = 200
# In degrees. Objects are usually captured from a little above, and look best from there.
_ELEVATIONS, _BEST_ELEVATION = (5, 45), 20
# Leaves a border between the object and the edge of the picture.
_MARGIN = 1.1
# Inside a small dome the field of view is widened in these steps.
_WIDENING = 1.15

# The least ratio of the median splat size to the size of the splats that rays hit. An object shows
# its fine splats to the outside. A room seen from outside is hidden behind coarse ones.
_MIN_FINENESS = 0.45
# A scene is an outdoor site, not an object, if its height over its width is below this and its
# splats would be smaller than a pixel in an overview at this resolution.
_MAX_SITE_HEIGHT, _PIXELS_PER_RADIAN = 0.25, 1000
# If a ball of this many scene radii holds a quarter of all splats, it is the subject of the
# capture.
_MAX_COMPACT_RADIUS = 0.25


class Orbit:
    def __init__(self, subject: Samples, grid: VoxelGrid, tan_half_fov: Array) -> None:
        self._subject, self.grid, self.tan_half_fov = subject, grid, tan_half_fov
        standing, ground = _split_from_ground(subject)
        points, self._targets = splat_tips(standing), standing.positions[:_SIGHT_LINES]
        if ground is not None:
            points = np.vstack([points, standing.positions[::4] * (1, 1, 0) + (0, 0, ground)])
        self.outline = outline(points)  # every view contains these points, unless it must crop
        self._farthest = np.inf

    def stay_within(self, distance: float) -> None:
        """Keeps the views this close to the middle: widens the lens a little, and then crops."""
        if np.isinf(distance):
            return
        while (room := WIDEST_NEAR_BACKDROP / self.tan_half_fov.max()) > 1 + 1e-9:
            eyes = self._poses(np.random.RandomState(0), _VIEWS // 4)[0]
            if lengths(eyes).max() <= distance:
                return
            self.tan_half_fov = self.tan_half_fov * min(_WIDENING, room)
        self._farthest = 0.999 * distance  # not past it by rounding

    def visible_share(self, rng: np.random.RandomState) -> float:
        """The share of the subject that a good view sees. Zero if it is not an object to orbit."""
        eyes, _ = self._poses(rng, _VIEWS // 4)
        visible, fineness, distance = self._sight_lines(eyes)
        size = np.median(self._subject.sizes)
        fine = self._subject.positions[self._subject.sizes <= size]
        is_site = (
            _height(fine) < _MAX_SITE_HEIGHT * _width(fine) and distance > _PIXELS_PER_RADIAN * size
        )
        if is_site or np.percentile(fineness, 80) * size < _MIN_FINENESS:
            return 0
        return max(float(np.percentile(visible, 80)), 1 / _SIGHT_LINES)

    @property
    def is_wider_than_tall(self) -> bool:
        """Whether the subject has the proportions of a room."""
        return _height(self._subject.positions) < 0.75 * _width(self._subject.positions)

    def propose(self, rng: np.random.RandomState) -> Candidates:
        eyes, forwards = self._poses(rng, _VIEWS)
        visible, _, _ = self._sight_lines(eyes)
        hits = self.grid.cast_rays(eyes[:, None], pixel_rays(forwards, self.tan_half_fov, 16))
        off_best = (np.degrees(np.arcsin(-forwards[:, 2])) - _BEST_ELEVATION) / 30
        scores = np.sqrt(visible) * hits.detail.mean(axis=1) / (1 + off_best**2)
        return Candidates(eyes, forwards, scores * (visible >= visible.max() / 4))

    def _poses(self, rng: np.random.RandomState, count: int) -> tuple[Array, Array]:
        azimuths = (np.arange(count) + rng.random_sample()) * 360 / count
        elevations = np.resize(np.linspace(*_ELEVATIONS, 4), count)
        forwards = -directions(azimuths, elevations)
        eyes = self._framing(camera_axes(forwards))
        return eyes * np.minimum(1, self._farthest / (lengths(eyes) + 1e-300))[:, None], forwards

    def _framing(self, axes: Array) -> Array:
        """For each view's axes, the nearest eye that sees all of the outline."""
        slopes = self.tan_half_fov / _MARGIN
        local = axes @ self.outline.T
        widening = local[:, 2:] * slopes[:, None]
        low, high = (local[:, :2] + widening).min(axis=2), (local[:, :2] - widening).max(axis=2)
        eyes = np.column_stack([(high + low) / 2, -((high - low) / (2 * slopes)).max(axis=1)])
        return (eyes[:, None] @ axes)[:, 0]

    def _sight_lines(self, eyes: Array) -> tuple[Array, Array, float]:
        """Casts rays from each eye to the subject.

        Returns each eye's visible share of the subject, each eye's fineness (the mean of 1 / size
        over the splats that are hit), and the mean distance.
        """
        offsets = self._targets - eyes[:, None]
        distances = lengths(offsets) + 1e-9
        hits = self.grid.cast_rays(eyes[:, None], unit(offsets))
        visible = (hits.median_depth > distances - 3 * self.grid.voxel_size).mean(axis=1)
        fineness = (hits.detail / distances).sum(axis=1) / (hits.alpha.sum(axis=1) + 1e-9)
        return visible, fineness, float(distances.mean())


def compact_subject(samples: Samples) -> Samples | None:
    """The object at the centre of a capture that includes its surroundings, if there is one."""
    positions = samples.first(_SUBJECT_POINTS).positions
    radii = np.quantile(lengths(positions[:200, None] - positions), 0.25, axis=1)
    if radii.min() > _MAX_COMPACT_RADIUS:
        return None
    distances = lengths(samples.positions - positions[radii.argmin()])
    # Grow the ball until a step adds few splats.
    for radius in radii.min() * 1.3 ** np.arange(5):
        if np.mean((distances > radius) & (distances <= 1.3 * radius)) < 0.03:
            break
    return samples.take(distances <= radius)


def _height(positions: Array) -> float:
    return np.ptp(np.percentile(positions[:, 2], [5, 95]))


def _width(positions: Array) -> float:
    horizontal = positions[:, :2]
    return 2 * np.percentile(lengths(horizontal - np.median(horizontal, axis=0)), 90)


def _split_from_ground(subject: Samples) -> tuple[Samples, float | None]:
    """The splats above the ground, and the ground's height if there is any ground.

    The ground does not need to fit in the picture.
    """
    positions = subject.positions
    low, high = np.percentile(positions[:, 2], [5, 99])
    is_ground = positions[:, 2] <= low + 0.15 * (high - low)
    if 0.4 < is_ground.mean() < 0.95 and _width(positions[is_ground]) > _width(
        positions[~is_ground]
    ):
        return subject.take(~is_ground), low
    return subject, None
