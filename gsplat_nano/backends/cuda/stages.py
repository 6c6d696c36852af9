"""The kernel launches of one pass, stage by stage."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple, Sequence

import numpy as np

from . import constants, structs
from .buffers import SORT_PASSES, Buffers, Grids
from .compile import (
    SORT,
    Variant,
    choose_variant,
    lens_after_preprocess,
    long_tile_warps,
    preprocess_variant,
)
from .cstruct import Struct
from .device import Device, Work
from .records import Records


class Plan(NamedTuple):
    """All that a pass's launches depend on. The rest is in its Frame."""

    layers: int = 1
    lens: str = "pinhole"
    depth: str | None = None
    sorts_top_digit: bool = False
    has_blind_pixels: bool = False
    in_slabs: bool = False
    notes_cover: bool = False
    for_backward: bool = False
    chooses: bool = False  # it only chooses cuts, and draws nothing

    @property
    def sorted_items(self) -> str:
        """The buffer that the sort ends in."""
        return "items" if self.sorts_top_digit else "other_items"

    def splits_long_tiles(self, grids: Grids) -> bool:
        """A cut merges the many small splats that make a tile long."""
        is_worth_it = (grids.splits_long_tiles or self.in_slabs) and not self.notes_cover
        return is_worth_it and not self.for_backward


class Stages:
    def __init__(self, device: Device, records: Records, buffers: Buffers, fp16: bool) -> None:
        self._device, self._records, self._buffers, self._fp16 = device, records, buffers, fp16

    def of(self, plan: Plan, posted: int) -> dict[str, Work]:
        """`posted` is the address of the Frame, in the host's memory."""
        if plan.chooses:
            return {"choose": in_turn(self._choose(plan, posted))}
        if plan.depth:
            self._buffers.hold_depth()
        return {
            "preprocess": in_turn(self._preprocess(plan, posted)),
            "depth sort": in_turn(self._depth_sort(plan)),
            "binning": in_turn(self._binning(plan)),
            "masks": self._masks(plan),
            "rasterize": in_turn(self._rasterize(plan)),
        }

    def call(self, name: str, blocks: int, *arguments: Any, variant: Variant = SORT) -> Work:
        """A launch for later. A string among the arguments names a buffer; an int is a uint."""
        kernel, values = self._device.kernel(variant, name), [*map(self._argument, arguments)]
        return lambda: kernel(blocks, *values)

    def call_for_tiles(self, name: str, plan: Plan, *arguments: Any) -> Work:
        """A launch in which each warp takes a tile at a time."""
        # Blocks of one warp take fewer instructions, but GPUs such as Orin hold too few of them.
        warps = 1 if self._device.resident_blocks >= constants.RASTER_WARPS_PER_SM else 2
        blocks = self._buffers.grids(plan.layers).rasterize // warps
        variant, buffers = (
            self._rasterizer(name, warps, plan),
            self.addresses(structs.RASTER_BUFFERS),
        )
        return self.call(name, blocks, buffers, *arguments, variant=variant)

    def addresses(
        self, struct: Struct, kind: structs.SplatKind | None = None, /, **given: int
    ) -> Any:
        """A struct whose fields are `given`, or named after buffers or the records of a kind."""
        arrays = {**self._buffers.arrays, **(self._records.arrays[kind] if kind else {})}
        known = {**{name: self._device.address(array) for name, array in arrays.items()}, **given}
        return struct.argument(**{name: known[name] for name in struct.fields})

    def _argument(self, given: Any) -> Any:
        if isinstance(given, str):
            return np.uint64(self._buffers.address(given))
        return np.uint32(given) if isinstance(given, int) else given

    def _start_frame(self, plan: Plan, posted: int, zeroed: str, size: int) -> Work:
        objects, quads = len(self._records.slots), size // 16
        draws = plan.layers * objects
        arguments = np.uint64(posted), "frame", "objects", objects, "draws", draws, zeroed, quads
        variant = preprocess_variant(next(iter(self._records.shares)), plan.lens, plan.depth)
        blocks = -(-max(quads, draws) // constants.BLOCK)
        return self.call(
            "start_frame", blocks, *arguments, variant=variant._replace(in_slabs=plan.in_slabs)
        )

    def _choose(self, plan: Plan, posted: int) -> list[Work]:
        records, size = self._records, self._buffers.arrays["cut_counts"].nbytes
        return [self._start_frame(plan, posted, "cut_counts", size)] + [
            self.call(
                "choose_level",
                plan.layers * len(shares),
                self.addresses(structs.CUT_BUFFERS, kind),
                *(plan.layers, len(records.slots), level, records.levels),
                variant=choose_variant(plan.lens),
            )
            for kind, shares in records.shares.items()
            if kind.is_cut
            for level in range(records.levels)
        ]

    def _preprocess(self, plan: Plan, posted: int) -> list[Work]:
        records = self._records
        variants = {
            kind: preprocess_variant(kind, plan.lens, plan.depth)._replace(in_slabs=plan.in_slabs)
            for kind in records.shares
        }
        grids = self._buffers.grids(plan.layers)
        launches = [self._start_frame(plan, posted, "counters", sum(grids.counters.values()))]
        given = self._buffers.counter_addresses(plan.layers)
        if not (plan.depth or plan.sorts_top_digit or plan.notes_cover):
            given["key_of_slot"] = 0

        def call(name: str, kind: structs.SplatKind, *arguments: Any) -> Work:
            absent = dict.fromkeys(("bounds", "bodies", "clusters") if kind.is_cut else (), 0)
            buffers = self.addresses(structs.PREPROCESS_BUFFERS, kind, **given, **absent)
            blocks = plan.layers * len(records.shares[kind])
            return self.call(name, blocks, buffers, *arguments, variant=variants[kind])

        if plan.in_slabs:
            samples = np.uint64(given["depth_samples"])
            launches += [call("sample_depths", kind, samples) for kind in variants]
            launches.append(self.call("start_slab", 2, "frame", samples, "counters"))
        sizes = plan.layers, len(records.slots), grids.batches_per_span
        for kind, variant in variants.items():
            cut = (self.addresses(structs.CUT_BUFFERS, kind), records.levels) if kind.is_cut else ()
            launches.append(call(variant.module, kind, *sizes, *cut))
        return launches

    def _depth_sort(self, plan: Plan) -> list[Work]:
        grids = self._buffers.grids(plan.layers)
        counters = self._buffers.counter_addresses(plan.layers)
        call = partial(self.call, variant=SORT._replace(long_batches=grids.sorts_long_batches))
        items = [self._buffers.address(name) for name in ("items", "other_items")]

        def buffers(digit: int, **counts: int) -> Any:
            source, target = items[digit % 2], items[1 - digit % 2]
            return self.addresses(structs.SORT_BUFFERS, source=source, target=target, **counts)

        first = buffers(
            0,
            span_counts=counters["first_span_counts"],
            group_counts=counters["first_group_counts"],
        )
        rows = np.uint64(counters["rows_of_batch"]), grids.batches, grids.batches_per_span
        launches = [call("sort_digit_0", grids.first_sort, first, *rows)]
        for digit in range(1, SORT_PASSES if plan.sorts_top_digit else SORT_PASSES - 1):
            later = buffers(digit, group_counts=counters[f"group_counts {digit}"])
            launches += [
                call(f"{step}_digit_{digit}", grids.sort, later) for step in ("count", "sort")
            ]
        return launches

    def _binning(self, plan: Plan) -> list[Work]:
        blocks = self._buffers.grids(plan.layers).binning
        groups = np.uint64(self._buffers.counter_addresses(plan.layers)["bin_group_counts"])
        arguments = plan.sorted_items, "frame", "counters", "span_counts", groups, "warp_starts"
        return [
            self.call("count_bins", blocks, *arguments),
            self.call("fill_bins", blocks, *arguments, "bin_lists", "slot_of_pair"),
        ]

    def _masks(self, plan: Plan) -> Work:
        arguments = ("frame", "bin_lists", "slot_of_pair", "ellipses", "counters", "masks", "jobs")
        blocks, lens = 1 + self._buffers.grids(plan.layers).masks, lens_after_preprocess(plan.lens)
        return self.call("mask_tiles", blocks, *arguments, variant=SORT._replace(lens=lens))

    def _rasterize(self, plan: Plan) -> list[Work]:
        grids, launches = self._buffers.grids(plan.layers), [self.call_for_tiles("rasterize", plan)]
        if plan.splits_long_tiles(grids):
            name, buffers = "rasterize_long_tiles", self.addresses(structs.RASTER_BUFFERS)
            variant = self._rasterizer(name, long_tile_warps(self._device.compute_capability), plan)
            launches.append(self.call(name, grids.long_tiles, buffers, variant=variant))
        if plan.has_blind_pixels:
            launches.append(self.call("clear_blind_pixels", grids.masks, "frame"))
        if plan.notes_cover:
            objects, variant = len(self._records.slots), choose_variant(plan.lens)
            launches.append(
                self.call("keep_draws", objects, "draws", "earlier_draws", variant=variant)
            )
        return launches

    def _rasterizer(self, module: str, warps: int, plan: Plan) -> Variant:
        fp16 = self._fp16 and not plan.for_backward
        return Variant(
            module,
            warps,
            lens=lens_after_preprocess(plan.lens),
            depth=plan.depth,
            fp16=fp16,
            for_backward=plan.for_backward,
            in_slabs=plan.in_slabs,
            notes_cover=plan.notes_cover,
        )


def in_turn(steps: Sequence[Work]) -> Work:
    def run() -> None:
        for step in steps:
            step()

    return run
