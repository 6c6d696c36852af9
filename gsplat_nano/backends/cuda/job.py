"""A request on its way through the GPU: its arrays, and the passes that fill them."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from ...errors import GpuFullError
from ...support.arrays import Array
from ..request import Request
from . import slabs
from .device import Device, DeviceArray
from .gpu_arrays import is_on_gpu
from .passes import Pass, passes, views_in_grid
from .pipeline import Pipeline
from .structs import POSE


class Job:
    def __init__(self, device: Device, pipeline: Pipeline, request: Request) -> None:
        self._device, self.request = device, request
        camera, batch, poses = request.camera, request.batch, request.poses
        lens = camera.projection
        self._frame = pipeline.frame_of(camera, request.time)
        self._views, self._at_once = 1 if batch is None else len(batch.times), 1
        self.blends, self.is_finished, self.notes_cover = 0, False, False
        self.outputs: list[DeviceArray] = []
        # The arrays that the Frame points to, by field, with their bytes for one view.
        self._arrays: dict[str, tuple[DeviceArray, int]] = {}

        if batch is not None:
            self._add_input("cameras_to_world", batch.camera_to_world, POSE.size)
            self._frame.time = first_time = batch.times[0] if len(batch.times) else 0
            if np.count_nonzero(batch.times != first_time):
                self._add_input("times", batch.times.astype(np.float32), 4)
        if poses is not None:
            self._frame.poses_per_view = per_view = poses.shape[1] if poses.ndim == 4 else 0
            self._add_input("object_poses", poses, per_view * POSE.size)
        if lens.is_curved and (request.traced_depth or lens.has_blind_pixels):
            self._point("rays", pipeline.ray_tables.of(lens), 0)
        for name, shape, dtype in request.outputs():
            field = name if name != "rgb" else "rgb8" if dtype is np.uint8 else "rgb32"
            self.add_output(field, device.empty(shape, dtype))

        # After the outputs, since more layers only take what is left.
        copies = len(lens.copies)
        if batch is not None or copies > pipeline.buffers.layers:
            wanted = min(self._views, views_in_grid(camera.width, camera.height))
            self._at_once = pipeline.hold_layers(copies, copies * wanted) // copies
        # Every frame starts whole, so that a heavy frame does not change the ones after it.
        self._halvings = 0
        self.in_slabs, self.launched_slabs = False, 1
        slots, has_budget = pipeline.records.slots_per_layer, pipeline.buffers.budget is not None
        is_cut = bool(pipeline.records.levels)
        if not (has_budget or is_cut) and slabs.suits_slabs(
            request, slots, pipeline.multiprocessors
        ):
            with suppress(GpuFullError):
                for field, size in slabs.scratch_bytes(camera.width, camera.height).items():
                    self._point(field, pipeline.buffers.scratch(field, size), 0)
                self.in_slabs = True
        self.passes = passes(camera.width, camera.height, self._views, self._at_once, 0)

    def add_output(self, field: str, array: DeviceArray) -> None:
        self.outputs.append(array)
        self._point(field, array, array.nbytes // self._views if self._views > 1 else 0)

    def note_cover(self, cover: DeviceArray) -> None:
        self._point("cover", cover, 0)
        self.notes_cover = True

    def frame_for(self, one: Pass, slab: int = 0) -> Any:
        frame = self._frame
        frame.panel, frame.viewports, frame.slab = one.panel, one.viewports, slab
        if self._views > 1:
            for field, (array, bytes_per_view) in self._arrays.items():
                setattr(frame, field, self._device.address(array) + one.first_view * bytes_per_view)
        return frame

    def cut_up(self, excess: float) -> None:
        """Into smaller passes, since one asked for `excess` times too much."""
        self._halvings += math.ceil(math.log2(excess))
        self.in_slabs = False
        camera = self.request.camera
        self.passes = passes(
            camera.width, camera.height, self._views, self._at_once, self._halvings
        )

    def _add_input(self, field: str, array: Array, bytes_per_view: int) -> None:
        self._point(
            field, array if is_on_gpu(array) else self._device.upload(array), bytes_per_view
        )

    def _point(self, field: str, array: DeviceArray, bytes_per_view: int) -> None:
        self._arrays[field] = array, bytes_per_view
        setattr(self._frame, field, self._device.address(array))
