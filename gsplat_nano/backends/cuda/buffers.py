"""The GPU memory that a renderer holds, and the grids that it is sized for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...errors import GpuFullError, SplatError
from ...scene import Scene
from . import layout, packing
from .device import Device, DeviceArray

SORT_PASSES = 4
_DIGITS = 1 << layout.DIGIT_BITS
_CHUNK_BYTES = 4 * layout.BLOCK + layout.CHUNK_MASK_BYTES
_MOST_SPANS = 256

# About 70 ms of blending on a Nano, whose watchdog ends a kernel after 5 s.
_BLENDS_PER_MULTIPROCESSOR = 16_000_000
_MOST_PAIRS = 16_000_000  # or two for each splat; beyond that, panels cost little
_GROWTH = 1.25


class Grids(NamedTuple):
    """Blocks for each stage. They loop over the work, so one graph serves every frame."""

    preprocess: int
    first_sort: int
    sort: int
    binning: int
    masks: int
    rasterize: int  # in warps
    long_tiles: int
    long_tile_capacity: int  # none on a GPU so small that one long tile cannot hold up the rest

    @classmethod
    def filling(cls, multiprocessors: int, splats: int) -> Grids:
        # Each block of a counting sort reads the others' counts, so more of them stop paying.
        sort = min(3 * multiprocessors, _MOST_SPANS)
        raster_warps = layout.RASTER_WARPS_PER_SM * multiprocessors
        return cls(
            preprocess=min(splats // layout.PREPROCESS_SPLATS, 24 * multiprocessors),
            # Culled splats cluster, so the first pass needs smaller spans to stay balanced.
            first_sort=min(max(sort, splats // 49152), _MOST_SPANS),
            sort=sort,
            binning=max(
                min(max(4 * multiprocessors, splats // 32768), _MOST_SPANS),
                -(-splats // layout.MAX_BINNING_SPAN),
            ),
            masks=min(20 * multiprocessors, 1024),
            rasterize=raster_warps,
            long_tiles=4 * multiprocessors,
            long_tile_capacity=raster_warps if multiprocessors > 2 else 0,
        )


class Buffers:
    """All but the pair lists have a fixed size. Those grow as frames need, within the budget."""

    def __init__(
        self, device: Device, scene: Scene, multiprocessors: int, budget: int | None
    ) -> None:
        self._device = device
        self.splats = splats = packing.padded_count(scene)
        self.grids = grids = Grids.filling(multiprocessors, splats)
        self.blend_limit = max(_BLENDS_PER_MULTIPROCESSOR * multiprocessors, 4 * splats)

        # The counters are zeroed together: the totals, then each counting pass's groups.
        sort_groups = -(-grids.first_sort // layout.SPANS_PER_GROUP) * _DIGITS
        bin_groups = -(-grids.binning // layout.SPANS_PER_GROUP) * layout.MAX_BINS
        self._group_offsets = [
            layout.TOTALS.size + 4 * sort_groups * n for n in range(SORT_PASSES + 1)
        ]
        sizes = {
            "frame": layout.FRAME.size,
            "counters": self._group_offsets[-1] + 4 * bin_groups,
            "span_counts": 4 * max(grids.first_sort * _DIGITS, grids.binning * layout.MAX_BINS),
            "ellipses": layout.ELLIPSE_BYTES * splats,
            "depth_terms": 0,  # within the budget, but only taken once depth is asked for
            "key_of_splat": 4 * splats,
            "rect_of_splat": 4 * splats,
            "items": 8 * splats,
            "other_items": 8 * splats,
            "bin_lists": 8 * layout.MAX_BINS,
            "warp_slots": layout.WARP_SLOTS_BYTES * grids.binning * layout.MAX_BINS,
            "jobs": layout.JOB_BYTES * layout.MAX_BINS,
            "long_tiles": layout.LONG_TILE_BYTES * grids.long_tile_capacity,
        }
        fixed = (
            sum(sizes.values()) + (packing.record_bytes(scene) + layout.DEPTH_TERMS_BYTES) * splats
        )
        fewest_chunks = splats // layout.BLOCK
        least = fixed + fewest_chunks * _CHUNK_BYTES
        if budget is not None and budget < least:
            raise SplatError(
                f"memory_budget is {budget:,} bytes, and this scene needs at least {least:,}. "
                "Raise it, or load the scene with a lower sh_degree."
            )
        # Pairs that would pass the blend limit anyway need no room.
        useful_chunks = min(self.blend_limit // 2, max(_MOST_PAIRS, 2 * splats)) // layout.BLOCK
        budgeted_chunks = useful_chunks if budget is None else (budget - fixed) // _CHUNK_BYTES
        self._budgeted_chunks = min(budgeted_chunks, useful_chunks)
        self._share_of_free = 0.5 if budget is None else 1

        self.arrays: dict[str, DeviceArray] = {
            **packing.upload(device, scene),
            **{name: device.empty(size, np.uint8) for name, size in sizes.items()},
        }
        self.chunks = 0
        self.grow_to(fewest_chunks + layout.MAX_BINS)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())

    @property
    def max_chunks(self) -> int:
        """What the lists may grow to now. Free memory comes and goes, so no reading is kept."""
        held = max(self.chunks, self.splats // layout.BLOCK)
        room = int(self._share_of_free * (self.chunks + self._device.free_memory() / _CHUNK_BYTES))
        return min(room if room > _GROWTH * held else held, self._budgeted_chunks)

    def address(self, name: str) -> int:
        return self._device.address(self.arrays[name])

    def group_counts(self, counting_pass: int) -> int:
        """The address of a pass's counts by group. Binning's pass follows the sort's."""
        return self.address("counters") + self._group_offsets[counting_pass]

    def make_room_for_depth(self) -> None:
        if not self.arrays["depth_terms"].nbytes:
            size = layout.DEPTH_TERMS_BYTES * self.splats
            self.arrays["depth_terms"] = self._device.empty(size, np.uint8)

    def grow_to(self, chunks: int) -> None:
        """Makes room for that many chunks of pairs, or for as many as the budget and GPU allow."""
        held = max(self.chunks, self.splats // layout.BLOCK)
        try:
            self._allocate_pairs(min(int(chunks * _GROWTH), self.max_chunks))
        except GpuFullError:
            self._allocate_pairs(held)

    def _allocate_pairs(self, chunks: int) -> None:
        # The old lists go first, so that both are never held.
        self.chunks = 0
        self.arrays["splat_of_pair"] = self.arrays["masks"] = self._device.empty(0, np.uint8)
        self._device.release_unused_memory()
        self.arrays["splat_of_pair"] = self._device.empty(chunks * layout.BLOCK, np.uint32)
        self.arrays["masks"] = self._device.empty(chunks * layout.CHUNK_MASK_BYTES, np.uint8)
        self.chunks = chunks
