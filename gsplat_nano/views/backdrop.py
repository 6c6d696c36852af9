"""Separates a scene's subject from its backdrop: a sky dome, a far wall, a capture's environment.

A backdrop lies beyond a nearly empty gap, is much wider than what is inside the gap, and has less
detail or is a shell. It may have any number of splats, so neither the median of the scene nor its
radius can be trusted until the backdrop is known.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..scene import Scene
from ..support.arrays import Array, lengths
from ..support.paging import every_nth
from .splats import covered_areas, cross_sections, stratified_sample

# A larger scene is subsampled to this many splats, which bounds the time.
_MOST_SPLATS = 150_000
# Enough that the smallest subject (_MIN_SUBJECT_SHARE) still gets about 20 samples.
_SAMPLES = 4096
# Backdrops can be nested, such as a dome inside an environment. This bounds the search.
_MOST_LAYERS = 4
# A gap is a spherical shell whose outer radius is this many times its inner radius.
_GAP_RATIO = 1.5
# A gap may hold a few floaters: at most this share of the number of splats that it encloses.
_MAX_SHARE_IN_GAP = 0.05
# A backdrop starts abruptly: the splats just beyond the gap have this many times the area of those
# in it.
_MIN_AREA_JUMP = 15
# The subject has at least this share of all splats, so that a small clump is not taken for it.
_MIN_SUBJECT_SHARE = 0.005
# A backdrop has at least this share of the scene's area. Less is only a few outliers.
_MIN_AREA_SHARE = 0.1
# Splats form a shell, such as a dome, if their far distance over their near distance is below this.
_MAX_SHELL_RATIO = 1.3
# Splats block a camera once they cover this share of all directions.
_BLOCKING_COVERAGE = 0.05
# Distances are estimated from samples, so the limits are set a little inside them.
_SAFETY_FACTOR = 0.9
# The tangent of half the widest field of view near a backdrop, which is 70 degrees. In a wider
# view, the backdrop's splats beside the camera are stretched over the subject.
WIDEST_NEAR_BACKDROP = float(np.tan(np.radians(70 / 2)))


class Backdrop(NamedTuple):
    """Everything outside a ball, in the scene's local coordinates."""

    centre: Array
    distance: float  # infinite if the scene has no backdrop

    def contains(self, points: Array) -> Array:
        if np.isinf(self.distance):
            return np.zeros(len(points), bool)
        return _distances(points, self.centre) > self.distance

    def is_near(self, point: Array) -> bool:
        """Whether the point is nearer to the backdrop than to its centre."""
        return bool(lengths(point - self.centre) > self.distance / 2)


class _Splats(NamedTuple):
    positions: Array
    sizes: Array


def find_backdrop(scene: Scene) -> Backdrop:
    positions, sizes, opacities, areas = _subsample(scene)

    def sampled(weights: Array) -> _Splats:
        rows = stratified_sample(weights * is_subject, _SAMPLES, np.random.RandomState(0))
        return _Splats(positions[rows], sizes[rows])

    backdrop, is_subject = Backdrop(np.zeros(3), np.inf), np.ones(len(positions), bool)
    for _ in range(_MOST_LAYERS):  # from the outside in, since a dome may stand in an environment
        if not areas[is_subject].any():
            break
        by_count = sampled(opacities)
        # A backdrop shows by its area, or if its splats are tiny, by their number.
        layer = _outer_layer(by_count, sampled(areas)) or _outer_layer(by_count, by_count)
        if layer is None:
            break
        backdrop, is_subject = layer, is_subject & ~layer.contains(positions)
    return backdrop


def free_distance(scene: Scene, backdrop: Backdrop, middle: Array, up: Array) -> float:
    """How far from `middle` a camera may go before the backdrop blocks its view."""
    if np.isinf(backdrop.distance):
        return np.inf
    positions, sizes, _, areas = _subsample(scene)
    # Cameras look down at a subject, so far ground is never in their way.
    rows = backdrop.contains(positions) & ((positions - middle) @ up > sizes)
    distances = _distances(positions[rows], middle)
    coverages = areas[rows] / (4 * np.pi * distances**2)
    inner_sides = np.maximum(distances - 2 * sizes[rows], distances / _GAP_RATIO)
    order = np.argsort(inner_sides)
    blocked_at = np.append(inner_sides[order], np.inf)[
        coverages[order].cumsum().searchsorted(_BLOCKING_COVERAGE)
    ]
    return _SAFETY_FACTOR * float(blocked_at)


def _subsample(scene: Scene) -> tuple[Array, Array, Array, Array]:
    """The positions, sizes and opacities of every n-th splat, and the area that each represents."""
    step = len(scene) // _MOST_SPLATS + 1
    sections = cross_sections(every_nth(scene.scales, step).astype(np.float64))
    opacities = np.minimum(every_nth(scene.opacities, step), 1)
    areas = covered_areas(sections, opacities) * step
    positions = every_nth(scene.local_means, step).astype(np.float64)
    return positions, np.sqrt(sections), opacities, areas


def _outer_layer(by_count: _Splats, by_area: _Splats) -> Backdrop | None:
    """The outermost backdrop, if there is one.

    `by_count` is sampled by opacity, and shows where the detail is. `by_area` is sampled by covered
    area, and shows where the sky is.
    """
    # Where a backdrop outnumbers the subject, the finest splats still mark the subject's place.
    finest_first = by_count.positions[np.argsort(by_count.sizes, kind="stable")]
    best_score, best = _MIN_AREA_SHARE, None
    for count in (_SAMPLES, _SAMPLES // 8, _SAMPLES // 64):
        centre = np.median(finest_first[:count], axis=0)
        score, distance = _best_gap(centre, by_count, by_area)
        if score > best_score:
            layer = Backdrop(centre, _SAFETY_FACTOR * distance)
            if _is_backdrop(layer, by_count, by_area):
                best_score, best = score, layer
    return best


def _best_gap(centre: Array, by_count: _Splats, by_area: _Splats) -> tuple[float, float]:
    """The best gap's score (the area beyond it, less the area in it) and its outer radius."""
    counted, ends = (np.sort(_distances(each.positions, centre)) for each in (by_count, by_area))
    inside = counted.searchsorted(ends / _GAP_RATIO)
    in_gap = counted.searchsorted(ends) - inside
    is_gap = (inside >= _MIN_SUBJECT_SHARE * _SAMPLES) & (in_gap <= _MAX_SHARE_IN_GAP * inside)
    gap_start, gap_end, next_end = (
        ends.searchsorted(ends * k) for k in (1 / _GAP_RATIO, 1, _GAP_RATIO)
    )
    # Ground that continues into the distance also has few splats, but its area grows gradually.
    is_edge = next_end - gap_end > _MIN_AREA_JUMP * (gap_end - gap_start + 1)
    scores = is_gap * is_edge * ((_SAMPLES - gap_end) - (gap_end - gap_start)) / _SAMPLES
    return float(scores.max()), float(ends[scores.argmax()])


def _is_backdrop(layer: Backdrop, by_count: _Splats, by_area: _Splats) -> bool:
    """Whether the layer is a backdrop, and not a second object or the room around a lamp."""
    is_outside = layer.contains(by_count.positions)
    outside = by_area.positions[layer.contains(by_area.positions)]
    if _median_deviation(outside) <= 2 * _median_deviation(by_count.positions[~is_outside]):
        return False
    near, far = np.percentile(_distances(outside, layer.centre), [10, 90])
    inner, outer = by_count.sizes[~is_outside], by_count.sizes[is_outside]
    # Detail is the number of splats over the area of a typical one.
    return bool(
        far < _MAX_SHELL_RATIO * near
        or len(outer) < len(inner)
        or len(outer) * np.median(inner) ** 2 < len(inner) * np.median(outer) ** 2
    )


def _median_deviation(points: Array) -> float:
    """The median distance of the points from their median."""
    return float(np.median(lengths(points - np.median(points, axis=0))))


def _distances(points: Array, centre: Array) -> Array:
    # By column, since numpy is slow along rows of three.
    x, y, z = (np.subtract(a, b, dtype=np.float64) for a, b in zip(points.T, centre))
    return np.sqrt(x * x + y * y + z * z)
