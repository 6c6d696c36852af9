"""Joins the cheapest pairs of neighbouring blobs, round after round, until few enough are left."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..morton import morton_order
from ..rotations import normalised, rotation_matrices
from .blobs import CENTRE, WEIGHT, cost_of_joining, joined

_NEIGHBOURS = 6  # on each side, along the curve
_BLOBS_AT_ONCE = 16384  # arrays that fit in the cache
_SHARE_OFFERED = (0.12, 0.4)  # of the blobs, in the last rounds and in the first
_HANDSHAKES = 3


def group(blobs: Array, count: int) -> tuple[Array, Array]:
    """`count` blobs, and for each of those given, the one that it went into."""
    rng = np.random.RandomState(0)
    group_of = np.arange(blobs.shape[1])
    while (total := blobs.shape[1]) > count:
        order = _along_a_curve(blobs[CENTRE], rng)
        blobs = blobs.take(order, axis=1)
        offered = np.clip(_SHARE_OFFERED[1] * (total - count) / count, *_SHARE_OFFERED)
        first, second = _disjoint(_cheap_pairs(blobs, offered, rng), total)[: total - count].T
        blobs[:, first] = joined(blobs.take(first, axis=1), blobs.take(second, axis=1))

        is_left = np.ones(total, bool)
        is_left[second] = False
        blobs, place = blobs.compress(is_left, axis=1), np.cumsum(is_left) - 1
        place[second] = place[first]
        moved_to = np.empty_like(place)
        moved_to[order] = place
        group_of = moved_to[group_of]
    return blobs, group_of


def _along_a_curve(centres: Array, rng: np.random.RandomState) -> Array:
    """Far quicker than a tree. Each round turns the curve, so its seams never stay in one place."""
    turn = rotation_matrices(normalised(rng.normal(size=(1, 4))))[0]
    drawn_in = centres / (2 + np.sqrt(np.square(centres).sum(axis=0)))  # strays take no resolution
    return morton_order(np.einsum("ij,jn->in", turn, drawn_in).T)


def _cheap_pairs(blobs: Array, offered: float, rng: np.random.RandomState) -> Array:
    """Rows of two indices, the cheapest first, that between them offer this share of the blobs."""
    total = blobs.shape[1]
    costs = np.full((_NEIGHBOURS, total - 1), np.inf, np.float32)
    for start in range(0, total - 1, _BLOBS_AT_ONCE):
        for gap in range(1, min(_NEIGHBOURS + 1, total - start)):
            stop = min(start + _BLOBS_AT_ONCE, total - gap)
            near, far = blobs[:, start:stop], blobs[:, start + gap : stop + gap]
            costs[gap - 1, start:stop] = cost_of_joining(near, far)
    # Equal costs would line up in chains, of which only one link is taken at a time.
    costs += blobs[WEIGHT, :-1] * (1e-3 * rng.random_sample(total - 1)).astype(np.float32)
    rank = int(offered * (total - 1))
    gaps, first = np.nonzero(costs <= np.partition(costs.min(axis=0), rank)[rank])
    return np.column_stack([first, first + gaps + 1]).take(np.argsort(costs[gaps, first]), axis=0)


def _disjoint(pairs: Array, total: int) -> Array:
    """The pairs that are the first choice of both their blobs, once earlier winners are out."""
    is_taken, is_free = np.zeros(len(pairs), bool), np.ones(total, bool)
    open_rows, choice = np.arange(len(pairs)), np.empty(total, np.intp)
    for _ in range(_HANDSHAKES):
        ends = pairs.take(open_rows, axis=0)
        choice[ends[::-1].ravel()] = np.repeat(open_rows[::-1], 2)  # the last write stays
        won = open_rows[(choice[ends[:, 0]] == open_rows) & (choice[ends[:, 1]] == open_rows)]
        is_taken[won], is_free[pairs[won]] = True, False
        open_rows = open_rows[is_free[ends[:, 0]] & is_free[ends[:, 1]]]
    return pairs[is_taken]
