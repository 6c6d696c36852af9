"""Finds which way is up from the splats alone.

Floors, walls and stems mark the vertical line. Which end is the top shows in things standing on
the ground, in light from above, and in finer splats on the side that the camera saw. Where a
shape says little, as a scanned head does, the axes that files usually have decide.
"""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, row_slices
from .geometry import UP, cap_directions, frame_with_up
from .samples import Samples

_SEARCH_SAMPLES = 6000
_SEARCH_DIRECTIONS = 700  # over a hemisphere: about 5 degrees apart
_LINES_AT_ONCE = 32
_PEAKS = 5

# Each usual up axis, and the head start of a direction that lies on it.
_USUAL_AXES = np.array([[0.0, -1, 0], [0, 0, 1], [0, 1, 0]])
_HEAD_STARTS = np.array([1.25, 0.75, 1.2])
_SAME_AXIS = np.cos(np.radians(3))
_ROUGHLY = np.cos(np.radians(40))  # COLMAP's -y is only as upright as the first photograph

_LAYERS = 100  # across four radii
_COLUMNS_PER_RADIUS = 12
_MOST_IN_A_CELL = 40


def find_up(samples: Samples) -> Array:
    samples = _thinned(samples)
    lines = _likely_lines(samples.first(_SEARCH_SAMPLES))
    is_new = np.abs(lines @ _USUAL_AXES.T).max(axis=1) < _SAME_AXIS
    lines = np.vstack([_USUAL_AXES[:2], lines[is_new]])
    # Mostly discount mere thinness, or a guitar would always lie on its back.
    low, high = np.percentile(samples.positions @ lines.T, [3, 97], axis=0)
    verticality = _verticality(samples, lines) + 1.5 * np.log((high - low).clip(0.05, 4))
    top = np.array([_top_evidence(samples, line) for line in lines])

    directions = np.vstack([lines, -lines])
    nearness = directions @ _USUAL_AXES.T
    head_start = (nearness > _SAME_AXIS) @ _HEAD_STARTS + 0.25 * (nearness[:, 0] > _ROUGHLY)
    scores = np.concatenate([verticality + top, verticality - top]) + head_start
    return directions[scores.argmax()]


def _thinned(samples: Samples) -> Samples:
    """Without most of any dense clump, which would drown the floor and the walls around it."""
    cells = np.floor(samples.positions.clip(-8, 8) * 2 * _COLUMNS_PER_RADIUS) @ (1e6, 1000, 1)
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    chance = np.arange(len(cell)) * 0.618034 % 1  # evenly spread, whatever the order
    return samples.take(chance * counts[cell] < _MOST_IN_A_CELL)


def _likely_lines(samples: Samples) -> Array:
    directions = cap_directions(UP, np.pi / 2, _SEARCH_DIRECTIONS)
    scores = _verticality(samples, directions)
    lines = []
    for _ in range(_PEAKS):
        line = directions[scores.argmax()]
        scores[np.abs(directions @ line) > _ROUGHLY] = -np.inf
        nearby = cap_directions(line, np.radians(6), 60)
        lines.append(nearby[_verticality(samples, nearby).argmax()])
    return np.array(lines)


def _verticality(samples: Samples, lines: Array) -> Array:
    """A sum of log ratios to chance, so that no single sign outvotes the rest."""
    thin, middle, long = samples.scales.T
    sizes = samples.sizes
    flatness = (1 - thin / middle) * np.minimum(sizes / np.median(sizes), 3)
    slimness = 1 - middle / long
    normals, spines, positions = (
        np.ascontiguousarray(vectors.T)
        for vectors in (samples.axes[:, 0], samples.axes[:, 2], samples.positions)
    )

    def scores(lines: Array) -> Array:
        facing, pointing = np.abs(lines @ normals), np.abs(lines @ spines)
        cone, band = 0.015, 0.07  # shares of the sphere: 10 degrees about the poles, 4 the equator
        floors = _over_chance(facing > 1 - cone, flatness, cone)
        walls = _over_chance(facing < band, flatness, band)
        stems = _over_chance(pointing > 1 - cone, slimness, cone)

        layers = ((lines @ positions + 2) * (_LAYERS / 4)).clip(0, _LAYERS).astype(np.intp)
        shares = np.array([np.bincount(row, minlength=_LAYERS + 1) for row in layers]) / len(sizes)
        layering = np.log((shares[:, 1:-1] ** 2).sum(axis=1) + 1e-6)
        return floors + walls + stems + 2 * layering

    parts = row_slices(len(lines), _LINES_AT_ONCE)
    return np.concatenate([scores(lines[part].astype(np.float32)) for part in parts])


def _over_chance(is_hit: Array, weights: Array, chance: float) -> Array:
    # The constant keeps round splats, whose axes mean nothing, from having a say.
    total = weights.sum() + 0.01 * len(weights)
    return np.log1p(is_hit.astype(np.float32) @ weights / (total * chance))


def _top_evidence(samples: Samples, line: Array) -> float:
    """Positive if `line` points up, negative if down."""
    positions = samples.positions @ frame_with_up(line).T
    heights = positions[:, 2]
    low, median, high = np.percentile(heights, [3, 50, 97])
    bottom_heavy = (low + high - 2 * median) / (high - low + 1e-3)

    # What would be seen from straight above, and from straight below.
    columns = np.floor(positions[:, :2].clip(-8, 8) * _COLUMNS_PER_RADIUS) @ (1000, 1)
    stacked = np.argsort(columns + heights / (1 + 2 * np.abs(heights).max()))  # then by height
    _, starts, counts = np.unique(columns[stacked], return_index=True, return_counts=True)
    is_filled = counts >= min(8, int(counts.max()))
    tops, bottoms = stacked[(starts + counts - 1)[is_filled]], stacked[starts[is_filled]]
    flat_below = np.log(_roughness(heights[tops]) / _roughness(heights[bottoms]))
    coarse_below = np.log(samples.sizes[bottoms] / samples.sizes[tops]).mean()
    dark_below = (samples.brightness[tops] - samples.brightness[bottoms]).mean()
    return float(bottom_heavy + 0.3 * flat_below + 0.6 * coarse_below + 2 * dark_below)


def _roughness(heights: Array) -> float:
    return 0.01 + np.abs(heights - np.median(heights)).mean()
