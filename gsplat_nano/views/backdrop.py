"""Tells a scene's subject from its backdrop: a sky dome, a far wall, a capture's environment.

A backdrop lies beyond a nearly empty gap, is much wider than what is inside the gap, and has less
detail or is a shell. It may have any number of splats, so neither the median of the scene nor its
radius can be trusted until the backdrop is known.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..scene import Scene
from ..support.arrays import Array, lengths
from .splats import covered_areas, cross_sections, draw_rows

_MOST_SPLATS = 150_000  # of a larger scene only every few are looked at
_DRAWS = 4096
_MOST_LAYERS = 4
_GAP = 1.5  # a gap's outer distance over its inner one
_IN_GAP = 0.05  # the most splats that a gap holds, as a share of those inside it
_EDGE = 15  # the area just beyond a gap over the area in it
_LEAST_SUBJECT = 0.005  # of all splats
_LEAST_AREA = 0.1  # of the scene's; less than that is a few strays
_SHELL = 1.3  # a shell's far distance over its near one
_VEIL = 0.05  # the share of all directions that splats must cover to be in a camera's way
_SAFETY = 0.9


class Backdrop(NamedTuple):
    """Everything outside a ball, in the scene's local coordinates."""

    centre: Array
    distance: float  # infinite if the scene has no backdrop

    def holds(self, points: Array) -> Array:
        if np.isinf(self.distance):
            return np.zeros(len(points), bool)
        return _distances(points, self.centre) > self.distance


class _Splats(NamedTuple):
    positions: Array
    sizes: Array


def find_backdrop(scene: Scene) -> Backdrop:
    positions, sizes, opacities, areas = _every_few(scene)

    def drawn(weights: Array) -> _Splats:
        rows = draw_rows(weights * is_subject, _DRAWS, np.random.RandomState(0))
        return _Splats(positions[rows], sizes[rows])

    backdrop, is_subject = Backdrop(np.zeros(3), np.inf), np.ones(len(positions), bool)
    for _ in range(_MOST_LAYERS):  # from the outside in, since a dome may stand in an environment
        if not areas[is_subject].any():
            break
        by_count = drawn(opacities)
        # A backdrop shows by its area, or if its splats are mere specks, by their number.
        layer = _outer_layer(by_count, drawn(areas)) or _outer_layer(by_count, by_count)
        if layer is None:
            break
        backdrop, is_subject = layer, is_subject & ~layer.holds(positions)
    return backdrop


def free_distance(scene: Scene, backdrop: Backdrop, middle: Array, up: Array) -> float:
    """How far from `middle` a camera may go before it looks through the backdrop."""
    if np.isinf(backdrop.distance):
        return np.inf
    positions, sizes, _, areas = _every_few(scene)
    # Cameras look down at a subject, so far ground is never in their way.
    rows = backdrop.holds(positions) & ((positions - middle) @ up > sizes)
    distances = _distances(positions[rows], middle)
    covers = areas[rows] / (4 * np.pi * distances**2)
    inner_sides = np.maximum(distances - 2 * sizes[rows], distances / _GAP)
    order = np.argsort(inner_sides)
    veil = np.append(inner_sides[order], np.inf)[covers[order].cumsum().searchsorted(_VEIL)]
    return _SAFETY * float(veil)


def _every_few(scene: Scene) -> tuple[Array, Array, Array, Array]:
    """Their positions, sizes, opacities, and the areas that they stand for."""
    every = slice(None, None, len(scene) // _MOST_SPLATS + 1)
    sections = cross_sections(scene.scales[every].astype(np.float64))
    opacities = np.minimum(scene.opacities[every], 1)
    areas = covered_areas(sections, opacities) * every.step
    return scene.local_means[every].astype(np.float64), np.sqrt(sections), opacities, areas


def _outer_layer(by_count: _Splats, by_area: _Splats) -> Backdrop | None:
    """From splats drawn by opacity, which show the detail, and by area, which show the sky."""
    # Where a backdrop outnumbers the subject, the finest splats still mark the subject's place.
    finest_first = by_count.positions[np.argsort(by_count.sizes, kind="stable")]
    best_score, best = _LEAST_AREA, None
    for count in (_DRAWS, _DRAWS // 8, _DRAWS // 64):
        centre = np.median(finest_first[:count], axis=0)
        score, distance = _best_gap(centre, by_count, by_area)
        if score > best_score:
            layer = Backdrop(centre, _SAFETY * distance)
            if _is_backdrop(layer, by_count, by_area):
                best_score, best = score, layer
    return best


def _best_gap(centre: Array, by_count: _Splats, by_area: _Splats) -> tuple[float, float]:
    """The gap with most area beyond it and least in it: that difference, and where it ends."""
    counted, ends = (np.sort(_distances(each.positions, centre)) for each in (by_count, by_area))
    inside = counted.searchsorted(ends / _GAP)
    in_gap = counted.searchsorted(ends) - inside
    is_gap = (inside >= _LEAST_SUBJECT * _DRAWS) & (in_gap <= _IN_GAP * inside)
    gap_start, gap_end, next_end = (ends.searchsorted(ends * k) for k in (1 / _GAP, 1, _GAP))
    # Ground that runs on has few splats too, but its area grows gradually.
    is_edge = next_end - gap_end > _EDGE * (gap_end - gap_start + 1)
    scores = is_gap * is_edge * ((_DRAWS - gap_end) - (gap_end - gap_start)) / _DRAWS
    return float(scores.max()), float(ends[scores.argmax()])


def _is_backdrop(layer: Backdrop, by_count: _Splats, by_area: _Splats) -> bool:
    """Rather than a second object beside the first, or the room around a lamp."""
    is_outside = layer.holds(by_count.positions)
    outside = by_area.positions[layer.holds(by_area.positions)]
    if _spread(outside) <= 2 * _spread(by_count.positions[~is_outside]):
        return False
    near, far = np.percentile(_distances(outside, layer.centre), [10, 90])
    inner, outer = by_count.sizes[~is_outside], by_count.sizes[is_outside]
    # Detail is the number of splats over the area of a typical one.
    return bool(
        far < _SHELL * near
        or len(outer) < len(inner)
        or len(outer) * np.median(inner) ** 2 < len(inner) * np.median(outer) ** 2
    )


def _spread(points: Array) -> float:
    return float(np.median(lengths(points - np.median(points, axis=0))))


def _distances(points: Array, centre: Array) -> Array:
    # By column, since numpy is slow along rows of three.
    x, y, z = (np.subtract(a, b, dtype=np.float64) for a, b in zip(points.T, centre))
    return np.sqrt(x * x + y * y + z * z)
