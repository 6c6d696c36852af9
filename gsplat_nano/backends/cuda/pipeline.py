"""The kernels of one panel, in order."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ...scene import Scene
from . import layout
from .buffers import SORT_PASSES, Buffers
from .compile import SORT, Variant, preprocess_variant, rasterize_variant
from .device import Device, Work

_PROBE_BLOCKS_PER_MULTIPROCESSOR = 32


def usable_multiprocessors(device: Device) -> int:
    """How many multiprocessors the device's stream reaches."""
    slots = 2 * device.multiprocessors  # their numbering has gaps
    is_used = device.upload(np.zeros(slots, np.uint32))
    blocks = _PROBE_BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors
    device.kernel(SORT, "mark_multiprocessors")(blocks, is_used, np.uint32(slots))
    return max(1, int(device.download(is_used).sum()))


class Pipeline:
    """Preprocess is launched with the frame as its argument, and passes it on in device memory.

    The other kernels therefore take the same arguments every time, and are launched as one graph.
    """

    def __init__(self, device: Device, scene: Scene, memory_budget: int | None) -> None:
        self._device = device
        self.buffers = buffers = Buffers(
            device, scene, usable_multiprocessors(device), memory_budget
        )
        self._preprocess = device.kernel(
            preprocess_variant(scene.sh_degree, scene.dynamic), "preprocess"
        )
        *pointers, _ = layout.PREPROCESS_BUFFERS.fields
        self._preprocess_buffers = layout.PREPROCESS_BUFFERS.by_value(
            [*map(buffers.address, pointers), buffers.arrays["counters"].nbytes // 4]
        )
        self._graphs: dict[tuple[bool, str | None], Work] = {}
        self._graph(False, None)  # a GPU that cannot build the kernels should say so now

    def launch(self, frame: Sequence[Any], is_deep: bool, depth: str | None) -> None:
        """Queues a panel. `frame` has the fields of layout.FRAME."""
        rest = self._graph(is_deep, depth)
        self.preprocess(frame)
        rest()

    def preprocess(self, frame: Sequence[Any]) -> None:
        blocks = self.buffers.splats // layout.PREPROCESS_SPLATS
        self._preprocess(blocks, layout.FRAME.by_value(frame), self._preprocess_buffers)

    def stages(self, is_deep: bool, depth: str | None) -> dict[str, Work]:
        """What follows preprocess."""
        return {
            "depth sort": _in_turn(self._depth_sort(is_deep)),
            "binning": _in_turn(self._binning(is_deep)),
            "masks": _in_turn(self._masks()),
            "rasterize": _in_turn(self._rasterize(depth)),
        }

    def grow_to(self, chunks: int) -> None:
        self._graphs.clear()  # they hold the old addresses
        self.buffers.grow_to(chunks)

    @staticmethod
    def sorted_items(is_deep: bool) -> str:
        """The buffer that the sort ends in."""
        return "other_items" if is_deep else "items"

    def _graph(self, is_deep: bool, depth: str | None) -> Work:
        if (is_deep, depth) not in self._graphs:
            stages = list(self.stages(is_deep, depth).values())
            self._graphs[is_deep, depth] = self._device.record(_in_turn(stages))
        return self._graphs[is_deep, depth]

    def _depth_sort(self, is_deep: bool) -> list[Work]:
        blocks, splats = self.buffers.grids.first_sort, np.uint32(self.buffers.splats)
        counts = self._counts(0)
        launches = [
            self._call("count_low_digit", blocks, "key_of_splat", splats, *counts),
            self._call(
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
            launches.append(self._call(f"count_{kind}_digit", blocks, *arguments))
            launches.append(self._call(f"sort_{kind}_digit", blocks, *arguments, target))
            source, target = target, source
        return launches

    def _binning(self, is_deep: bool) -> list[Work]:
        blocks = self.buffers.grids.binning
        arguments = (
            self.sorted_items(is_deep),
            "frame",
            "counters",
            *self._counts(SORT_PASSES),
            "warp_slots",
        )
        return [
            self._call("count_bins", blocks, *arguments),
            self._call("fill_bins", blocks, *arguments, "bin_lists", "splat_of_pair"),
        ]

    def _masks(self) -> list[Work]:
        arguments = ("frame", "bin_lists", "splat_of_pair", "ellipses", "counters", "masks", "jobs")
        return [self._call("mask_tiles", 1 + self.buffers.grids.masks, *arguments)]

    def _rasterize(self, depth: str | None) -> list[Work]:
        grids = self.buffers.grids
        variant = rasterize_variant(depth, self._device.compute_capability)
        buffers = layout.RASTER_BUFFERS.by_value(
            [*map(self.buffers.address, layout.RASTER_BUFFERS.fields)]
        )
        launches = [self._call("rasterize", grids.rasterize, buffers, variant=variant)]
        if grids.long_tile_capacity:
            launches.append(
                self._call("rasterize_long_tiles", grids.long_tiles, buffers, variant=variant)
            )
        return launches

    def _counts(self, counting_pass: int) -> tuple[str, np.uint64]:
        return "span_counts", np.uint64(self.buffers.group_counts(counting_pass))

    def _call(self, name: str, blocks: int, *arguments: Any, variant: Variant = SORT) -> Work:
        """A launch for later. A string among the arguments names a buffer."""
        kernel: Callable[..., None] = self._device.kernel(variant, name)
        values = [
            np.uint64(self.buffers.address(a)) if isinstance(a, str) else a for a in arguments
        ]
        return lambda: kernel(blocks, *values)


def _in_turn(steps: Sequence[Work]) -> Work:
    def run() -> None:
        for step in steps:
            step()

    return run
