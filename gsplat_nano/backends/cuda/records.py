"""The renderer's scenes on the GPU, as the records that the preprocess kernel reads."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Sequence

import numpy as np

from ... import spec
from ...scene import Scene
from ...support.arrays import Array, row_slices
from ..draws import SceneObject
from .compile import preprocess_variant
from .constants import BLOCK, CLUSTER_SPLATS, CULL_MARGIN, PREPROCESS_SPLATS
from .device import Device, DeviceArray
from .structs import CLUSTER, OBJECT, SHARE, SplatKind, record_structs

_SPLATS_AT_ONCE = 64 * PREPROCESS_SPLATS
_BLOCKS_PER_MULTIPROCESSOR = 12


def kind_of(scene: Scene) -> SplatKind:
    return SplatKind(scene.sh_degree, scene.dynamic)


def record_bytes(scene: Scene) -> int:
    """For each splat."""
    return sum(struct.size for struct in record_structs(kind_of(scene)).values())


def _batches(scene: Scene) -> int:
    return max(1, -(-len(scene) // PREPROCESS_SPLATS))


class Records:
    """Scenes of one kind share their buffers, and a scene that is listed twice is stored once.

    Each is padded to whole batches. A layer has a slot for each record of each object. A view has
    one layer, or one for each copy that its lens draws.
    """

    def __init__(self, objects: Sequence[SceneObject], multiprocessors: int) -> None:
        self._objects = objects
        self._first_splat: dict[Scene, int] = {}
        self._splats_of_kind: dict[SplatKind, int] = {}
        for scene in dict.fromkeys(each.scene for each in objects):
            first = self._first_splat[scene] = self._splats_of_kind.get(kind_of(scene), 0)
            self._splats_of_kind[kind_of(scene)] = first + _batches(scene) * PREPROCESS_SPLATS
        batches = [_batches(each.scene) for each in objects]
        *self.first_slots, self.slots_per_layer = (
            PREPROCESS_SPLATS * count for count in accumulate(batches, initial=0)
        )
        self.object_of_batch = np.repeat(np.arange(len(objects), dtype=np.int32), batches)
        self.shares = self._shares(_BLOCKS_PER_MULTIPROCESSOR * multiprocessors)
        self.arrays: dict[SplatKind, dict[str, DeviceArray]] = {}

    @property
    def nbytes(self) -> int:
        """On the GPU, once they are uploaded."""
        splats = sum(_batches(s) * PREPROCESS_SPLATS * record_bytes(s) for s in self._first_splat)
        clusters = sum(self._splats_of_kind.values()) // CLUSTER_SPLATS * CLUSTER.size
        return splats + clusters + sum(shares.nbytes for shares in self.shares.values())

    def objects(self) -> Array:
        """An Object for each."""
        table = (OBJECT.type * len(self._objects))()
        opacity = {scene: float(scene.opacities.max(initial=0)) for scene in self._first_splat}
        for index, (scene, antialiased, dilation, radius) in enumerate(self._objects):
            log_headroom = math.log(max(1, opacity[scene] / spec.MIN_ALPHA))
            table[index] = OBJECT(
                origin=tuple(scene.origin),
                first_splat=self._first_splat[scene],
                first_slot=self.first_slots[index],
                radius=radius,
                dilation=dilation,
                dilation_reach=math.sqrt(2 * log_headroom * dilation) + CULL_MARGIN,
                antialiased=antialiased,
            )
        return np.frombuffer(table, np.uint8)

    def upload(self, device: Device) -> None:
        for kind, splats in self._splats_of_kind.items():
            self.arrays[kind] = {
                name: device.empty((splats, struct.size), np.uint8)
                for name, struct in record_structs(kind).items()
            }
            clusters = splats // CLUSTER_SPLATS, CLUSTER.size
            self.arrays[kind]["clusters"] = device.empty(clusters, np.uint8)
            self.arrays[kind]["shares"] = device.upload(self.shares[kind].view(np.uint8))
        for scene, first in self._first_splat.items():
            self._pack(device, scene, first)
        for kind, splats in self._splats_of_kind.items():
            arrays = self.arrays[kind]
            pack_clusters = device.kernel(preprocess_variant(kind), "pack_clusters")
            pack_clusters(splats // PREPROCESS_SPLATS, arrays["bounds"], arrays["clusters"])
        device.synchronize()
        device.release_unused_memory()

    def _pack(self, device: Device, scene: Scene, first: int) -> None:
        shapes = [scene.local_means, scene.scales, scene.quats, scene.opacities]
        if (motion := scene.motion) is not None:
            shapes += [motion.peak_time, motion.duration, motion.path, motion.spin]
        kind = kind_of(scene)
        bounds, bodies, colors = (self.arrays[kind][name][first:] for name in record_structs(kind))
        pack_shapes = device.kernel(preprocess_variant(kind), "pack_shapes")
        pack_colors = device.kernel(preprocess_variant(kind), "pack_colors")
        pairs, has_sh = colors.shape[1] // 4, np.uint32(scene.has_sh)
        for rows in row_slices(_batches(scene) * PREPROCESS_SPLATS, _SPLATS_AT_ONCE):
            *given, appearance = (device.upload(each[rows]) for each in (*shapes, scene.appearance))
            blocks, count = (rows.stop - rows.start) // BLOCK, np.uint32(len(appearance))
            pack_shapes(blocks, *given, bounds[rows], bodies[rows], count)
            pack_colors(blocks * pairs, appearance, colors[rows], count, has_sh)
            del given, appearance  # so that the next rows take their place

    def _shares(self, most_blocks: int) -> dict[SplatKind, Array]:
        """Divides a layer's batches among about `most_blocks`, with a Share for each block."""
        total = len(self.object_of_batch)
        parts: dict[SplatKind, list[Array]] = {kind: [] for kind in self._splats_of_kind}
        for index, (scene, *_) in enumerate(self._objects):
            first, batches = self._first_splat[scene], _batches(scene)
            shares = np.zeros(-(-batches * min(most_blocks, total) // total), SHARE.dtype)
            shares["object"] = index
            shares["first_splat"] = first + PREPROCESS_SPLATS * np.arange(len(shares))
            shares["end_splat"] = first + PREPROCESS_SPLATS * batches
            shares["stride"] = PREPROCESS_SPLATS * len(shares)
            parts[kind_of(scene)].append(shares)
        return {kind: np.concatenate(shares) for kind, shares in parts.items()}
