"""Builds a scene's levels of detail, from the leaves up.

The lower levels are built in spatial blocks, side by side. The blocks' tops are then joined, and
cut into blocks again, until only the roots are left.
"""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Tuple

import numpy as np

from ..errors import SplatError
from ..hierarchy import Hierarchy
from ..scene import Scene, check_scene, splat_arrays
from ..support.arrays import Array, read_only
from ..support.threads import map_in_threads
from .blocks import spatial_blocks
from .conversion import Normalisation
from .levels import Nodes, Parents, leaves, next_level

Allocate = Callable[[Tuple[int, ...], Any], Array]
Progress = Callable[[int], object]

_ROOTS = 32
_BLOCK_SIZE = 250_000
_MOST_THREADS = 4  # more would wait for Python's lock, and take longer
# How many times fewer nodes each level of a block has. Small steps give better cuts. But the first
# level takes most of the memory, and every level takes time in a frame. A block stops while its
# nodes are still small beside it, so its border does not show.
_LOWER_RATIOS, _UPPER_RATIOS = (3.2, 2.3, 2.3, 2.3, 2.3), (2.8, 2.8, 2.8, 2.8)


def prepare(scene: Scene, progress: Progress | None = None) -> Scene:
    """The same splats with their levels of detail, which `Renderer(scene, fps=...)` chooses among.

    `progress` is told how many more splats are done.
    """
    check_scene(scene)
    if scene.hierarchy is not None:
        return scene
    hierarchy = build_hierarchy(scene, progress)
    return scene._derive("prepared levels of detail", hierarchy=hierarchy)


def build_hierarchy(
    scene: Scene, progress: Progress | None = None, allocate: Allocate = np.empty
) -> Hierarchy:
    """The scene's arrays may be memory maps: they are read a block at a time.

    The result's arrays are the first rows of those from `allocate(shape, dtype)`. The other rows
    are never touched, so they take no memory, and no room in a sparse file.
    """
    if scene.dynamic:
        raise SplatError(
            "A dynamic scene has no levels of detail. Prepare one instant, `scene.at(time)`, "
            "or shrink the clip with `simplify`."
        )
    forest = _Forest(scene, allocate)
    if not len(scene):
        return forest.finished(np.empty(0, int), height=0)
    normalisation = Normalisation.of(scene, range(len(scene)))
    leaves_at = partial(leaves, scene, normalisation=normalisation)
    tops = _grow(forest, scene.local_means, leaves_at, _LOWER_RATIOS, normalisation.unit, progress)
    while len(tops.numbers) > _ROOTS:
        tops = _grow(forest, tops.local_means, tops.take, _UPPER_RATIOS, normalisation.unit)
    return forest.finished(tops.numbers, int(tops.heights.max()))


def _grow(
    forest: _Forest,
    centres: Array,
    nodes_at: Callable[[Array], Nodes],
    ratios: tuple[float, ...],
    unit: float,
    progress: Progress | None = None,
) -> Nodes:
    """Adds a level for each ratio above the nodes with these centres, and returns the top one."""
    # A block cannot know how many nodes the others make, so the forest renumbers its nodes.
    first_new = forest.node_count

    def grow_block(rows: Array) -> tuple[int, Nodes, list[Parents]]:
        nodes, levels, number = nodes_at(rows), [], first_new
        for ratio in ratios:
            if len(nodes.numbers) <= _ROOTS:
                break
            count = max(_ROOTS, int(len(nodes.numbers) / ratio))
            nodes, parents = next_level(nodes, count, number, unit)
            levels.append(parents)
            number += len(parents.errors)
        return len(rows), nodes, levels

    tops = []
    blocks = ((rows,) for rows in spatial_blocks(centres, _BLOCK_SIZE))
    for size, top, levels in map_in_threads(grow_block, blocks, _MOST_THREADS):
        for numbers in (top.numbers, *(parents.children for parents in levels)):
            numbers[numbers >= first_new] += forest.node_count - first_new
        for parents in levels:
            forest.add(parents)
        tops.append(top)
        if progress:
            progress(size)
    return Nodes(*map(np.concatenate, zip(*tops)))


class _Forest:
    """A Hierarchy's arrays, while they are being filled."""

    def __init__(self, scene: Scene, allocate: Allocate) -> None:
        self._splats, self._inner = len(scene), 0
        room = max(len(scene), 1)  # there are fewer inner nodes than leaves
        shapes = {name: values.shape[1:] for name, values in splat_arrays(scene).items()}
        shapes.update(errors=(), radii=())
        self._values = {name: allocate((room, *row), np.float32) for name, row in shapes.items()}
        self._first_child = allocate((room,), np.uint32)
        self._children = allocate((2 * room,), np.uint32)
        self._first_child[0] = min(len(scene), _ROOTS)

    @property
    def node_count(self) -> int:
        return self._splats + self._inner

    def add(self, parents: Parents) -> None:
        start, stop = self._inner, self._inner + len(parents.errors)
        for name, values in self._values.items():
            values[start:stop] = getattr(parents, name)
        listed = int(self._first_child[start])
        self._first_child[start + 1 : stop + 1] = listed + np.cumsum(parents.child_counts)
        self._children[listed : listed + len(parents.children)] = parents.children
        self._inner = stop

    def finished(self, roots: Array, height: int) -> Hierarchy:
        self._children[: len(roots)] = roots
        return Hierarchy(
            **{name: read_only(values[: self._inner]) for name, values in self._values.items()},
            first_child=read_only(self._first_child[: self._inner + 1]),
            children=read_only(self._children[: self.node_count]),
            height=height,
        )
