"""Chooses cuts on the GPU, and keeps the cover that guides them. See backends/cuts.py."""

from __future__ import annotations

import math

import numpy as np

from ...camera import Camera
from ..cuts import PRIORITY_BINS, Choice, cover_shape
from ..request import Request
from .device import Device, DeviceArray
from .job import Job
from .passes import Pass
from .pipeline import Pipeline
from .stages import Plan


class Chooser:
    def __init__(self, device: Device, pipeline: Pipeline) -> None:
        self._device, self._pipeline = device, pipeline
        self._cover = device.empty(0, np.uint16)
        self._covered: tuple[str, int] | None = None
        self._asked_room = 0

    @property
    def nbytes(self) -> int:
        return self._cover.nbytes

    def choose(self, request: Request, threshold: float, room: int) -> Choice:
        """The cut stays on the GPU, for the frames that follow. The GPU must be idle."""
        pipeline, camera = self._pipeline, request.camera
        if room > max(self._asked_room, pipeline.records.room):
            self._asked_room = room = 1 << math.ceil(math.log2(room))
            pipeline.hold_room(room)
        job = Job(self._device, pipeline, request.without_outputs())
        lens, has_cover = camera.projection, self._covered == self._key(camera)
        frame = job.frame_for(Pass.of(0, 0, camera.width, camera.height))
        frame.threshold = threshold
        frame.cover = self._device.address(self._cover) if has_cover else 0
        pipeline.launch(frame, Plan(len(lens.copies), lens.name, chooses=True))
        counts = self._device.download(pipeline.buffers.arrays["cut_counts"]).view(np.uint32)
        pipeline.wait()

        records = pipeline.records
        shape = len(lens.copies), len(records.slots), records.levels + 1
        of_draws = counts[PRIORITY_BINS:][: math.prod(shape)].reshape(shape)
        return Choice(
            threshold=threshold,
            nodes=int(of_draws[..., 0].sum()),
            is_complete=bool((of_draws.max(axis=(0, 2)) <= records.slots).all()),
            added=counts[:PRIORITY_BINS],
            room=records.room,
        )

    def cover_for(self, camera: Camera) -> DeviceArray:
        """For a frame that is about to be drawn, to write."""
        if (size := math.prod(cover_shape(camera.width, camera.height))) > len(self._cover):
            self._cover = self._device.empty(size, np.uint16)
        self._covered = None
        return self._cover

    def trust_cover(self, camera: Camera) -> None:
        """Once that frame is finished."""
        self._covered = self._key(camera)

    def _key(self, camera: Camera) -> tuple[str, int]:
        """A cover is lost with its kind of lens, and with the buffers that hold its draws."""
        return camera.projection.name, self._pipeline.buffers.generation
