"""The numpy back end: the definition that the kernels are checked against, and the CPU fallback."""

from __future__ import annotations

from time import perf_counter
from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import SplatError
from ...support.arrays import Array
from ..arguments import check_poses
from ..cuts import Choice
from ..draws import SceneObject, draws_of
from ..request import FrameStats, Request, corner_grid_shape
from ..settings import Settings
from .choosing import Chooser, Cover
from .enlarge import enlarged
from .preprocess import preprocess
from .rasterize import TILE_SIZE, Canvas, rasterize, untiled
from .sort import depth_slabs, list_by_tile, tile_rectangles

# The pairs listed at once, which bounds memory however much the splats overlap.
_PAIRS_PER_TILE, _FEWEST_PAIRS = 64, 1 << 20


class _Frame(NamedTuple):
    request: Request
    transmittance: Array  # tile by tile
    visible: int
    pairs: int
    milliseconds: dict[str, float]


class ReferenceBackend:
    name = "numpy"
    device_name: str | None = None
    gpu_bytes = 0

    def __init__(self, objects: Sequence[SceneObject], settings: Settings) -> None:
        self._chooser, self._settings = Chooser(objects, settings), settings
        self._objects = self._chooser.objects
        self._notes_cover = any(each.hierarchy for each in objects)
        self._last: _Frame | None = None

    def draw(self, request: Request, on_gpu: bool) -> list[Array]:
        if on_gpu:
            raise SplatError("on_gpu=True needs the CUDA back end, and this Renderer uses numpy.")
        if request.batch is not None:
            request = check_poses(request)
            results = request.host_arrays()
            for index in range(len(results[0])):
                for result, array in zip(results, self.draw(request.view(index), on_gpu)):
                    result[index] = array
            return results
        canvas, self._last = self._paint(request)
        arrays = []
        if request.color:
            image = canvas.over(self._settings.background)
            is_bytes = request.color is np.uint8
            arrays.append(np.rint(image * 255).astype(np.uint8) if is_bytes else image)
        if request.depth:
            arrays.append(canvas.finished_depth())
        if request.alpha:
            arrays.append(canvas.alpha())
        if request.ids:
            end_slots = np.cumsum([len(each.scene) for each in self._objects])
            slots = canvas.median_slots()
            objects = np.searchsorted(end_slots, slots % max(1, end_slots[-1]), "right")
            arrays.append(np.where(slots < 0, -1, objects).astype(np.int32))
        if size := request.enlarged_to:
            names = (name for name, *_ in request.outputs())
            return [enlarged(array, *size, name == "depth") for name, array in zip(names, arrays)]
        return arrays

    def choose(self, request: Request, threshold: float, room: int) -> Choice:
        return self._chooser.choose(request, threshold, room)

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]:
        return (self.draw(request, on_gpu=False) for request in requests)

    def stats(self, request: Request) -> FrameStats:
        last = self._last
        frame = last if last and last.request is request else self._paint(request)[1]
        uncovered = untiled(frame.transmittance, request.camera.width, request.camera.height)
        return FrameStats(frame.visible, frame.pairs, 1 - float(uncovered.mean(dtype=np.float64)))

    def box_corners(self, request: Request) -> Array:
        boxes = preprocess(draws_of(self._objects, request, self._settings), self._settings).box
        left, top, across, down = tile_rectangles(boxes, TILE_SIZE)
        rows, columns = corner_grid_shape(request.camera)

        def count(row: Array, column: Array) -> Array:
            return np.bincount(row * columns + column, minlength=rows * columns)

        right, bottom = left + across, top + down
        corners = count(top, left) - count(top, right) - count(bottom, left) + count(bottom, right)
        return corners.reshape(rows, columns)

    def profile(self, request: Request) -> dict[str, float]:
        return self._paint(request)[1].milliseconds

    def splats_near(self, request: Request, x: int, y: int) -> list[Array | None]:
        return [None] * len(self._objects)

    def close(self) -> None:
        self._last = None

    def _paint(self, request: Request) -> tuple[Canvas, _Frame]:
        camera, started = request.camera, perf_counter()
        draws = draws_of(self._objects, request, self._settings)
        ellipses = preprocess(draws, self._settings, bool(request.traced_depth))
        projected = perf_counter()
        canvas = Canvas(camera.projection, request.traced_depth, self._notes_cover)
        pairs, blending = 0, 0.0
        at_once = max(_FEWEST_PAIRS, _PAIRS_PER_TILE * len(canvas.corners))
        for slab in depth_slabs(ellipses, TILE_SIZE, at_once):
            nearest = ellipses.take(slab)
            lists = list_by_tile(nearest.box, TILE_SIZE, canvas.grid)
            pairs += len(lists.ellipse)
            listed = perf_counter()
            rasterize(nearest, lists, canvas)
            blending += perf_counter() - listed
            if not canvas.is_open().any():
                break
        if camera.projection.has_blind_pixels:
            canvas.clear_blind_pixels()
        if self._notes_cover:
            whole_lens = [draw._replace(lens=camera.projection) for draw in draws]
            self._chooser.cover = Cover(canvas.cover(), whole_lens)
        sorting = perf_counter() - projected - blending
        seconds = {"preprocess": projected - started, "sort": sorting, "rasterize": blending}
        times = {stage: 1e3 * each for stage, each in seconds.items()}
        return canvas, _Frame(request, canvas.transmittance, len(ellipses.slot), pairs, times)
