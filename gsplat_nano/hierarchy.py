"""A scene's levels of detail: a forest whose leaves are its splats."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .support.arrays import Array

MOST_CHILDREN = 8


class Hierarchy(NamedTuple):
    """Each inner node is one splat that stands for all the leaves below it.

    Nodes are numbered with the scene's splats first, and then the inner nodes. A cut is a set of
    nodes that has exactly one on the way from each leaf to its root.
    """

    # The inner nodes as splats, in the scene's own layout.
    local_means: Array
    scales: Array
    quats: Array
    opacities: Array
    appearance: Array
    # What the picture loses while the node stands for its leaves, for each splat that this saves:
    # squared colour error × area, in scene units. It is never less than a child's.
    errors: Array
    radii: Array  # from the node's centre, as far as it or anything below it can be seen
    # Inner node i has the children children[first_child[i] : first_child[i + 1]], from two to
    # MOST_CHILDREN. The roots come before them, so every node is listed once. Both are uint32.
    first_child: Array
    children: Array
    height: int  # the most nodes on the way from a root to a leaf

    @property
    def roots(self) -> Array:
        return self.children[: self.first_child[0]]

    def children_of(self, inner: Array) -> Array:
        return listed_children(self.first_child, self.children, inner)


def listed_children(first_child: Array, children: Array, inner: Array) -> Array:
    """The nodes below these inner nodes, in turn."""
    starts = first_child[inner].astype(np.intp)
    counts = first_child[inner + 1] - starts
    places = np.repeat(starts + counts - counts.cumsum(), counts) + np.arange(counts.sum())
    return children[places].astype(np.intp)
