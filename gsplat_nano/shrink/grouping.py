"""Joins the cheapest pairs of neighbouring blobs, round after round, until few enough are left."""

from __future__ import annotations

import numpy as np

from ..geometry.morton import morton_order
from ..geometry.rotations import normalised, rotation_matrices
from ..support.arrays import Array, row_slices
from .blobs import AT_ONCE, CENTRE, WEIGHT, cost_of_joining, joined

_NEIGHBOURS = 6  # on each side, along the curve
_SHARE_OFFERED = (0.12, 0.4)  # of the blobs, in the last rounds and in the first
_HANDSHAKES = 3


def group(blobs: Array, count: int) -> tuple[Array, Array]:
    """`count` blobs, and for each of those given, the one that it went into. Overwrites `blobs`."""
    rng = np.random.RandomState(0)
    group_of = np.arange(blobs.shape[1], dtype=np.int32)
    while blobs.shape[1] > count:
        blobs, moved_to = _one_round(blobs, count, rng)
        group_of = moved_to[group_of]
    return blobs.copy(), group_of


def _one_round(blobs: Array, count: int, rng: np.random.RandomState) -> tuple[Array, Array]:
    total = blobs.shape[1]
    order = _along_a_curve(blobs[CENTRE], rng)
    blobs = _take_in_place(blobs, order)
    offered = np.clip(_SHARE_OFFERED[1] * (total - count) / count, *_SHARE_OFFERED)
    first, second = _disjoint(_cheap_pairs(blobs, offered, rng), total)[: total - count].T
    for part in row_slices(len(first), AT_ONCE):
        ends = (blobs.take(end[part], axis=1) for end in (first, second))
        blobs[:, first[part]] = joined(*ends)

    is_left = np.ones(total, bool)
    is_left[second] = False
    place = np.cumsum(is_left, dtype=np.int32) - 1
    place[second] = place[first]
    moved_to = np.empty_like(place)
    moved_to[order] = place
    return _take_in_place(blobs, np.flatnonzero(is_left)), moved_to


def _take_in_place(blobs: Array, columns: Array) -> Array:
    """A row at a time, so that there is never a second table in memory."""
    taken = blobs.reshape(-1)[: len(blobs) * len(columns)].reshape(len(blobs), -1)
    for new_row, row in zip(taken, blobs):
        new_row[:] = row.take(columns)
    return taken


def _along_a_curve(centres: Array, rng: np.random.RandomState) -> Array:
    """Far quicker than a tree. Each round turns the curve, so its seams never stay in one place."""
    turn = rotation_matrices(normalised(rng.normal(size=(1, 4))))[0]
    drawn_in = centres / (2 + np.sqrt(np.square(centres).sum(axis=0)))  # strays take no resolution
    return morton_order(np.einsum("ij,jn->in", turn, drawn_in).T)


def _cheap_pairs(blobs: Array, offered: float, rng: np.random.RandomState) -> Array:
    """Rows of two indices, the cheapest first, that between them offer this share of the blobs."""
    first, gaps, costs = _cheapest(_costs(blobs, rng), offered)
    return np.column_stack([first, first + gaps]).take(np.argsort(costs), axis=0)


def _costs(blobs: Array, rng: np.random.RandomState) -> Array:
    """Of joining each blob to the next along the curve, to the one after that, and so on."""
    total = blobs.shape[1]
    costs = np.full((_NEIGHBOURS, total - 1), np.inf, np.float32)
    for part in row_slices(total - 1, AT_ONCE):
        for gap in range(1, min(_NEIGHBOURS + 1, total - part.start)):
            start, stop = part.start, min(part.stop, total - gap)
            near, far = blobs[:, start:stop], blobs[:, start + gap : stop + gap]
            costs[gap - 1, start:stop] = cost_of_joining(near, far)
    # Equal costs would line up in chains, of which only one link is taken at a time.
    costs += blobs[WEIGHT, :-1] * (1e-3 * rng.random_sample(total - 1)).astype(np.float32)
    return costs


def _cheapest(costs: Array, offered: float) -> tuple[Array, Array, Array]:
    """Each cheap pair's first blob, how far on its second is, and its cost."""
    rank = int(offered * costs.shape[1])
    is_cheap = costs <= np.partition(costs.min(axis=0), rank)[rank]
    first = np.concatenate([np.flatnonzero(row).astype(np.int32) for row in is_cheap])
    gaps = np.arange(1, _NEIGHBOURS + 1, dtype=np.int8).repeat(is_cheap.sum(axis=1))
    return first, gaps, costs[is_cheap]


def _disjoint(pairs: Array, total: int) -> Array:
    """The pairs that are the first choice of both their blobs, once earlier winners are out."""
    is_taken, is_free = np.zeros(len(pairs), bool), np.ones(total, bool)
    open_rows, choice = np.arange(len(pairs), dtype=np.int32), np.empty(total, np.int32)
    for _ in range(_HANDSHAKES):
        ends = pairs.take(open_rows, axis=0)
        choice[ends[::-1].ravel()] = np.repeat(open_rows[::-1], 2)  # the last write stays
        won = open_rows[(choice[ends[:, 0]] == open_rows) & (choice[ends[:, 1]] == open_rows)]
        is_taken[won], is_free[pairs[won]] = True, False
        open_rows = open_rows[is_free[ends[:, 0]] & is_free[ends[:, 1]]]
    return pairs[is_taken]
