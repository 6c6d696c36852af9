"""Estimates which way is up from the splats alone.

First it finds the vertical axis: floors are perpendicular to it, and walls and poles are parallel
to it. Then it chooses the top end: objects stand on the ground, light comes from above, and the
side that the cameras saw has smaller splats. Where the shape gives little evidence, as a scanned
head does, a prior for the axes that files usually have decides.
"""

from __future__ import annotations

import numpy as np

from ..support.arrays import Array, row_slices
from .geometry import UP, cap_directions, frame_with_up
from .samples import Samples

# The coarse search tests every direction on every sample, so it uses fewer samples.
_SEARCH_SAMPLES = 6000
_SEARCH_DIRECTIONS = 700  # over a hemisphere: about 5 degrees apart
# Keeps the (axes, samples) arrays small.
_AXES_AT_ONCE = 32
# Walls score well too, so several local maxima are refined and compared.
_PEAKS = 5

# The usual up axes of files (-y, +z, +y), and the score added to a direction that lies on each.
_USUAL_AXES = np.array([[0.0, -1, 0], [0, 0, 1], [0, 1, 0]])
_AXIS_PRIORS = np.array([1.25, 0.75, 1.2])
# Directions within 3 degrees count as one: that is about the precision of the search.
_SAME_AXIS = np.cos(np.radians(3))
# The radius of non-maximum suppression. Directions this close to -y also get a small prior, because
# COLMAP's -y is only as upright as the first photograph.
_SIMILAR_AXIS = np.cos(np.radians(40))

# A slight tilt is searched for within these many degrees, in these many directions.
_TILT_SEARCHES = (12, 100), (2, 40)
# It must improve the score by this much. Level captures gain up to 0.15 from noise.
_MIN_TILT_GAIN = 0.25
# A subject that is this many times as tall as it is wide may only be leaning.
_SLIM = 3

# The bins of the height histogram, across four radii. A floor fills one bin.
_HEIGHT_BINS = 100
# The resolution of the height maps seen from above and below. Each column needs several samples.
_COLUMNS_PER_RADIUS = 12
# Samples are thinned to this many in a cell, so that one dense object does not decide alone.
_MOST_IN_A_CELL = 40


def find_up(samples: Samples) -> Array:
    samples = _thinned(samples)
    axes = _likely_axes(samples.first(_SEARCH_SAMPLES))
    is_new = np.abs(axes @ _USUAL_AXES.T).max(axis=1) < _SAME_AXIS
    axes = np.vstack([_USUAL_AXES[:2], axes[is_new]])
    # A thin object has a peaked height histogram along its thin axis. Cancel most of that effect,
    # or a guitar would always lie on its back.
    low, high = np.percentile(samples.positions @ axes.T, [3, 97], axis=0)
    verticality = _verticality(samples, axes) + 1.5 * np.log((high - low).clip(0.05, 4))
    top = np.array([_top_evidence(samples, axis) for axis in axes])

    directions = np.vstack([axes, -axes])
    nearness = directions @ _USUAL_AXES.T
    prior = (nearness > _SAME_AXIS) @ _AXIS_PRIORS + 0.25 * (nearness[:, 0] > _SIMILAR_AXIS)
    scores = np.concatenate([verticality + top, verticality - top]) + prior
    up = directions[scores.argmax()]
    return _levelled(samples, up) if np.abs(up).max() == 1 else up


def _levelled(samples: Samples, axis: Array) -> Array:
    """The prior also draws a slightly tilted capture to a usual axis. This finds that tilt."""
    *widths, height = np.ptp(
        np.percentile(samples.positions @ frame_with_up(axis).T, [3, 97], 0), 0
    )
    if height > _SLIM * max(widths):
        return axis
    tilted = axis
    for angle, count in _TILT_SEARCHES:
        nearby = cap_directions(tilted, np.radians(angle), count)
        tilted = nearby[_verticality(samples, nearby).argmax()]
    before, after = _verticality(samples, np.array([axis, tilted]))
    return tilted if after - before > _MIN_TILT_GAIN else axis


def _thinned(samples: Samples) -> Samples:
    """Subsamples dense clumps, which would otherwise outweigh the floor and the walls."""
    cells = np.floor(samples.positions.clip(-8, 8) * 2 * _COLUMNS_PER_RADIUS) @ (1e6, 1000, 1)
    _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
    chance = np.arange(len(cell)) * 0.618034 % 1  # a low-discrepancy sequence
    return samples.take(chance * counts[cell] < _MOST_IN_A_CELL)


def _likely_axes(samples: Samples) -> Array:
    """The best local maxima of `_verticality`, each refined by a finer search."""
    directions = cap_directions(UP, np.pi / 2, _SEARCH_DIRECTIONS)
    scores = _verticality(samples, directions)
    axes = []
    for _ in range(_PEAKS):
        axis = directions[scores.argmax()]
        scores[np.abs(directions @ axis) > _SIMILAR_AXIS] = -np.inf
        nearby = cap_directions(axis, np.radians(6), 60)
        axes.append(nearby[_verticality(samples, nearby).argmax()])
    return np.array(axes)


def _verticality(samples: Samples, axes: Array) -> Array:
    """Scores each axis as the vertical. The terms are logarithms, so that no one cue dominates."""
    thin, middle, long = samples.scales.T
    sizes = samples.sizes
    flatness = (1 - thin / middle) * np.minimum(sizes / np.median(sizes), 3)
    elongation = 1 - middle / long
    normals, long_axes, positions = (
        np.ascontiguousarray(vectors.T)
        for vectors in (samples.axes[:, 0], samples.axes[:, 2], samples.positions)
    )

    def scores(axes: Array) -> Array:
        facing, pointing = np.abs(axes @ normals), np.abs(axes @ long_axes)
        # Shares of the sphere: within 10 degrees of the axis, and within 4 degrees of its equator.
        cone, band = 0.015, 0.07
        floors = _log_ratio_to_chance(facing > 1 - cone, flatness, cone)
        walls = _log_ratio_to_chance(facing < band, flatness, band)
        poles = _log_ratio_to_chance(pointing > 1 - cone, elongation, cone)

        bins = ((axes @ positions + 2) * (_HEIGHT_BINS / 4)).clip(0, _HEIGHT_BINS).astype(np.intp)
        counts = np.array([np.bincount(row, minlength=_HEIGHT_BINS + 1) for row in bins])
        shares = counts / len(sizes)
        layering = np.log((shares[:, 1:-1] ** 2).sum(axis=1) + 1e-6)
        return floors + walls + poles + 2 * layering

    parts = row_slices(len(axes), _AXES_AT_ONCE)
    return np.concatenate([scores(axes[part].astype(np.float32)) for part in parts])


def _log_ratio_to_chance(is_hit: Array, weights: Array, chance: float) -> Array:
    # The constant keeps round splats, whose axes mean nothing, from affecting the score.
    total = weights.sum() + 0.01 * len(weights)
    return np.log1p(is_hit.astype(np.float32) @ weights / (total * chance))


def _top_evidence(samples: Samples, axis: Array) -> float:
    """Positive if `axis` points up, negative if down."""
    positions = samples.positions @ frame_with_up(axis).T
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
