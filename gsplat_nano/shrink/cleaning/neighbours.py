"""Finds the points nearest to others. About half of the time of `clean` is spent here."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ...support.arrays import Array, row_slices

NEIGHBOURS = 8  # besides the point itself
_TRIALS = 256
_LIMIT_PERCENTILE = 98


def nearest(points: Array, wanted: Array, within: float = np.inf) -> tuple[Array, Array]:
    """Distances and rows of the points nearest to each of a few `wanted`, perhaps among them."""
    # These settings build the tree soonest.
    tree = KDTree(points, leafsize=48, balanced_tree=False, compact_nodes=False)
    return _query(tree, wanted, within)


def nearest_to_each(points: Array) -> tuple[Array, Array]:
    """Like `nearest(points, points)`, but quicker."""
    tree = KDTree(points, leafsize=20, balanced_tree=False)
    # A search with a limit is quicker, so only the points that it fails are searched without one.
    trials = _query(tree, points[:: len(points) // _TRIALS + 1])[0][:, -1]
    distances, rows = _query(tree, points, np.percentile(trials, _LIMIT_PERCENTILE))
    is_sparse = np.isinf(distances[:, -1])
    distances[is_sparse], rows[is_sparse] = _query(tree, points[is_sparse])
    return distances, rows


def _query(tree: KDTree, wanted: Array, within: float = np.inf) -> tuple[Array, Array]:
    ranks = np.arange(min(NEIGHBOURS + 1, tree.n)) + 1
    distances, rows = (np.empty((len(wanted), len(ranks)), kind) for kind in ("f4", "i4"))
    for part in row_slices(len(wanted)):
        distances[part], rows[part] = tree.query(wanted[part], ranks, distance_upper_bound=within)
    return distances, rows
