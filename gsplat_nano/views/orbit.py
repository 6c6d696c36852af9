"""Views around an object, each with the whole of it in the frame."""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, lengths, unit
from .geometry import Views, camera_axes, directions, pixel_rays
from .outline import outline, splat_tips
from .samples import Samples
from .volume import Volume

_VIEWS = 144
_SUBJECT_POINTS = 2000
_SIGHT_LINES = 200
_RISES, _BEST_RISE = (5, 45), 20  # degrees above the horizon
_MARGIN = 1.1
_WIDENING, _MOST_WIDENINGS = 1.15, 10  # of the lens, which ends near 130 degrees

# Seen from outside, an object is not hidden behind coarser splats, as a capture's interior is.
_MIN_FINENESS = 0.45
# A scene this flat is a site, if its splats would also be smaller than pixels in an overview.
_FLAT, _PIXELS_PER_RADIAN = 0.25, 1000
# A quarter of all splats within this many radii of one spot are what the capture was about.
_COMPACT = 0.25


class Orbit:
    def __init__(self, subject: Samples, volume: Volume, tangents: Array) -> None:
        self._subject, self.volume, self.tangents = subject, volume, tangents
        standing, ground = _off_the_ground(subject)
        points, self._targets = splat_tips(standing), standing.positions[:_SIGHT_LINES]
        if ground is not None:
            points = np.vstack([points, standing.positions[::4] * (1, 1, 0) + (0, 0, ground)])
        self.outline = outline(points)  # what every view holds

    def stay_within(self, distance: float) -> None:
        """Widens the lens until the views need be no farther than this from the middle."""
        if np.isinf(distance):
            return
        for _ in range(_MOST_WIDENINGS):
            eyes = self._poses(np.random.RandomState(0), _VIEWS // 4)[0]
            if lengths(eyes).max() <= distance:
                break
            self.tangents = self.tangents * _WIDENING

    def share_shown(self, rng: np.random.RandomState) -> float:
        """How much of the subject the better views show at once. Zero if they show it badly."""
        eyes, _ = self._poses(rng, _VIEWS // 4)
        shown, fineness, distance = self._sight_lines(eyes)
        size = np.median(self._subject.sizes)
        fine = self._subject.positions[self._subject.sizes <= size]
        is_site = _height(fine) < _FLAT * _width(fine) and distance > _PIXELS_PER_RADIAN * size
        if is_site or np.percentile(fineness, 80) * size < _MIN_FINENESS:
            return 0
        return max(float(np.percentile(shown, 80)), 1 / _SIGHT_LINES)

    @property
    def is_squat(self) -> bool:
        """Wider than tall, as rooms are."""
        return _height(self._subject.positions) < 0.75 * _width(self._subject.positions)

    def propose(self, rng: np.random.RandomState) -> Views:
        eyes, forwards = self._poses(rng, _VIEWS)
        shown, _, _ = self._sight_lines(eyes)
        sight = self.volume.look(eyes[:, None], pixel_rays(forwards, self.tangents, 16))
        off_best = (np.degrees(np.arcsin(-forwards[:, 2])) - _BEST_RISE) / 30
        scores = np.sqrt(shown) * sight.detail.mean(axis=1) / (1 + off_best**2)
        return Views(eyes, forwards, scores * (shown >= shown.max() / 4))

    def _poses(self, rng: np.random.RandomState, count: int) -> tuple[Array, Array]:
        turns = (np.arange(count) + rng.random_sample()) * 360 / count
        rises = np.resize(np.linspace(*_RISES, 4), count)
        forwards = -directions(turns, rises)
        return self._framing(camera_axes(forwards)), forwards

    def _framing(self, axes: Array) -> Array:
        """For each view's axes, the nearest eye that sees all of the outline."""
        slopes = self.tangents / _MARGIN
        local = axes @ self.outline.T
        widening = local[:, 2:] * slopes[:, None]
        low, high = (local[:, :2] + widening).min(axis=2), (local[:, :2] - widening).max(axis=2)
        eyes = np.column_stack([(high + low) / 2, -((high - low) / (2 * slopes)).max(axis=1)])
        return (eyes[:, None] @ axes)[:, 0]

    def _sight_lines(self, eyes: Array) -> tuple[Array, Array, float]:
        """By eye, the share in sight and one over the size of the splats met; and the distance."""
        offsets = self._targets - eyes[:, None]
        distances = lengths(offsets) + 1e-9
        sight = self.volume.look(eyes[:, None], unit(offsets))
        shown = (sight.clear > distances - 3 * self.volume.cell).mean(axis=1)
        fineness = (sight.detail / distances).sum(axis=1) / (sight.cover.sum(axis=1) + 1e-9)
        return shown, fineness, float(distances.mean())


def compact_subject(samples: Samples) -> Samples | None:
    """The object at the heart of a capture that includes its surroundings, if there is one."""
    positions = samples.first(_SUBJECT_POINTS).positions
    radii = np.quantile(lengths(positions[:200, None] - positions), 0.25, axis=1)
    if radii.min() > _COMPACT:
        return None
    distances = lengths(samples.positions - positions[radii.argmin()])
    # Grow the ball until a step adds little.
    for radius in radii.min() * 1.3 ** np.arange(5):
        if np.mean((distances > radius) & (distances <= 1.3 * radius)) < 0.03:
            break
    return samples.take(distances <= radius)


def _height(positions: Array) -> float:
    return np.ptp(np.percentile(positions[:, 2], [5, 95]))


def _width(positions: Array) -> float:
    plan = positions[:, :2]
    return 2 * np.percentile(lengths(plan - np.median(plan, axis=0)), 90)


def _off_the_ground(subject: Samples) -> tuple[Samples, float | None]:
    """What stands on the ground, and the ground's height. Ground may run out of the picture."""
    positions = subject.positions
    low, high = np.percentile(positions[:, 2], [5, 99])
    is_ground = positions[:, 2] <= low + 0.15 * (high - low)
    if 0.4 < is_ground.mean() < 0.95 and _width(positions[is_ground]) > _width(
        positions[~is_ground]
    ):
        return subject.take(~is_ground), low
    return subject, None
