"""Rounds a SOG's positions so that overlapping splats keep their order in depth.

Rounding moves a splat too little to see. But it also turns the line between two splats, so that
from a few directions the other one is in front, and that shows as a spot. Where it turns such lines
less, a coordinate is rounded to the farther of its two codes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...geometry.rotations import rotation_matrices
from ...scene import Scene
from ...support.arrays import Array, row_slices
from .sog_codes import MAX_POSITION_CODE, PositionBounds

_NEIGHBOURS = 5
_PAIRS_A_SPLAT = 1.5  # the heaviest; the others hardly matter
_MAX_ERROR = 0.7  # steps, where the nearest code has 0.5
_SHIFT_COST = 0.1  # of a splat's own squared error, beside the area of the spots
_TINY = 1e-100


class _Pairs(NamedTuple):
    first: Array
    second: Array
    directions: Array  # (3, pairs): unit vectors from the second splat to the first
    weights: Array

    def costs(self, shifts: Array) -> Array:
        """Of moving each first splat against its second. A move along their line is free."""
        across = _dot(shifts, shifts) - np.square(_dot(shifts, self.directions))
        return self.weights * np.sqrt(np.abs(across))


def keep_depth_order(scene: Scene, bounds: PositionBounds, codes: Array, order: Array) -> None:
    """Changes some of the (N, 3) nearest `codes`. In `order`, near rows are near in space."""
    for part in row_slices(len(order)):
        rows = order[part]
        codes[rows] = _rounded(scene[rows], bounds, codes[rows].T.astype(np.int32, order="C")).T


def _rounded(splats: Scene, bounds: PositionBounds, codes: Array) -> Array:
    """One pass of coordinate descent. The codes are (3, N)."""
    means = splats.means.T.astype(np.float64, order="C")
    errors = bounds.decode(codes).T - means
    other_codes = np.clip(codes + np.where(errors > 0, -1, 1), 0, MAX_POSITION_CODE)
    other_errors = bounds.decode(other_codes).T - means
    steps = other_errors - errors
    may_move = np.abs(other_errors) < _MAX_ERROR * np.abs(steps)
    if len(splats) <= _NEIGHBOURS or not may_move.any():
        return codes
    pairs = _overlapping(splats, means, np.abs(steps).max(axis=0))
    first, second = pairs.first, pairs.second
    own_gains = _SHIFT_COST * splats.opacities**2 * (errors**2 - other_errors**2)
    for axis, gains in enumerate(own_gains):
        shifts = errors.take(first, axis=1) - errors.take(second, axis=1)
        costs = pairs.costs(shifts)
        for ends, sign in ((first, 1), (second, -1)):
            moved = shifts.copy()
            moved[axis] += sign * steps[axis, ends]
            gains += np.bincount(ends, costs - pairs.costs(moved), len(splats))
        moves = may_move[axis] & (gains > 0)
        # Each gain assumes that the partners stay, so only the better one of a pair may move.
        worse = np.where(gains[first] < gains[second], first, second)
        moves[worse[moves[first] & moves[second]]] = False
        codes[axis, moves], errors[axis, moves] = (
            other_codes[axis, moves],
            other_errors[axis, moves],
        )
    return codes


def _overlapping(splats: Scene, means: Array, steps: Array) -> _Pairs:
    """The neighbours whose change of order would show most, weighted also by its chance."""
    first, second = _neighbours(means.T)

    def ends(values: Array) -> tuple[Array, Array]:
        return values.take(first, axis=-1), values.take(second, axis=-1)

    offsets = np.subtract(*ends(means))
    distances = np.sqrt(_dot(offsets, offsets))
    directions = offsets / (distances + _TINY)
    scales = splats.scales.T.astype(np.float64, order="C")
    axes = rotation_matrices(splats.quats).transpose(1, 2, 0) * scales
    reaches = [np.einsum("in,ijn->jn", directions, end) for end in ends(axes)]
    variances = sum(_dot(reach, reach) for reach in reaches) + _TINY  # along the line

    # A swap changes each pixel by the product of the two alphas and the difference in colour.
    contrasts = np.subtract(*ends(splats.colors.T.astype(np.float64, order="C")))
    contrasts *= np.multiply(*ends(splats.opacities))
    inverse_areas = 1 / (_dot(scales, np.roll(scales, 1, axis=0)) + _TINY)
    shared_areas = np.exp(-(distances**2) / variances) / np.add(*ends(inverse_areas))
    # The chance is the angle by which the line turns. It stops growing within a step.
    weights = _dot(contrasts, contrasts) * shared_areas / (distances + steps[first] + _TINY)

    count = int(_PAIRS_A_SPLAT * len(splats))
    kept = np.argpartition(-weights, count)[:count]
    return _Pairs(first[kept], second[kept], directions.take(kept, axis=1), weights[kept])


def _neighbours(points: Array) -> tuple[Array, Array]:
    """Each pair, once, in which one point is among the other's nearest."""
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    nearest, rows = tree.query(points, _NEIGHBOURS + 1)[1], np.arange(len(points))[:, None]
    keys = np.minimum(rows, nearest) * len(points) + np.maximum(rows, nearest)
    keys = np.sort(keys[nearest != rows])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(points))


def _dot(these: Array, those: Array) -> Array:
    return np.einsum("in,in->n", these, those)
