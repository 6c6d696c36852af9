"""The GPU memory that a renderer holds, and the grids that it is sized for."""

from __future__ import annotations

from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...errors import GpuFullError, SplatError
from ..cuts import PRIORITY_BINS
from . import constants, structs
from .constants import BLOCK, MAX_BINS, SPANS_PER_GROUP
from .device import Device, DeviceArray
from .records import Records

SORT_PASSES = 4
MAX_SLOTS = 1 << constants.SLOT_BITS
_DIGITS = 1 << constants.DIGIT_BITS
_CHUNK_BYTES = 4 * BLOCK + structs.CHUNK_MASKS.size
_MOST_SPANS = 256
_MOST_MASK_RUNS = 790  # as many blocks as an H100 holds at once
_SLOTS_PER_EXTRA_SPAN = 16384  # so many make more spans pay again, in binning

# About 70 ms of blending on a Nano, whose watchdog ends a kernel after 5 s.
_BLENDS_PER_MULTIPROCESSOR = 16_000_000
_SLOTS_PER_MULTIPROCESSOR = 250_000  # a pass of several layers gains little from more
_MOST_PAIRS = 16_000_000  # or two for each slot; beyond that, more passes cost little
_GROWTH = 1.25


class Grids(NamedTuple):
    """Blocks for each stage. They loop over the work, so one graph serves every frame."""

    batches: int  # of slots
    most_first_spans: int  # unlike their number, this never falls as the slots grow
    sort: int
    sorts_long_batches: bool  # pays once the items outgrow the cache, if two blocks an SM suffice
    binning: int
    masks: int
    rasterize: int  # in warps
    long_tiles: int
    long_tile_capacity: int
    splits_long_tiles: bool  # on a small GPU, only a slab has so few that they hold up the rest

    @classmethod
    def filling(cls, multiprocessors: int, slots: int) -> Grids:
        # Each block of a counting sort reads the others' counts, so more of them stop paying.
        sort = min(3 * multiprocessors, _MOST_SPANS)
        # Culled splats cluster, so the first pass needs smaller spans to stay balanced.
        batches = slots // constants.PREPROCESS_SPLATS
        first_spans = max(
            sort, min(slots // 49152, _MOST_SPANS), -(-batches // constants.MAX_FIRST_SPAN)
        )
        raster_warps = constants.RASTER_WARPS_PER_SM * multiprocessors
        return cls(
            batches=batches,
            most_first_spans=min(first_spans, batches),
            sort=min(sort, batches),
            sorts_long_batches=slots > 4_000_000 and sort <= 2 * multiprocessors,
            binning=max(
                min(max(4 * multiprocessors, slots // 32768), _MOST_SPANS),
                min(slots // _SLOTS_PER_EXTRA_SPAN, 12 * multiprocessors),
                -(-slots // constants.MAX_BINNING_SPAN),
            ),
            # Millions of slots need shorter runs of chunks, so that the blocks end together.
            masks=min(20 * multiprocessors, _MOST_MASK_RUNS) * min(max(1, slots // 1_000_000), 16),
            rasterize=raster_warps,
            long_tiles=2 * multiprocessors,
            long_tile_capacity=2 * raster_warps,
            splits_long_tiles=multiprocessors > 2,
        )

    @property
    def batches_per_span(self) -> int:
        """In the sort's first pass."""
        return -(-self.batches // self.most_first_spans)

    @property
    def first_sort(self) -> int:
        return -(-self.batches // self.batches_per_span)

    @property
    def counters(self) -> dict[str, int]:
        """The parts of the buffer `counters`, which each pass zeroes, with their bytes."""

        def groups(spans: int) -> int:
            return -(-spans // SPANS_PER_GROUP)

        return {
            "totals": structs.TOTALS.size,
            "depth_samples": 4 * constants.DEPTH_CELLS,
            "rows_of_batch": 16 * -(-self.batches // 4),
            "first_span_counts": 4 * _DIGITS * self.most_first_spans,
            "first_group_counts": 4 * _DIGITS * groups(self.most_first_spans),
            **{f"group_counts {n}": 4 * _DIGITS * groups(self.sort) for n in range(1, SORT_PASSES)},
            "bin_group_counts": 4 * MAX_BINS * groups(self.binning),
        }


class Buffers:
    """Slots for some number of layers, and pairs as frames need them, within the budget."""

    def __init__(
        self, device: Device, records: Records, multiprocessors: int, budget: int | None
    ) -> None:
        self._device, self._records, self.budget = device, records, budget
        self._multiprocessors = multiprocessors
        self._objects = records.objects()
        self._check_limits(1)
        records.upload(device)
        self.arrays: dict[str, DeviceArray] = {}
        self.layers = self.chunks = 0
        self.generation = 0  # counts the times that the slots' buffers were replaced
        self._allocate_slots(1)

    @property
    def nbytes(self) -> int:
        return self._records.nbytes + sum(array.nbytes for array in self.arrays.values())

    def address(self, name: str) -> int:
        return self._device.address(self.arrays[name])

    def counter_addresses(self, layers: int) -> dict[str, int]:
        parts = self.grids(layers).counters
        return dict(zip(parts, accumulate(parts.values(), initial=self.address("counters"))))

    def grids(self, layers: int) -> Grids:
        return Grids.filling(self._multiprocessors, layers * self._records.slots_per_layer)

    def layers_that_fit(self, needed: int, wanted: int) -> int:
        """How many one pass should draw. Beyond those needed, half the room is left for pairs."""
        if needed > self.layers:
            self._check_limits(needed)
        most_slots = min(MAX_SLOTS, _SLOTS_PER_MULTIPROCESSOR * self._multiprocessors)
        layers = max(needed, min(wanted, most_slots // self._records.slots_per_layer))
        least = max(needed, self.layers)
        while layers > least and (
            2 * self._least_bytes(layers) - self._least_bytes(1) > self._limit(self.nbytes)
        ):
            layers = max(layers // 2, least)
        return layers

    def hold_layers(self, needed: int, layers: int) -> None:
        """Makes room for `layers`, or if the GPU refuses, for no more than it had or needs."""
        held = max(needed, self.layers)
        try:
            self._allocate_slots(layers)
        except GpuFullError:
            self._allocate_slots(held)

    def hold_room(self, room: int) -> None:
        """Gives each object that is drawn by cuts that many slots, or as many as fit."""
        records, held, limit = self._records, self._records.room, self._limit(self.nbytes)
        records.lay_out_slots(room)
        while records.room > held and (
            self._least_bytes(self.layers) > limit
            or self.layers * records.slots_per_layer > MAX_SLOTS
        ):
            records.lay_out_slots(max(held, records.room * 3 // 4))
        self._objects = records.objects()
        records.upload_shares(self._device)
        self._allocate_slots(self.layers)

    def hold_depth(self) -> None:
        if not self.arrays["depth_terms"].nbytes:
            self.arrays["depth_terms"] = self._device.empty(
                self._depth_bytes(self.layers), np.uint8
            )

    def scratch(self, name: str, size: int) -> DeviceArray:
        """At least that many bytes, which the next frame may overwrite."""
        if name not in self.arrays or self.arrays[name].nbytes < size:
            self.arrays.pop(name, None)  # so that both are never held
            self.arrays[name] = self._device.empty(size, np.uint8)
        return self.arrays[name]

    @property
    def max_chunks(self) -> int:
        """What the pair lists may grow to now. Free memory changes, so no reading is kept."""
        slots = self.layers * self._records.slots_per_layer
        held = max(self.chunks, slots // BLOCK)
        # Pairs that would pass the blend limit anyway need no room.
        useful = min(self.blend_limit // 2, max(_MOST_PAIRS, 2 * slots)) // BLOCK
        fixed = self._least_bytes(self.layers) - slots // BLOCK * _CHUNK_BYTES
        room = (self._limit(fixed) - fixed) // _CHUNK_BYTES
        return max(held, min(room, useful)) if room > _GROWTH * held else held

    def hold_chunks(self, chunks: int) -> None:
        """Makes room for that many chunks of pairs, or for as many as the budget and GPU allow."""
        held = max(self.chunks, self.layers * self._records.slots_per_layer // BLOCK)
        with suppress(GpuFullError):
            return self._allocate_pairs(min(int(chunks * _GROWTH), self.max_chunks))
        self._allocate_pairs(held)

    def _check_limits(self, layers: int) -> None:
        what = "this scene" if layers == 1 else "a panorama of this scene"
        if layers * self._records.slots_per_layer > MAX_SLOTS:
            raise SplatError(
                f"The GPU draws at most {MAX_SLOTS:,} splats at once, and {what} has more. Each "
                f"object counts in whole batches of {constants.PREPROCESS_SPLATS:,}, and twice "
                "in a panorama. Join the small objects, or use fewer splats."
            )
        if self.budget is not None and self.budget < (least := self._least_bytes(layers)):
            raise SplatError(
                f"memory_budget is {self.budget:,} bytes, and {what} needs at least {least:,}. "
                "Raise it, or load the scene with a lower sh_degree."
            )

    def _limit(self, fixed: int) -> int:
        """The most bytes to hold. With no budget: `fixed`, and half of what else could be had."""
        available = self.nbytes + self._device.free_memory()
        return (fixed + available) // 2 if self.budget is None else min(self.budget, available)

    def _sizes(self, layers: int) -> dict[str, int]:
        slots, grids = layers * self._records.slots_per_layer, self.grids(layers)
        objects, levels = len(self._records.slots), self._records.levels
        for_cuts = {
            "earlier_draws": structs.DRAW.size * objects,
            "chosen": 4 * slots,
            "cut_counts": 16 * -(-(PRIORITY_BINS + layers * objects * (levels + 1)) // 4),
        }
        return {
            **(for_cuts if levels else {}),
            "frame": structs.FRAME.size,
            "draws": structs.DRAW.size * layers * objects,
            "counters": sum(grids.counters.values()),
            "span_counts": 4 * max(grids.sort * _DIGITS, grids.binning * MAX_BINS),
            "ellipses": structs.ELLIPSE.size * slots,
            "depth_terms": 0,  # within the budget, but only taken once depth is asked for
            "key_of_slot": 4 * slots,
            "items": 8 * slots,
            "other_items": 8 * slots,
            "bin_lists": structs.BIN_LISTS.size,
            "warp_starts": structs.WARP_STARTS.size * grids.binning,
            "jobs": structs.JOB.size * MAX_BINS,
            "long_tiles": constants.LONG_TILE_BYTES * grids.long_tile_capacity,
        }

    def _depth_bytes(self, layers: int) -> int:
        return structs.DEPTH_TERMS.size * layers * self._records.slots_per_layer

    def _least_bytes(self, layers: int) -> int:
        """With room for one pair a slot."""
        records = self._records
        tables = self._objects.nbytes + layers * records.object_of_batch.nbytes
        pairs = layers * records.slots_per_layer // BLOCK * _CHUNK_BYTES
        slots = sum(self._sizes(layers).values()) + self._depth_bytes(layers)
        return records.nbytes + tables + slots + pairs

    def _allocate_slots(self, layers: int) -> None:
        device, records = self._device, self._records
        # The old buffers go first, so that both are never held.
        self.layers = self.chunks = 0
        self.arrays.clear()
        self.generation += 1
        device.release_unused_memory()
        for name, size in self._sizes(layers).items():
            self.arrays[name] = device.empty(size, np.uint8)
        self.arrays["objects"] = device.upload(self._objects)
        self.arrays["object_of_batch"] = device.upload(np.tile(records.object_of_batch, layers))
        slots = layers * records.slots_per_layer
        self.blend_limit = max(_BLENDS_PER_MULTIPROCESSOR * self._multiprocessors, 4 * slots)
        self._allocate_pairs(0)
        self.layers = layers  # only now is every buffer there
        self.hold_chunks(slots // BLOCK + MAX_BINS)

    def _allocate_pairs(self, chunks: int) -> None:
        self.chunks = 0
        self.arrays["slot_of_pair"] = self.arrays["masks"] = self._device.empty(0, np.uint8)
        self._device.release_unused_memory()
        self.arrays["slot_of_pair"] = self._device.empty(chunks * BLOCK, np.uint32)
        self.arrays["masks"] = self._device.empty(chunks * structs.CHUNK_MASKS.size, np.uint8)
        self.chunks = chunks
