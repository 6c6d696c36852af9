"""The CUDA back end: queues whole frames, and draws again any that did not fit."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from itertools import cycle
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from ...errors import SplatError
from ...lenses import Lens
from ...support.arrays import Array, row_slices
from ..arguments import check_poses
from ..cuts import Choice
from ..draws import SceneObject
from ..request import CLOSED, FrameStats, Request, corner_grid_shape
from ..settings import Settings
from . import device as device_layer
from .choosing import Chooser
from .constants import SLOT_BITS
from .device import Work
from .enlarge import enlarged
from .gpu_arrays import is_on_gpu
from .job import Job
from .passes import Pass
from .pipeline import Pipeline
from .stages import Plan
from .structs import TOTALS

# The sort's fourth pass stays for this many frames after the last that needed it. It does not
# change the picture, and a frame that finds it missing is drawn twice.
_TOP_DIGIT_FRAMES = 100
_PIXELS_AT_ONCE = 1 << 22  # of a batch that goes to the host, so that its results stay small


class CudaBackend:
    name = "cuda"

    def __init__(
        self,
        objects: Sequence[SceneObject],
        settings: Settings,
        stream: Any,
        memory_budget: int | None,
    ) -> None:
        self._device = device = device_layer.Device(stream)
        self.device_name: str | None = device.name
        self._in_flight: Job | None = None
        self._top_digit_frames = 0
        with device:
            self._open_pipeline: Pipeline | None = Pipeline(
                device, objects, settings, memory_budget
            )
            self._open_pipeline.prepare()
            is_cut = any(each.hierarchy for each in objects)
            self._chooser = Chooser(device, self._open_pipeline) if is_cut else None

    @property
    def _pipeline(self) -> Pipeline:
        if self._open_pipeline is None:
            raise SplatError(CLOSED)
        return self._open_pipeline

    @property
    def gpu_bytes(self) -> int:
        cover = self._chooser.nbytes if self._chooser else 0
        return self._open_pipeline.buffers.nbytes + cover if self._open_pipeline else 0

    def draw(self, request: Request, on_gpu: bool) -> list[Array]:
        if request.batch is not None:
            return (
                self._draw_batch(request)
                if on_gpu
                else self._draw_batch_to_host(check_poses(request))
            )
        with self._device:
            job = self._start(request)
            self._finish()
            outputs = self._enlarged(job) if request.enlarged_to else job.outputs
            return outputs if on_gpu else [*map(self._device.download, outputs)]

    def choose(self, request: Request, threshold: float, room: int) -> Choice:
        with self._device:
            self._finish()
            self._pipeline.begin_frame()
            assert self._chooser is not None
            return self._chooser.choose(request, threshold, room)

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]:
        """Each frame is copied out while the next is drawn."""

        def start(request: Request) -> Job:
            with self._device:
                return self._start(request)

        jobs = map(start, requests)
        job = next(jobs, None)
        while job:
            try:
                following = next(jobs, None)
            except Exception:  # raised once the frame before it is out
                yield self._download(job)
                raise
            yield self._download(job)
            job = following

    def stats(self, request: Request) -> FrameStats:
        with self._device:
            job = self._start(request.without_outputs()._replace(alpha=True))
            self._finish()
            coverage = self._device.download(job.outputs[0]).mean(dtype=np.float64)
            return FrameStats(self._count_boxes(request)[1], job.blends, float(coverage))

    def box_corners(self, request: Request) -> Array:
        with self._device:
            return self._count_boxes(request)[0]

    def profile(self, request: Request) -> dict[str, float]:
        device = self._device
        milliseconds: dict[str, float] = defaultdict(float)
        with device:
            job = self._start(request)
            self._finish()
            for one in job.passes:
                slabs = [self._stages(job, one, slab) for slab in range(job.launched_slabs)]
                graphs = [device.record(work) for stages in slabs for work in stages.values()]
                device.time(graphs)  # a graph's first launch is slow
                for name, spent in zip(cycle(slabs[0]), device.time(graphs)):
                    milliseconds[name] += spent
        return dict(milliseconds)

    def splats_near(self, request: Request, x: int, y: int) -> list[Array | None]:
        """The splats that are sorted for a panel of that one pixel."""
        with self._device:
            job, one = self._job(request.without_outputs()), Pass.of(x, y, 1, 1)
            stages = self._stages(job, one)
            stages["preprocess"]()
            stages["depth sort"]()
            arrays, download = self._pipeline.buffers.arrays, self._device.download
            (totals,) = download(arrays["counters"][: TOTALS.size]).view(TOTALS.dtype)
            items = download(arrays[self._plan(job, one).sorted_items][: 8 * totals["visible"]])
            records = self._pipeline.records
        slots = items.view(np.uint32)[::2] % (1 << SLOT_BITS)
        slots = np.unique(slots % records.slots_per_layer).astype(np.intp)
        by_object = np.split(slots, np.searchsorted(slots, records.first_slots[1:]))
        return [own - first for own, first in zip(by_object, records.first_slots)]

    def close(self) -> None:
        with self._device:
            self._device.synchronize()
            self._in_flight = self._open_pipeline = self._chooser = None
            self._device.release_unused_memory()

    def _enlarged(self, job: Job) -> list[Array]:
        assert job.request.enlarged_to is not None
        outputs = [
            enlarged(self._device, image, *job.request.enlarged_to, name == "depth")
            for (name, *_), image in zip(job.request.outputs(), job.outputs)
        ]
        self._device.synchronize()
        return outputs

    def _draw_batch(self, request: Request) -> list[Array]:
        """The poses are checked while the GPU draws. Bad ones do it no harm."""
        given = request.poses, request.batch and request.batch.camera_to_world
        if not all(self._device.owns(each) for each in given if is_on_gpu(each)):
            request = check_poses(request)  # from another GPU, by way of the host
        with self._device:
            job = self._start(request)
            try:
                check_poses(request, lambda array: self._device.download(array, overtake=True))
            except BaseException:
                self._in_flight = None
                self._pipeline.wait()
                raise
            self._finish()
            return job.outputs

    def _draw_batch_to_host(self, request: Request) -> list[Array]:
        results = request.host_arrays()
        at_once = max(1, _PIXELS_AT_ONCE // (request.camera.width * request.camera.height))
        for views in row_slices(len(results[0]), at_once):
            with self._device:
                job = self._start(request.of_views(views))
                self._finish()
                for result in results:
                    self._device.download(job.outputs.pop(0), out=result[views])
        return results

    def _count_boxes(self, request: Request) -> tuple[Array, int]:
        """The box corners, and the number of visible splats."""
        job, camera = self._job(request.without_outputs()), request.camera
        shape = corner_grid_shape(camera)
        corners = self._device.upload(np.zeros(shape[0] * shape[1] + 1, np.int32))
        job.add_output("box_corners", corners)
        self._stages(job, Pass.of(0, 0, camera.width, camera.height))["preprocess"]()
        counts = self._device.download(corners)
        return counts[:-1].reshape(shape), int(counts[-1])

    def _job(self, request: Request) -> Job:
        self._finish()
        self._pipeline.begin_frame()
        job = Job(self._device, self._pipeline, request)
        if self._chooser and request.color:
            job.note_cover(self._chooser.cover_for(request.camera))
        return job

    def _start(self, request: Request) -> Job:
        job = self._job(request)
        self._launch(job)
        return job

    def _launch(self, job: Job, slabs: range = range(1)) -> None:
        pipeline = self._pipeline
        for one in job.passes:
            for slab in slabs:
                pipeline.launch(job.frame_for(one, slab), self._plan(job, one))
        job.launched_slabs, self._in_flight = slabs.stop, job

    def _finish(self) -> None:
        """Waits for the frame in flight, if any, and draws it again until every pass fits.

        One that is interrupted here is dropped. Whoever still wants it launches it again.
        """
        while (job := self._in_flight) is not None:
            self._in_flight = None
            demand = self._pipeline.wait()
            if not self._has_fitted(job, demand):
                self._pipeline.begin_frame()
                self._launch(job)
            elif demand.slabs > job.launched_slabs:  # the first one tells how many there are
                self._launch(job, range(job.launched_slabs, demand.slabs))
            else:
                job.is_finished = True
                if self._chooser and job.notes_cover:
                    self._chooser.trust_cover(job.request.camera)

    def _has_fitted(self, job: Job, demand: Any) -> bool:
        """If its passes lacked something, it provides that or cuts them up."""
        pipeline = self._pipeline
        buffers = pipeline.buffers
        job.blends, chunks = demand.blends, demand.most_chunks
        lacked_top_digit = demand.needs_top_digit and self._top_digit_frames <= 0
        self._top_digit_frames = (
            _TOP_DIGIT_FRAMES if demand.needs_top_digit else self._top_digit_frames - 1
        )
        if chunks > buffers.chunks:
            if chunks <= (room := buffers.max_chunks):
                pipeline.hold_chunks(chunks)
                room = buffers.chunks  # the GPU may have refused
            if chunks > room:
                job.cut_up(chunks / room)
            return False
        if demand.most_blends > buffers.blend_limit:  # counted in full once the pairs fit
            job.cut_up(demand.most_blends / buffers.blend_limit)
            return False
        return not lacked_top_digit

    def _download(self, job: Job) -> list[Array]:
        """A finished frame is copied out beside the one in flight."""
        with self._device:
            pipeline = self._pipeline  # closing abandons every frame
            if not job.is_finished:
                self._finish()
            if not job.is_finished:
                pipeline.begin_frame()
                self._launch(job)
                self._finish()
            return [self._device.download(array, overtake=True) for array in job.outputs]

    def _plan(self, job: Job, one: Pass) -> Plan:
        request, sorts_top_digit = job.request, self._top_digit_frames > 0
        lens = request.camera.projection
        depth = request.traced_depth
        return _plan(lens, one.views, depth, sorts_top_digit, job.in_slabs, job.notes_cover)

    def _stages(self, job: Job, one: Pass, slab: int = 0) -> dict[str, Work]:
        return self._pipeline.stages_of(job.frame_for(one, slab), self._plan(job, one))


@lru_cache(maxsize=256)
def _plan(
    lens: Lens,
    views: int,
    depth: str | None,
    sorts_top_digit: bool,
    in_slabs: bool,
    notes_cover: bool,
) -> Plan:
    layers = views * len(lens.copies)
    return Plan(
        layers, lens.name, depth, sorts_top_digit, lens.has_blind_pixels, in_slabs, notes_cover
    )
