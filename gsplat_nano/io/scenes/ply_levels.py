"""A prepared scene's levels of detail, in PLY elements after the splats.

Other programs skip these elements, or copy them while they change the splats. So the last one
holds a checksum of the splats' rows.
"""

from __future__ import annotations

import zlib
from typing import BinaryIO, Iterable, Iterator

import numpy as np

from ...hierarchy import Hierarchy
from ...scene import Scene, inner_nodes
from ...support.arrays import Array, row_slices
from ...support.paging import paged_slices
from . import comments, ply
from .ply_container import Element, PlyFile, write_elements
from .stored import CUT_OFF, Batch, Levels, Tree, Unreadable, UnusableLevels

VERSION = 1

_NODES, _CHILDREN, _CHECK = "lod_node", "lod_child", "lod_check"
_NODE_COLUMNS = {"error": "f4", "radius": "f4", "child_count": "u1"}  # after those of a splat
_CHILD = np.dtype([("node", "<u4")])
_CHECK_ROW = np.dtype([("version", "<u4"), ("vertex_crc32", "<u4")])


def write(scene: Scene, file: BinaryIO) -> list[str]:
    """A plain PLY, and then the levels of detail if the scene has them."""
    elements = ply.elements(scene)
    if scene.hierarchy is not None:
        elements.update(_elements(scene, scene.hierarchy, elements["vertex"]))
    write_elements(file, comments.compose(scene), elements)
    return ply.losses(scene)


def _elements(scene: Scene, hierarchy: Hierarchy, vertex: Element) -> dict[str, Element]:
    check = np.array([(VERSION, 0)], _CHECK_ROW)

    def summed(batches: Iterable[Array]) -> Iterator[Array]:
        for records in batches:
            check["vertex_crc32"] = zlib.crc32(records.tobytes(), check["vertex_crc32"].item())
            yield records

    values = hierarchy.errors, hierarchy.radii, np.diff(hierarchy.first_child).astype(np.uint8)
    nodes = inner_nodes(scene, hierarchy)._derive("", extras=dict(zip(_NODE_COLUMNS, values)))
    children = hierarchy.children
    listed = (children[rows].astype("<u4") for rows in paged_slices(children))
    return {
        "vertex": vertex._replace(batches=summed(vertex.batches)),
        _NODES: ply.splat_element(nodes, vertex.record["x"].str, normals=[]),
        _CHILDREN: Element(_CHILD, len(children), listed),
        _CHECK: Element(_CHECK_ROW, 1, [check]),
    }


def read(file: PlyFile) -> Levels | None:
    if _NODES not in file.counts:
        return None

    def inner_batches(degree: int) -> Iterator[Batch]:
        return ply.read_element(file, _NODES).batches(degree)

    def read_tree() -> Tree:
        _check_elements(file)
        errors, radii, counts = _columns(file, _NODES, _NODE_COLUMNS)
        (children,) = _columns(file, _CHILDREN, {"node": "u4"})
        first_child = np.zeros(len(counts) + 1, np.uint32)
        np.cumsum(counts, dtype=np.uint32, out=first_child[1:])
        first_child += np.uint32(max(0, len(children) - int(first_child[-1])))  # the roots
        return Tree(errors, radii, first_child, children)

    return Levels(file.counts[_NODES], inner_batches, read_tree)


def _check_elements(file: PlyFile) -> None:
    if file.counts.get(_CHECK) != 1 or _CHILDREN not in file.counts:
        raise UnusableLevels("another program has removed a part of them")
    if (version := _columns(file, _CHECK, {"version": "u4"})[0].item()) != VERSION:
        raise UnusableLevels(f"they are of version {version}, and this release reads {VERSION}")
    checksum = 0
    for records in file.batches("vertex"):
        checksum = zlib.crc32(records.view(np.uint8).data, checksum)
    if checksum != _columns(file, _CHECK, {"vertex_crc32": "u4"})[0].item():
        raise UnusableLevels("the splats have been changed")
    if len({ply.read_element(file, each).sh_degree for each in ("vertex", _NODES)}) > 1:
        raise Unreadable(f"has another SH degree in {_NODES} than in vertex. {CUT_OFF}")


def _columns(file: PlyFile, element: str, types: dict[str, str]) -> list[Array]:
    for name, kind in types.items():
        if name not in file.columns(element) or file.dtype(element)[name].str[1:] != kind:
            raise Unreadable(f"lacks the {np.dtype(kind)} column {name} in {element}. {CUT_OFF}")
    count = file.counts[element]
    columns = {name: np.empty(count, kind) for name, kind in types.items()}
    for rows, records in zip(row_slices(count), file.batches(element)):
        for name, column in columns.items():
            column[rows] = records[name]
    return list(columns.values())
