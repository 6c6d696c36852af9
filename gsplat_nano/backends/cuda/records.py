"""The renderer's scenes on the GPU, as the records that the preprocess kernel reads."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Sequence

import numpy as np

from ... import spec
from ...scene import Scene
from ...support.arrays import Array
from ...support.paging import paged_slices
from ..draws import SceneObject
from .compile import preprocess_variant
from .constants import CLUSTER_SPLATS, CULL_MARGIN, PREPROCESS_SPLATS
from .device import Device, DeviceArray
from .packing import pack_nodes, pack_splats
from .structs import CLUSTER, OBJECT, SHARE, SplatKind, record_structs

_BLOCKS_PER_MULTIPROCESSOR = 12
_FIRST_ROOM = 64 * PREPROCESS_SPLATS


def kind_of(scene: Scene, is_cut: bool = False) -> SplatKind:
    return SplatKind(scene.sh_degree, scene.dynamic, is_cut)


def record_bytes(scene: Scene, is_cut: bool = False) -> int:
    """For each splat, or each node of its hierarchy."""
    return _record_bytes(kind_of(scene, is_cut))


class Records:
    """Scenes of one kind share their buffers, and a scene that is listed twice is stored once.

    A layer has a slot for each splat of each object, in whole batches. An object that is drawn by
    cuts has `room` slots at most. A view has one layer, or one for each copy that its lens draws.
    """

    def __init__(self, objects: Sequence[SceneObject], multiprocessors: int) -> None:
        self._objects, self._multiprocessors = objects, multiprocessors
        self._stored: dict[Scene, tuple[SplatKind, slice]] = {}
        self._records_of_kind: dict[SplatKind, int] = {}
        self._opacity: dict[Scene, float] = {}
        for scene, hierarchy in {each.scene: each.hierarchy for each in objects}.items():
            kind = kind_of(scene, hierarchy is not None)
            count = _padded(len(scene)) if hierarchy is None else len(hierarchy.children)
            first = self._records_of_kind.get(kind, 0)
            self._stored[scene] = kind, slice(first, first + count)
            self._records_of_kind[kind] = first + count
            self._opacity[scene] = max(
                _most(each.opacities) for each in (scene, hierarchy or scene)
            )
        heights = [each.hierarchy.height for each in objects if each.hierarchy]
        self.levels = max(1, *heights) if heights else 0
        self.arrays: dict[SplatKind, dict[str, DeviceArray]] = {}
        self.lay_out_slots(_FIRST_ROOM)

    def lay_out_slots(self, room: int) -> None:
        """`upload_shares` must follow, once the records are uploaded."""
        self.room = _padded(room)
        self.slots = [_padded(_most_drawn(each, room)) for each in self._objects]
        *self.first_slots, self.slots_per_layer = accumulate(self.slots, initial=0)
        batches = [slots // PREPROCESS_SPLATS for slots in self.slots]
        self.object_of_batch = np.repeat(np.arange(len(batches), dtype=np.int32), batches)
        self.shares = self._shares(_BLOCKS_PER_MULTIPROCESSOR * self._multiprocessors)

    @property
    def nbytes(self) -> int:
        """On the GPU, once they are uploaded."""
        return sum(
            count * _record_bytes(kind)
            + (0 if kind.is_cut else count // CLUSTER_SPLATS * CLUSTER.size)
            + self.shares[kind].nbytes
            for kind, count in self._records_of_kind.items()
        )

    def objects(self) -> Array:
        """An Object for each."""
        table = (OBJECT.type * len(self._objects))()
        for index, (scene, antialiased, dilation, radius, hierarchy) in enumerate(self._objects):
            log_headroom = math.log(max(1, self._opacity[scene] / spec.MIN_ALPHA))
            table[index] = OBJECT(
                origin=tuple(scene.origin),
                first_splat=self._stored[scene][1].start,
                first_slot=self.first_slots[index],
                radius=radius,
                dilation=dilation,
                dilation_reach=math.sqrt(2 * log_headroom * dilation) + CULL_MARGIN,
                antialiased=antialiased,
                roots=len(hierarchy.roots) if hierarchy else 0,
            )
        return np.frombuffer(table, np.uint8)

    def upload(self, device: Device) -> None:
        for kind, count in self._records_of_kind.items():
            self.arrays[kind] = {
                name: device.empty((count, struct.size), np.uint8)
                for name, struct in record_structs(kind).items()
            }
        for scene, (kind, rows) in self._stored.items():
            records = {name: array[rows] for name, array in self.arrays[kind].items()}
            (pack_nodes if kind.is_cut else pack_splats)(device, scene, kind, records)
        device.release_unused_memory()  # before a lasting array takes part of an upload's block
        for kind, count in self._records_of_kind.items():
            if not kind.is_cut:
                arrays = self.arrays[kind]
                arrays["clusters"] = device.empty((count // CLUSTER_SPLATS, CLUSTER.size), np.uint8)
                pack_clusters = device.kernel(preprocess_variant(kind), "pack_clusters")
                pack_clusters(count // PREPROCESS_SPLATS, arrays["bounds"], arrays["clusters"])
        self.upload_shares(device)

    def upload_shares(self, device: Device) -> None:
        for kind, shares in self.shares.items():
            self.arrays[kind]["shares"] = device.upload(shares.view(np.uint8))

    def _shares(self, most_blocks: int) -> dict[SplatKind, Array]:
        """Divides a layer's batches among about `most_blocks`, with a Share for each block."""
        total = len(self.object_of_batch)
        parts: dict[SplatKind, list[Array]] = {kind: [] for kind in self._records_of_kind}
        for index, (each, slots) in enumerate(zip(self._objects, self.slots)):
            (kind, rows), batches = self._stored[each.scene], slots // PREPROCESS_SPLATS
            shares = np.zeros(-(-batches * min(most_blocks, total) // total), SHARE.dtype)
            shares["object"] = index
            shares["first_splat"] = rows.start + PREPROCESS_SPLATS * np.arange(len(shares))
            shares["end_splat"] = rows.start + slots
            shares["stride"] = PREPROCESS_SPLATS * len(shares)
            parts[kind].append(shares)
        return {kind: np.concatenate(shares) for kind, shares in parts.items()}


def _most_drawn(each: SceneObject, room: int) -> int:
    if each.hierarchy is None:
        return len(each.scene)
    return min(len(each.scene), max(room, len(each.hierarchy.roots)))


def _record_bytes(kind: SplatKind) -> int:
    return sum(struct.size for struct in record_structs(kind).values())


def _padded(count: int) -> int:
    """To whole batches, and one at least."""
    return max(1, -(-count // PREPROCESS_SPLATS)) * PREPROCESS_SPLATS


def _most(values: Array) -> float:
    return max(
        (float(values[rows].max()) for rows in paged_slices(values, size=1 << 20)), default=0
    )
