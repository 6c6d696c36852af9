"""The CUDA back end: queues whole frames, and draws again any that did not fit."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Iterable, Iterator

import numpy as np

from ...arrays import Array
from ...errors import SplatError
from ...scene import Scene
from ..request import CLOSED, FrameStats, Request, corner_grid_shape
from ..settings import Settings
from . import device as device_layer
from . import layout
from .device import DeviceArray, Work
from .panels import Panel, panels
from .pipeline import Pipeline
from .view import Viewer

_RGB8, _RGB32, _DEPTH, _ALPHA, _CENSUS = range(5)


class _Frame:
    """A request on its way through the GPU."""

    def __init__(self, device: device_layer.Device, request: Request, viewer: Viewer) -> None:
        self.request = request
        self.view, self.is_deep = viewer.fields(request.camera, request.time)
        self.blends = 0
        self.arrays: list[DeviceArray] = []
        self.outputs = [0] * 5  # the first fields of layout.FRAME
        height, width = request.camera.height, request.camera.width
        # Every frame starts whole, so that no picture depends on the frames before it.
        self._halvings = 0
        self.panels = panels(width, height, 0)
        if request.color:
            field = _RGB8 if request.color is np.uint8 else _RGB32
            self.add_output(device, field, device.empty((height, width, 3), request.color))
        if request.depth:
            self.add_output(device, _DEPTH, device.empty((height, width), np.float32))
        if request.alpha:
            self.add_output(device, _ALPHA, device.empty((height, width), np.float32))

    def add_output(self, device: device_layer.Device, field: int, array: DeviceArray) -> None:
        self.arrays.append(array)
        self.outputs[field] = device.address(array)

    def cut_up(self, excess: float) -> None:
        """Into smaller panels, since one asked for `excess` times too much."""
        self._halvings += math.ceil(math.log2(excess))
        self.panels = panels(self.request.camera.width, self.request.camera.height, self._halvings)


class CudaBackend:
    name = "cuda"

    def __init__(
        self, scene: Scene, settings: Settings, stream: Any, memory_budget: int | None
    ) -> None:
        self._device = device = device_layer.Device(stream)
        self.device_name: str | None = device.name
        self._viewer = Viewer(scene, settings)
        self._in_flight: _Frame | None = None
        with device:
            self._open_pipeline: Pipeline | None = Pipeline(device, scene, memory_budget)
            self._open_pipeline.prepare()

    @property
    def _pipeline(self) -> Pipeline:
        if self._open_pipeline is None:
            raise SplatError(CLOSED)
        return self._open_pipeline

    @property
    def gpu_bytes(self) -> int:
        return self._open_pipeline.buffers.nbytes if self._open_pipeline else 0

    def draw(self, request: Request, on_gpu: bool) -> list[Array]:
        with self._device:
            frame = self._start(request)
            self._finish()
            return frame.arrays if on_gpu else [*map(self._device.download, frame.arrays)]

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]:
        """Each frame is copied out while the next is drawn."""
        previous = None
        for request in requests:
            with self._device:
                frame = self._start(request)
                finished = previous and self._download(previous)
            if finished:
                yield finished
            previous = frame
        if previous:
            with self._device:
                self._finish()
                finished = self._download(previous)
            yield finished

    def stats(self, request: Request) -> FrameStats:
        with self._device:
            frame = self._start(Request(request.camera, request.time, color=None, alpha=True))
            self._finish()
            coverage = self._device.download(frame.arrays[0]).mean(dtype=np.float64)
            return FrameStats(self._census(request)[1], frame.blends, float(coverage))

    def box_corners(self, request: Request) -> Array:
        with self._device:
            return self._census(request)[0]

    def profile(self, request: Request) -> dict[str, float]:
        device = self._device
        milliseconds: dict[str, float] = defaultdict(float)
        with device:
            frame = self._start(request)
            self._finish()
            for panel in frame.panels:
                stages = self._stages(frame, panel)
                graphs = [*map(device.record, stages.values())]
                device.time(graphs)  # a graph's first launch is slow
                for name, spent in zip(stages, device.time(graphs)):
                    milliseconds[name] += spent
        return dict(milliseconds)

    def splats_near(self, request: Request, x: int, y: int) -> Array:
        """The splats that are sorted for a panel of that one pixel."""
        with self._device:
            frame = self._without_outputs(request)
            stages = self._stages(frame, Panel(x, y, 1, 1))
            stages["preprocess"]()
            stages["depth sort"]()
            arrays = self._pipeline.buffers.arrays
            totals = self._device.download(arrays["counters"][: layout.TOTALS.size])
            _, visible, *_ = layout.TOTALS.packer.unpack(totals.tobytes())
            items = self._device.download(
                arrays[Pipeline.sorted_items(frame.is_deep)][: 8 * visible]
            )
        return np.sort(items.view(np.uint32)[::2] % (1 << layout.INDEX_BITS))

    def close(self) -> None:
        with self._device:
            self._device.synchronize()
            self._in_flight = self._open_pipeline = None
            self._device.release_unused_memory()

    def _census(self, request: Request) -> tuple[Array, int]:
        """The box corners, and the number of visible splats."""
        frame, camera = self._without_outputs(request), request.camera
        shape = corner_grid_shape(camera)
        census = self._device.upload(np.zeros(shape[0] * shape[1] + 1, np.int32))
        frame.add_output(self._device, _CENSUS, census)
        self._stages(frame, Panel(0, 0, camera.width, camera.height))["preprocess"]()
        counts = self._device.download(census)
        return counts[:-1].reshape(shape), int(counts[-1])

    def _without_outputs(self, request: Request) -> _Frame:
        self._finish()
        return _Frame(self._device, Request(request.camera, request.time, color=None), self._viewer)

    def _start(self, request: Request) -> _Frame:
        self._finish()
        frame = _Frame(self._device, request, self._viewer)
        self._launch(frame)
        return frame

    def _launch(self, frame: _Frame) -> None:
        pipeline = self._pipeline
        pipeline.begin_frame()
        for panel in frame.panels:
            pipeline.launch(self._fields(frame, panel), frame.is_deep, frame.request.depth)
        self._in_flight = frame

    def _finish(self) -> None:
        """Waits for the frame in flight, if any, and draws it again until every panel fits."""
        while (frame := self._in_flight) is not None:
            buffers = self._pipeline.buffers
            frame.blends, blends, chunks = self._pipeline.wait()
            if chunks > buffers.chunks:
                if chunks <= (room := buffers.max_chunks):
                    self._pipeline.grow_to(chunks)
                    room = buffers.chunks  # the GPU may have refused
                if chunks > room:
                    frame.cut_up(chunks / room)
            elif blends > buffers.blend_limit:  # counted in full only once the pairs fit
                frame.cut_up(blends / buffers.blend_limit)
            else:
                self._in_flight = None
                return
            self._launch(frame)

    def _download(self, finished: _Frame) -> list[Array]:
        if self._open_pipeline is None:  # closing abandons the frame in flight
            raise SplatError(CLOSED)
        return [self._device.download(array, overtake=True) for array in finished.arrays]

    def _stages(self, frame: _Frame, panel: Panel) -> dict[str, Work]:
        return self._pipeline.stages(self._fields(frame, panel), frame.is_deep, frame.request.depth)

    def _fields(self, frame: _Frame, panel: Panel) -> tuple[Any, ...]:
        return (*frame.outputs, *self._pipeline.limits(frame.request.depth), *panel, *frame.view)
