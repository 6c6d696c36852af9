"""Opens a prepared file as a Scene with its hierarchy, at the finest detail that fits in memory."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Iterator

import numpy as np

from ...hierarchy import Hierarchy
from ...scene import Scene, splat_arrays
from ...support import memory
from ...support.arrays import Array
from . import trees
from .assemble import adopt, assemble
from .comments import parse
from .stored import SHARE_OF_MEMORY, Batch, Levels, Stored, Tree, UnusableLevels

# The bytes of a node, at each SH degree. A board's GPU shares the memory.
_ON_THE_GPU = 36, 60, 92, 124
_IN_THE_SCENE = 66, 102, 162, 246


def node_gpu_bytes(sh_degree: int) -> int:
    """What `Renderer(fps=...)` holds for each splat and each inner node."""
    return _ON_THE_GPU[sh_degree]


def assemble_prepared(
    stored: Stored, levels: Levels, source: str, max_degree: int, copies: int
) -> tuple[Scene, str | None]:
    """The scene, and why it lacks the finest detail if it does."""
    degree, node_count = min(stored.sh_degree or 0, max_degree), stored.count + levels.inner_count
    is_as_stored = copies == 1 and degree == (stored.sh_degree or 0)
    if is_as_stored and (scene := _mapped(stored, levels, source)):
        return scene, None

    node_bytes = node_gpu_bytes(degree) + copies * _IN_THE_SCENE[degree]
    most_nodes = min(node_count, SHARE_OF_MEMORY * memory.free_bytes() / node_bytes)
    tree = levels.read_tree()
    height = trees.checked_height(tree, stored.count)
    inner = replace(
        stored, count=levels.inner_count, batches=partial(_merged, levels), extra_bytes=0
    )
    if most_nodes < node_count:
        tree, is_leaf, is_inner = trees.pruned(tree, stored.count, int(most_nodes))
        stored, inner = _coarser(stored, inner, is_leaf), _only(inner, is_inner)
        height = trees.checked_height(tree, stored.count)
    scene = _every_row(stored, source, degree, copies)
    nodes = _every_row(inner, source, degree, copies) if inner.count else scene[:0]
    return _joined(scene, nodes, tree, height), stored.reduction


def _mapped(stored: Stored, levels: Levels, source: str) -> Scene | None:
    """A scene whose arrays stay in the file. None unless all of it can be drawn as it is stored."""
    arrays = levels.mapped()
    gpu_bytes = (stored.count + levels.inner_count) * node_gpu_bytes(stored.sh_degree or 0)
    if arrays is None or gpu_bytes > SHARE_OF_MEMORY * memory.free_bytes():
        return None
    leaves, inner, tree = arrays
    height = trees.checked_height(tree, stored.count)
    scene, nodes = adopt(stored, source, leaves), adopt(stored, source, inner)
    return None if scene is None or nodes is None else _joined(scene, nodes, tree, height)


def _merged(levels: Levels, degree: int) -> Iterator[Batch]:
    return (each._replace(extras=None, is_final=True) for each in levels.inner_batches(degree))


def _only(stored: Stored, is_wanted: Array) -> Stored:
    """These rows, without their extras."""

    def batches(degree: int) -> Iterator[Batch]:
        rest = is_wanted
        for batch in stored.batches(degree):
            wanted, rest = np.split(rest, [len(batch.means)])
            yield batch._replace(padding=~wanted, extras=None)

    return replace(stored, count=int(is_wanted.sum()), batches=batches, extra_bytes=0)


def _coarser(stored: Stored, inner: Stored, is_leaf: Array) -> Stored:
    """The splats and the inner nodes that are the leaves of the pruned tree."""
    splats, nodes = _only(stored, is_leaf[: stored.count]), _only(inner, is_leaf[stored.count :])
    count = splats.count + nodes.count
    lost = " and no extra columns" * (stored.extra_bytes > 0)
    return replace(
        splats,
        count=count,
        representation="3dgs",  # merged discs are not discs
        comments=tuple(line for line in stored.comments if parse([line]).mode != "2dgs"),
        batches=lambda degree: chain(splats.batches(degree), nodes.batches(degree)),
        reduction=f"loaded a coarser level of detail, with {count:,} splats{lost}, and not the "
        f"finest, with {stored.count:,}: a finer level would leave too little memory",
    )


def _every_row(stored: Stored, source: str, degree: int, copies: int) -> Scene:
    """The tree refers to rows by their numbers, so none may be dropped."""
    scene, dropped = assemble(stored, source, degree, copies)
    if dropped:
        raise UnusableLevels(f"one of their nodes has {next(iter(dropped))}")
    return scene


def _joined(scene: Scene, nodes: Scene, tree: Tree, height: int) -> Scene:
    hierarchy = Hierarchy(**splat_arrays(nodes, scene.origin), **tree._asdict(), height=height)
    return Scene._adopt(**{**scene.__getstate__(), "hierarchy": hierarchy})
