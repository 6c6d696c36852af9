"""Uploads a scene a few rows at a time, for kernels to turn into records."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from ...errors import SplatError
from ...hierarchy import Hierarchy
from ...scene import Scene
from ...support.arrays import Array, row_slices
from ...support.paging import paged_slices, release_pages
from .compile import preprocess_variant
from .constants import BLOCK, PREPROCESS_SPLATS
from .device import Device, DeviceArray
from .structs import SplatKind

_SPLATS_AT_ONCE = 64 * PREPROCESS_SPLATS
_NODES_AT_ONCE = 256 * PREPROCESS_SPLATS
_NULL = np.uint64(0)
_LEAST_RADIUS, _MOST_RADIUS = 1e-9, 1e9  # of a scene whose nodes fit the codes of nodes.cuh


def pack_splats(
    device: Device, scene: Scene, kind: SplatKind, records: Mapping[str, DeviceArray]
) -> None:
    """The records are whole batches. Those past the splats are made never visible."""
    shapes = _shapes(scene)
    if (motion := scene.motion) is not None:
        shapes += [motion.peak_time, motion.duration, motion.path, motion.spin]
    pack_shapes = device.kernel(preprocess_variant(kind), "pack_shapes")
    for rows in row_slices(len(records["bounds"]), _SPLATS_AT_ONCE):
        *given, appearance = (_upload(device, each[rows]) for each in (*shapes, scene.appearance))
        blocks, count = (rows.stop - rows.start) // BLOCK, np.uint32(len(appearance))
        pack_shapes(blocks, *given, records["bounds"][rows], records["bodies"][rows], count)
        _pack_colors(device, kind, appearance, _NULL, records["colors"][rows])
        del given, appearance  # so that the next rows take their place


def pack_nodes(
    device: Device, scene: Scene, kind: SplatKind, records: Mapping[str, DeviceArray]
) -> None:
    """Fills a record for each node of the scene's hierarchy, in the order of its `children`."""
    hierarchy = scene.hierarchy
    assert hierarchy is not None
    if scene.radius and not _LEAST_RADIUS <= scene.radius <= _MOST_RADIUS:
        raise SplatError(
            f"With fps, a GPU draws scenes whose radius is from {_LEAST_RADIUS:g} to "
            f"{_MOST_RADIUS:g}, not {scene.radius:g}. Scale the scene with `transformed` first."
        )
    places = np.empty(len(hierarchy.children), np.uint32)
    for rows in paged_slices(hierarchy.children, size=_NODES_AT_ONCE):
        places[hierarchy.children[rows]] = np.arange(rows.start, rows.stop, dtype=np.uint32)
    pack = device.kernel(preprocess_variant(kind), "pack_nodes")
    targets = records["nodes"], records["children"], records["shapes"]

    def pack_rows(splats: Scene | Hierarchy, rows: slice, first_node: int, *inner: Any) -> None:
        arrays = *_shapes(splats), places[first_node:], splats.appearance
        *given, appearance = (_upload(device, each[rows]) for each in arrays)
        count = len(appearance)
        pack(-(-count // BLOCK), *given, *inner, *targets, np.uint32(count))
        _pack_colors(device, kind, appearance, given[-1], records["colors"])

    for rows in row_slices(len(scene), _NODES_AT_ONCE):
        pack_rows(scene, rows, 0, _NULL, _NULL, _NULL)
    for rows in row_slices(len(hierarchy.errors), _NODES_AT_ONCE):
        spans = hierarchy.first_child[rows.start : rows.stop + 1]
        inner = hierarchy.errors[rows], hierarchy.radii[rows], spans
        pack_rows(hierarchy, rows, len(scene), *(_upload(device, each) for each in inner))


def _shapes(splats: Scene | Hierarchy) -> list[Array]:
    return [splats.local_means, splats.scales, splats.quats, splats.opacities]


def _upload(device: Device, rows: Array) -> DeviceArray:
    on_device = device.upload(rows)
    release_pages(rows)
    return on_device


def _pack_colors(
    device: Device, kind: SplatKind, appearance: DeviceArray, places: Any, colors: DeviceArray
) -> None:
    count, has_sh = len(appearance), appearance.ndim == 3
    blocks = max(1, -(-count * (colors.shape[1] // 4) // BLOCK))
    pack = device.kernel(preprocess_variant(kind), "pack_colors")
    pack(blocks, appearance, places, colors, np.uint32(count), np.uint32(has_sh))
