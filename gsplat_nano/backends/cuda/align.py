"""Direct alignment on the GPU. All the iterations are one graph, so the host waits only once."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ...support.arrays import Array
from ..alignment import CELL, Alignment, Level, Pyramid
from . import device as device_layer
from .compile import align_variants
from .constants import BLOCK
from .device import DeviceArray, Work
from .lens import lens_struct
from .stages import in_turn
from .structs import ALIGNMENT_RESULT, ALIGNMENT_STATE, CELL_TERMS, DRAW, PYRAMID_LEVEL

_KEPT_PYRAMIDS = 8  # a rig's cameras take turns
_ROWS, _COLUMNS = np.sort(np.indices((6, 6)), axis=0)[::-1]
_IN_LOWER_TRIANGLE = _ROWS * (_ROWS + 1) // 2 + _COLUMNS


class CudaAligner:
    def __init__(self, stream: Any) -> None:
        self._device = device_layer.Device(stream)
        self._kept: dict[Pyramid, _GpuPyramid] = {}

    def load(self, photograph: Array, pyramid: Pyramid) -> None:
        with self._device:
            if pyramid not in self._kept:
                if len(self._kept) == _KEPT_PYRAMIDS:
                    self._device.synchronize()
                    self._kept.clear()
                self._kept[pyramid] = _GpuPyramid(self._device, pyramid)
            self._loaded = self._kept[pyramid]
            self._loaded.load(photograph)

    def align(self, rgb: DeviceArray, depth: DeviceArray, levels: int) -> Alignment:
        with self._device:
            result = self._loaded.align(rgb, depth, levels)
        sums, state = result["sums"][:levels], result["state"]
        rotation, texture = state["rotation"], sums["texture"].astype(np.float64)
        return Alignment(
            np.array([rotation["w"], *rotation["xyz"]], np.float64),
            state["translation"].astype(np.float64),
            sums["hessian"][0][_IN_LOWER_TRIANGLE].astype(np.float64),
            texture,
            sums["agreement"].astype(np.float64),
            float(sums["inverse_depth"][0] / max(texture[0], 1e-9)),
        )

    def close(self) -> None:
        with self._device:
            self._device.synchronize()
            self._kept.clear()
            vars(self).pop("_loaded", None)
            self._device.release_unused_memory()


class _GpuPyramid:
    """The buffers and graphs for one lens."""

    def __init__(self, device: device_layer.Device, pyramid: Pyramid) -> None:
        self._device, self._factor = device, np.uint32(pyramid.factor)
        self._arrays: list[DeviceArray] = []  # which the levels point to
        self._levels = [self._level(*each) for each in enumerate(pyramid.levels)]
        self._schedule = pyramid.levels
        self._cells = device.upload(np.zeros(_cells(pyramid.levels[0]) * CELL_TERMS.size, np.uint8))
        self._state = device.empty(ALIGNMENT_STATE.size, np.uint8)
        mailbox, self._result_address = device.mailbox(ALIGNMENT_RESULT.size)
        self._result = mailbox.view(ALIGNMENT_RESULT.dtype)[0]
        shared, self._comparing = align_variants(pyramid.camera.projection.name)
        self._bin_photograph, self._take_drawing, self._halve_level, self._step_pose = (
            device.kernel(shared, name)
            for name in ("bin_photograph", "take_drawing", "halve_level", "step_pose")
        )
        self._compare_cells = device.kernel(self._comparing, "compare_cells")
        self._graphs: dict[int, Work] = {}

    def load(self, photograph: Array) -> None:
        self._photograph = self._device.upload(np.ascontiguousarray(photograph))
        sides = map(np.uint32, photograph.shape[1:])
        self._bin_photograph(
            _blocks(self._schedule[0]), self._photograph, *sides, self._factor, self._levels[0]
        )

    def align(self, rgb: DeviceArray, depth: DeviceArray, levels: int) -> Any:
        """An ALIGNMENT_RESULT, which is valid until the next call."""
        if levels not in self._graphs:
            self._graphs[levels] = self._device.record(self._iterations(levels))
        self._take_drawing(_blocks(self._schedule[0]), rgb, depth, self._levels[0], self._state)
        self._graphs[levels]()
        self._device.synchronize()
        return self._result

    def _iterations(self, count: int) -> Work:
        levels = [*zip(self._schedule, self._levels)][:count]
        work: list[Work] = [
            partial(self._halve_level, _blocks(level), finer, coarser)
            for finer, (level, coarser) in zip(self._levels, levels[1:])
        ]
        for level, argument in reversed(levels):
            blocks = -(-CELL * _cells(level) // self._comparing.block_size)
            for left in reversed(range(level.iterations)):
                result = np.uint64(0 if left else self._result_address)
                work += [
                    partial(self._compare_cells, blocks, argument, self._state, self._cells),
                    partial(self._step_pose, 1, argument, self._cells, self._state, result),
                ]
        return in_turn(work)

    def _level(self, index: int, level: Level) -> Array:
        device, lens = self._device, level.lens
        # The lenses' code takes a draw. This one leaves points in the camera's axes.
        draw = DRAW(lens=lens_struct(lens), right=(1, 0, 0), down=(0, 1, 0), forward=(0, 0, 1))
        arrays = {
            "draw": device.upload(np.frombuffer(draw, np.uint8)),
            "rays": device.upload(level.rays()),
            **{
                name: device.empty((lens.height, lens.width), np.float32)
                for name in ("photograph", "drawing", "inverse_depth")
            },
        }
        self._arrays += arrays.values()
        return PYRAMID_LEVEL.argument(
            **{name: device.address(array) for name, array in arrays.items()},
            index=index,
            width=lens.width,
            height=lens.height,
            cells_across=-(-lens.width // CELL),
            cells=_cells(level),
            damping=level.damping,
        )


def _blocks(level: Level) -> int:
    """For a thread at each pixel."""
    return -(-level.lens.width * level.lens.height // BLOCK)


def _cells(level: Level) -> int:
    return -(-level.lens.width // CELL) * -(-level.lens.height // CELL)
