"""Vector quantisation: clusters many vectors into a palette that may be almost as long.

Plain k-means compares every vector with every entry, which takes hours for a million splats. Here
only the vectors of one small neighbourhood are compared, and the neighbourhoods change each round.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from ...support.arrays import Array, row_slices

_NEIGHBOURHOOD = 512  # clusters at most; the table of their distances stays in the cache
_MERGING_SHARE = 0.4  # of the clusters, the cheapest to merge, may do so in one round
_MATCHING_PASSES = 3
_HEAVY = 8
_REFINEMENTS = 3
_SAMPLE_SIZE = 128


class Clusters(NamedTuple):
    centroids: Array
    weights: Array


def palette_of(vectors: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """At most `size` entries with a low weighted squared error, and each vector's entry.

    `weights` must be positive. The palette is exact if it has room for all distinct vectors.
    """
    _, examples, labels = np.unique(_hashes(vectors), return_index=True, return_inverse=True)
    distinct = Clusters(vectors[examples], np.bincount(labels, weights).astype(np.float32))
    if len(examples) <= size:
        return distinct.centroids, labels
    rng = np.random.default_rng(0)
    entries = _agglomerated(distinct, size, rng)
    for _ in range(_REFINEMENTS):
        entries = _reassigned(distinct, entries, rng)
    return _merged(distinct, entries).centroids, entries[labels]


def _hashes(vectors: Array) -> Array:
    """Equal for equal rows of float32. They sort far quicker than the rows do."""
    factors = np.random.default_rng(0).integers(1 << 63, size=vectors.shape[1]) | 1
    parts = (vectors[rows] + 0.0 for rows in row_slices(len(vectors)))  # no negative zeros
    return np.concatenate([part.view(np.int32) @ factors for part in parts])


def _merged(clusters: Clusters, labels: Array) -> Clusters:
    from scipy.sparse import csc_matrix

    totals = np.bincount(labels, clusters.weights).astype(np.float32)
    shares = csc_matrix((clusters.weights / totals[labels], labels, np.arange(len(labels) + 1)))
    return Clusters(shares @ clusters.centroids, totals)


def _agglomerated(clusters: Clusters, size: int, rng: np.random.Generator) -> Array:
    """Labels for `size` clusters, by merging the pairs that add the least error (Ward 1963)."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    labels = np.arange(len(clusters.weights))
    while (count := len(clusters.weights)) > size:
        partners, costs = _cheapest_partners(clusters, rng)
        cheapest = np.argsort(costs)[: int(_MERGING_SHARE * count) + 1]
        # A far heavier partner hardly moves, so it may take any number of others at once.
        is_absorbed = clusters.weights[partners] > _HEAVY * clusters.weights
        is_merging = is_absorbed | _in_disjoint_pairs(cheapest[~is_absorbed[cheapest]], partners)
        merging = cheapest[is_merging[cheapest]][: count - size]
        links = coo_matrix((np.ones(len(merging)), (merging, partners[merging])), (count, count))
        _, targets = connected_components(links, directed=False)
        clusters, labels = _merged(clusters, targets), targets[labels]
    return labels


def _cheapest_partners(clusters: Clusters, rng: np.random.Generator) -> tuple[Array, Array]:
    """For each cluster, the neighbour whose merging adds the least error, and that error."""
    partners, least = np.empty(len(clusters.weights), np.intp), np.empty_like(clusters.weights)
    for rows in _neighbourhoods(clusters.centroids, rng):
        centroids, inverse_weights = clusters.centroids[rows], 1 / clusters.weights[rows]
        costs = _squared_distances(centroids, centroids)
        costs /= inverse_weights[:, None] + inverse_weights
        np.fill_diagonal(costs, np.inf)
        best = costs.argmin(axis=1)
        partners[rows], least[rows] = rows[best], costs[np.arange(len(rows)), best]
    return partners, least


def _in_disjoint_pairs(candidates: Array, partners: Array) -> Array:
    """Whether each cluster is a candidate that gets its partner. Earlier ones choose first."""
    is_taken, is_chosen = np.zeros(len(partners), bool), np.zeros(len(partners), bool)
    for _ in range(_MATCHING_PASSES):
        pairs = np.column_stack([candidates, partners[candidates]])
        pairs = pairs[~is_taken[pairs].any(axis=1)]
        is_first_use = np.zeros(pairs.shape, bool)
        is_first_use.flat[np.unique(pairs, return_index=True)[1]] = True
        pairs = pairs[is_first_use.all(axis=1)]
        is_taken[pairs] = is_chosen[pairs[:, 0]] = True
    return is_chosen


def _reassigned(points: Clusters, labels: Array, rng: np.random.Generator) -> Array:
    """A step of k-means: each point moves to the nearest centroid of its neighbourhood."""
    centroids = _merged(points, labels).centroids
    neighbourhoods = list(_neighbourhoods(centroids, rng))
    numbers = np.empty(len(centroids), np.intp)
    for number, entries in enumerate(neighbourhoods):
        numbers[entries] = number
    members = np.split(np.argsort(numbers[labels]), np.bincount(numbers[labels]).cumsum())
    labels = np.empty_like(labels)
    for entries, rows in zip(neighbourhoods, members):
        for part in row_slices(len(rows), 4 * _NEIGHBOURHOOD):
            distances = _squared_distances(points.centroids[rows[part]], centroids[entries])
            labels[rows[part]] = entries[distances.argmin(axis=1)]
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]  # without the entries left empty


def _neighbourhoods(vectors: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Sets of rows, from halving them again and again along a direction in which they vary."""
    pending = [np.arange(len(vectors))]
    while pending:
        rows = pending.pop()
        if len(rows) <= _NEIGHBOURHOOD:
            yield rows
            continue
        sample = vectors[rng.choice(rows, _SAMPLE_SIZE)]
        sample -= sample.mean(axis=0)
        direction = sample @ sample[0] @ sample  # one step towards the principal axis
        heights = [vectors.take(rows[part], axis=0) @ direction for part in row_slices(len(rows))]
        half = len(rows) // 2
        rows = rows[np.argpartition(np.concatenate(heights), half)]
        pending += [rows[:half], rows[half:]]


def _squared_distances(these: Array, those: Array) -> Array:
    """As one matrix product. The vectors are centred first, for precision."""
    a, b = these - those[0], those - those[0]
    left = np.column_stack([a, np.einsum("ij,ij->i", a, a), np.ones(len(a), np.float32)])
    right = np.column_stack([-2 * b, np.ones(len(b), np.float32), np.einsum("ij,ij->i", b, b)])
    return left @ right.T
