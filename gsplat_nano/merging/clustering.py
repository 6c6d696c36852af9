"""Greedy agglomerative clustering: merges the cheapest pairs until few enough clusters remain.

Each round sorts the clusters along a Morton (Z-order) curve to find neighbours, computes the cost
of each neighbouring pair, and merges many disjoint cheap pairs at once.
"""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

from ..geometry.morton import morton_order
from ..geometry.rotations import normalised, rotation_matrices
from ..support.arrays import Array, row_slices
from .moments import BATCH_SIZE, CENTRE, WEIGHT

# The share of the clusters that may merge in the last rounds and in the first. A small share
# follows the order of cost more closely, and a large one is faster.
_CANDIDATE_SHARE = (0.12, 0.4)
# Passes of the matching in a round. A pair that is missed can merge in a later round.
_MATCHING_PASSES = 3


class Rules(NamedTuple):
    """The functions take two tables, and work on each pair of columns."""

    cost: Callable[[Array, Array], Array]
    merged: Callable[[Array, Array], Array]
    neighbours: int  # candidate partners on each side along the curve
    most_members: int | None = None  # at least twice the mean, or the last pairs may not be found


def cluster(clusters: Array, count: int, rules: Rules) -> tuple[Array, Array]:
    """Returns `count` clusters, along a Morton curve, and the index of the one each input joined.

    It overwrites `clusters`.
    """
    rng = np.random.RandomState(0)
    cluster_of = np.arange(clusters.shape[1], dtype=np.int32)
    while clusters.shape[1] > count:
        fullness = np.bincount(cluster_of) / rules.most_members if rules.most_members else None
        clusters, moved_to = _one_round(clusters, count, rules, fullness, rng)
        cluster_of = moved_to[cluster_of]
    return clusters.copy(), cluster_of


def _one_round(
    clusters: Array, count: int, rules: Rules, fullness: Array | None, rng: np.random.RandomState
) -> tuple[Array, Array]:
    total = clusters.shape[1]
    order = _random_morton_order(clusters[CENTRE], rng)
    clusters = _take_in_place(clusters, order)
    candidate_share = np.clip(_CANDIDATE_SHARE[1] * (total - count) / count, *_CANDIDATE_SHARE)
    costs = _costs(clusters, rules, rng)
    if fullness is not None:
        _forbid_overfilling(costs, fullness[order])
    pairs = _cheap_pairs(costs, candidate_share)
    del costs
    pairs = _matching(pairs, total)
    first, second = pairs[: total - count].T
    for part in row_slices(len(first), BATCH_SIZE):
        ends = (clusters.take(end[part], axis=1) for end in (first, second))
        clusters[:, first[part]] = rules.merged(*ends)

    is_left = np.ones(total, bool)
    is_left[second] = False
    place = np.cumsum(is_left, dtype=np.int32) - 1
    place[second] = place[first]
    moved_to = np.empty_like(place)
    moved_to[order] = place
    return _take_in_place(clusters, np.flatnonzero(is_left)), moved_to


def _take_in_place(clusters: Array, columns: Array) -> Array:
    """Selects columns one row at a time, so that there is never a second table in memory."""
    taken = clusters.reshape(-1)[: len(clusters) * len(columns)].reshape(len(clusters), -1)
    for new_row, row in zip(taken, clusters):
        new_row[:] = row.take(columns)
    return taken


def _random_morton_order(centres: Array, rng: np.random.RandomState) -> Array:
    """Puts neighbours next to each other, much faster than a k-d tree finds them.

    The curve is rotated at random, so that its jumps fall in different places in each round.
    """
    rotation = rotation_matrices(normalised(rng.normal(size=(1, 4))))[0]
    # Contract space into a ball, so that distant outliers do not use up the curve's resolution.
    contracted = centres / (2 + np.sqrt(np.square(centres).sum(axis=0)))
    return morton_order(np.einsum("ij,jn->in", rotation, contracted).T)


def _cheap_pairs(costs: Array, candidate_share: float) -> Array:
    """Pairs of indices, the cheapest first, for the share of clusters with the lowest costs."""
    first, gaps, costs = _cheapest(costs, candidate_share)
    return np.column_stack([first, first + gaps]).take(np.argsort(costs), axis=0)


def _costs(clusters: Array, rules: Rules, rng: np.random.RandomState) -> Array:
    """Row k holds the cost of merging each cluster with the one k + 1 places after it."""
    total = clusters.shape[1]
    costs = np.full((rules.neighbours, total - 1), np.inf, np.float32)
    for part in row_slices(total - 1, BATCH_SIZE):
        for gap in range(1, min(rules.neighbours + 1, total - part.start)):
            start, stop = part.start, min(part.stop, total - gap)
            near, far = clusters[:, start:stop], clusters[:, start + gap : stop + gap]
            costs[gap - 1, start:stop] = rules.cost(near, far)
    # Break ties at random. Equal costs form chains, and a pass matches only one pair of a chain.
    costs += clusters[WEIGHT, :-1] * (1e-3 * rng.random_sample(total - 1)).astype(np.float32)
    return costs


def _forbid_overfilling(costs: Array, fullness: Array) -> None:
    for gap, row in enumerate(costs[: len(fullness) - 1], 1):
        row[: len(fullness) - gap][fullness[:-gap] + fullness[gap:] > 1] = np.inf


def _cheapest(costs: Array, candidate_share: float) -> tuple[Array, Array, Array]:
    """Each cheap pair's first cluster, the offset to its second, and its cost."""
    rank = int(candidate_share * costs.shape[1])
    is_cheap = costs <= min(np.partition(costs.min(axis=0), rank)[rank], np.finfo(np.float32).max)
    first = np.concatenate([np.flatnonzero(row).astype(np.int32) for row in is_cheap])
    gaps = np.arange(1, len(costs) + 1, dtype=np.int8).repeat(is_cheap.sum(axis=1))
    return first, gaps, costs[is_cheap]


def _matching(pairs: Array, total: int) -> Array:
    """Selects disjoint pairs. A pass takes each pair that is the cheapest for both its clusters."""
    is_taken, is_free = np.zeros(len(pairs), bool), np.ones(total, bool)
    open_rows, choice = np.arange(len(pairs), dtype=np.int32), np.empty(total, np.int32)
    for _ in range(_MATCHING_PASSES):
        ends = pairs.take(open_rows, axis=0)
        choice[ends[::-1].ravel()] = np.repeat(open_rows[::-1], 2)  # the last write stays
        won = open_rows[(choice[ends[:, 0]] == open_rows) & (choice[ends[:, 1]] == open_rows)]
        is_taken[won], is_free[pairs[won]] = True, False
        open_rows = open_rows[is_free[ends[:, 0]] & is_free[ends[:, 1]]]
    return pairs[is_taken]
