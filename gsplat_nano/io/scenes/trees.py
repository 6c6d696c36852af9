"""Checks the tree of a prepared file, and cuts off its finest levels."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from ...hierarchy import MOST_CHILDREN, listed_children
from ...support.arrays import Array, row_slices
from ...support.paging import paged_slices, release_pages
from .stored import Tree, Unreadable

MAX_HEIGHT = 64  # a renderer walks a level at a time. A scene of 14 million splats has 14

_PARENTS_AT_ONCE = 16_384
# The upper bits of a float32 that is not negative sort as it does. A bin spans under 1%.
_BIN_SHIFT, _FINITE_BINS = 16, 0x7F80


class Pruned(NamedTuple):
    tree: Tree
    is_leaf: Array  # for each of the whole tree's nodes; the new leaves keep their order
    is_inner: Array  # for each of its inner nodes


def checked_height(tree: Tree, leaf_count: int) -> int:
    """Refuses a tree that could lead a renderer astray."""
    errors, radii, first_child, children = tree
    node_count = leaf_count + len(errors)
    if [each.dtype for each in tree] != [np.float32, np.float32, np.uint32, np.uint32]:
        raise _damage("their arrays are not of float32 and uint32")
    if not len(children) == first_child[-1] == node_count:
        raise _damage(f"they do not list {node_count:,} nodes")
    starts, stops = first_child[:-1], first_child[1:]
    for rows in paged_slices(errors, radii, starts):
        if not all(0 <= each.min() <= each.max() < np.inf for each in (errors[rows], radii[rows])):
            raise _damage("an error or a radius is negative or not finite")
        counts = stops[rows].astype(np.int64) - starts[rows]
        if not 2 <= counts.min() <= counts.max() <= MOST_CHILDREN:
            raise _damage(f"a node does not have from 2 to {MOST_CHILDREN} children")
    if any(children[rows].max() >= node_count for rows in paged_slices(children)):
        raise _damage("a child is not among the nodes")

    is_reached, visits, height = np.zeros(node_count, bool), 0, 0
    for nodes, depth in _walk(tree, leaf_count):
        is_reached[nodes] = True
        visits, height = visits + len(nodes), max(height, depth)
        if visits > node_count:
            raise _damage("a node is listed twice")
        if height > MAX_HEIGHT:
            raise _damage(f"there are more than {MAX_HEIGHT}")
    release_pages(*tree)
    if not is_reached.all():
        raise _damage("a node is under no root")
    return height


def pruned(tree: Tree, leaf_count: int, most_nodes: int) -> Pruned:
    """The nodes with the least errors lose their children, until few enough are left."""
    errors, radii, first_child, children = tree
    counts = np.diff(first_child).astype(np.uint8)
    can_open = errors >= _least_error(errors, counts, most_nodes - int(first_child[0]))
    is_leaf = np.zeros(len(children), bool)
    for nodes, _ in _walk(tree, leaf_count, can_open):
        is_leaf[nodes] = True
    kept = children[is_leaf[children]]
    is_inner = is_leaf[leaf_count:] & can_open
    is_leaf[leaf_count:] &= ~can_open

    # A node's new number is its rank among those kept, with the leaves first.
    kept[~is_leaf[kept]] += len(children)
    children = np.searchsorted(np.sort(kept), kept).astype(np.uint32)
    first_child = np.cumsum(np.append(first_child[:1], counts[is_inner]), dtype=np.uint32)
    return Pruned(Tree(errors[is_inner], radii[is_inner], first_child, children), is_leaf, is_inner)


def _least_error(errors: Array, counts: Array, most_children: int) -> Array:
    """The nodes that have this error or more have at most `most_children` between them."""
    in_bin = np.zeros(_FINITE_BINS)
    for rows in row_slices(len(errors), 1 << 18):
        bins = np.abs(errors[rows]).view(np.uint32) >> _BIN_SHIFT
        in_bin += np.bincount(bins, counts[rows], _FINITE_BINS)
    first_bin = np.count_nonzero(np.cumsum(in_bin[::-1]) > most_children)
    return np.array(first_bin << _BIN_SHIFT, np.uint32).view(np.float32)


def _walk(
    tree: Tree, leaf_count: int, can_open: Array | None = None
) -> Iterator[tuple[Array, int]]:
    """Groups of nodes with their depth, from 1 for the roots. Depth first, so that few wait."""
    waiting: list[tuple[Array, int]] = []
    nodes, depth = tree.children[: tree.first_child[0]].astype(np.intp), 1
    while True:
        yield nodes, depth
        inner = nodes[nodes >= leaf_count] - leaf_count
        inner = inner if can_open is None else inner[can_open[inner]]
        waiting += [(inner[rows], depth + 1) for rows in row_slices(len(inner), _PARENTS_AT_ONCE)]
        if not waiting:
            return
        parents, depth = waiting.pop()
        nodes = listed_children(tree.first_child, tree.children, parents)


def _damage(fault: str) -> Unreadable:
    return Unreadable(
        f"has damaged levels of detail: {fault}. Copy it again, or run `gsplat-nano prepare` on it."
    )
