"""The kernels of one panel, in order, and the mailbox through which the host talks to them."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ... import spec
from ...scene import Scene
from . import layout
from .buffers import SORT_PASSES, Buffers
from .compile import SORT, TRAINING, Variant, preprocess_variant, rasterize_variant
from .device import Device, Work

_PROBE_BLOCKS_PER_MULTIPROCESSOR = 32
MAILBOX_SLOTS = 16  # panels that can be queued at once
_NO_DEMAND = bytes(layout.DEMAND.size)


def usable_multiprocessors(device: Device) -> int:
    """How many multiprocessors the device's stream reaches."""
    slots = 2 * device.multiprocessors  # their numbering has gaps
    is_used = device.upload(np.zeros(slots, np.uint32))
    blocks = _PROBE_BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors
    device.kernel(SORT, "mark_multiprocessors")(blocks, is_used, np.uint32(slots))
    return max(1, int(device.download(is_used).sum()))


def halves_suit(scene: Scene, compute_capability: tuple[int, int]) -> bool:
    """Kernels take floats for the odd batch. Some GPUs and scenes need them throughout."""
    # Before sm_53 there is no half arithmetic, and sm_61 (GeForce 10) has it at 1/64 speed.
    if compute_capability < (5, 3) or compute_capability == (6, 1):
        return False
    sample = scene[:: len(scene) // 10_000 + 1]
    # Bright splats show through the last of the light; faint ones are nearly all edge.
    bright = np.abs(sample.colors - layout.MID_GREY).max(axis=1) > 2 * layout.HALF_COLOR_LIMIT
    faint = sample.opacities[sample.opacities >= spec.MIN_ALPHA] < 2 * spec.MIN_ALPHA
    return bool(bright.sum() <= len(bright) / 100 and faint.sum() <= len(faint) / 2)


class Pipeline:
    """The mailbox holds a Demand, which the kernels fill in, and then a slot for each Frame."""

    def __init__(self, device: Device, scene: Scene, memory_budget: int | None) -> None:
        self._device = device
        self._kind_of_splat = scene.sh_degree, scene.dynamic
        self._halves = halves_suit(scene, device.compute_capability)
        self.buffers = Buffers(device, scene, usable_multiprocessors(device), memory_budget)
        mailbox, self._demand_address = device.mailbox(_slot_offset(MAILBOX_SLOTS))
        self._mailbox = mailbox.data
        self._queued = 0
        self._graphs: dict[tuple[int, bool, str | None], Work] = {}
        self.begin_frame()

    def prepare(self) -> None:
        """Builds the drawing kernels now, so that a GPU which cannot says so at once."""
        self._graph(0, False, None)

    def begin_frame(self) -> None:
        if self._queued:  # an interrupted frame
            self.wait()
        self._mailbox[: layout.DEMAND.size] = _NO_DEMAND

    def launch(self, frame: Sequence[Any], is_deep: bool, mode: str | None) -> int:
        """Queues a panel, and says which slot it took. `frame` has the fields of layout.FRAME."""
        slot = self._post(frame)
        self._graph(slot, is_deep, mode)()
        return slot

    def wait(self) -> tuple[int, ...]:
        """Finishes the queued panels, and gives the fields of the frame's layout.DEMAND."""
        self._device.synchronize()
        self._queued = 0
        return layout.DEMAND.packer.unpack_from(self._mailbox)

    def stages(self, frame: Sequence[Any], is_deep: bool, mode: str | None) -> dict[str, Work]:
        """A panel's stages, for the caller to run before the next wait."""
        return self._stages(self._post(frame), is_deep, mode)

    def limits(self, mode: str | None) -> tuple[int, ...]:
        """The fields of layout.FRAME between the outputs and the panel."""
        buffers = self.buffers
        long_tiles = 0 if mode == TRAINING else buffers.grids.long_tile_capacity
        return self._demand_address, buffers.blend_limit, buffers.chunks, long_tiles

    def grow_to(self, chunks: int) -> None:
        self._graphs.clear()  # they hold the old addresses
        self.buffers.grow_to(chunks)

    @staticmethod
    def sorted_items(is_deep: bool) -> str:
        """The buffer that the sort ends in."""
        return "other_items" if is_deep else "items"

    def _post(self, frame: Sequence[Any]) -> int:
        if self._queued == MAILBOX_SLOTS:
            self.wait()
        slot = self._queued
        layout.FRAME.packer.pack_into(self._mailbox, _slot_offset(slot), *frame)
        self._queued += 1
        return slot

    def _graph(self, slot: int, is_deep: bool, mode: str | None) -> Work:
        key = slot, is_deep, mode
        if key not in self._graphs:
            self._graphs[key] = self._device.record(in_turn(list(self._stages(*key).values())))
        return self._graphs[key]

    def _stages(self, slot: int, is_deep: bool, mode: str | None) -> dict[str, Work]:
        return {
            "preprocess": in_turn(self._preprocess(slot, mode)),
            "depth sort": in_turn(self._depth_sort(is_deep)),
            "binning": in_turn(self._binning(is_deep)),
            "masks": in_turn(self._masks()),
            "rasterize": in_turn(self._rasterize(mode)),
        }

    def _preprocess(self, slot: int, mode: str | None) -> list[Work]:
        if with_depth := mode not in (None, TRAINING):
            self.buffers.make_room_for_depth()
        variant = preprocess_variant(*self._kind_of_splat, with_depth)
        words = self.buffers.arrays["counters"].nbytes // 4
        start = (
            np.uint64(self._demand_address + _slot_offset(slot)),
            "frame",
            "counters",
            np.uint32(words),
        )
        buffers, splats = self.addresses(layout.PREPROCESS_BUFFERS), np.uint32(self.buffers.splats)
        return [
            self.call("start_panel", -(-words // layout.BLOCK), *start, variant=variant),
            self.call(
                "preprocess", self.buffers.grids.preprocess, buffers, splats, variant=variant
            ),
        ]

    def _depth_sort(self, is_deep: bool) -> list[Work]:
        blocks, splats = self.buffers.grids.first_sort, np.uint32(self.buffers.splats)
        counts = self._counts(0)
        launches = [
            self.call("count_low_digit", blocks, "key_of_splat", splats, *counts),
            self.call(
                "sort_low_digit",
                blocks,
                "key_of_splat",
                "rect_of_splat",
                splats,
                *counts,
                "items",
                "counters",
            ),
        ]
        blocks, source, target = self.buffers.grids.sort, "items", "other_items"
        for digit in range(1, SORT_PASSES if is_deep else SORT_PASSES - 1):
            kind, where = ("top", "key_of_splat") if digit == 3 else ("middle", np.uint32(digit))
            arguments = (source, where, "counters", *self._counts(digit))
            launches.append(self.call(f"count_{kind}_digit", blocks, *arguments))
            launches.append(self.call(f"sort_{kind}_digit", blocks, *arguments, target))
            source, target = target, source
        return launches

    def _binning(self, is_deep: bool) -> list[Work]:
        blocks, counts = self.buffers.grids.binning, self._counts(SORT_PASSES)
        arguments = (self.sorted_items(is_deep), "frame", "counters", *counts, "warp_slots")
        return [
            self.call("count_bins", blocks, *arguments),
            self.call("fill_bins", blocks, *arguments, "bin_lists", "splat_of_pair"),
        ]

    def _masks(self) -> list[Work]:
        arguments = ("frame", "bin_lists", "splat_of_pair", "ellipses", "counters", "masks", "jobs")
        return [self.call("mask_tiles", 1 + self.buffers.grids.masks, *arguments)]

    def _rasterize(self, mode: str | None) -> list[Work]:
        grids, launches = self.buffers.grids, [self.call_for_tiles("rasterize", mode)]
        if grids.long_tile_capacity and mode != TRAINING:
            kernel, buffers = "rasterize_long_tiles", self.addresses(layout.RASTER_BUFFERS)
            variant = rasterize_variant(kernel, mode, self._halves, layout.LONG_TILE_WARPS)
            launches.append(self.call(kernel, grids.long_tiles, buffers, variant=variant))
        return launches

    def _counts(self, counting_pass: int) -> tuple[str, np.uint64]:
        return "span_counts", np.uint64(self.buffers.group_counts(counting_pass))

    def addresses(self, struct: layout.Struct) -> Any:
        """A struct whose fields are named after buffers."""
        return struct.by_value([*map(self.buffers.address, struct.fields)])

    def call(self, name: str, blocks: int, *arguments: Any, variant: Variant = SORT) -> Work:
        """A launch for later. A string among the arguments names a buffer."""
        kernel = self._device.kernel(variant, name)
        values = [
            np.uint64(self.buffers.address(a)) if isinstance(a, str) else a for a in arguments
        ]
        return lambda: kernel(blocks, *values)

    def call_for_tiles(self, name: str, mode: str | None, *arguments: Any) -> Work:
        """A launch in which each warp takes a tile at a time."""
        # Blocks of one warp take fewer instructions, but GPUs such as Orin hold too few of them.
        warps = 1 if self._device.resident_blocks >= layout.RASTER_WARPS_PER_SM else 2
        variant = rasterize_variant(name, mode, self._halves, warps)
        blocks, buffers = (
            self.buffers.grids.rasterize // warps,
            self.addresses(layout.RASTER_BUFFERS),
        )
        return self.call(name, blocks, buffers, *arguments, variant=variant)


def _slot_offset(slot: int) -> int:
    return layout.DEMAND.size + slot * layout.FRAME.size


def in_turn(steps: Sequence[Work]) -> Work:
    def run() -> None:
        for step in steps:
            step()

    return run
