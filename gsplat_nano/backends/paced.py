"""A back end that draws each frame in a given time, through another that can choose cuts."""

from __future__ import annotations

import math
from contextlib import contextmanager
from dataclasses import asdict
from threading import RLock
from time import perf_counter
from typing import Iterable, Iterator, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..support.arrays import Array, lengths
from .cuts import Choice
from .draws import SceneObject
from .pacing import Pacer, Unhurried
from .picking import splats_along
from .request import CuttingBackend, PacedStats, Request

_ROOM = 1.4  # for a cut, over the count that is wanted
_JUMP_COSINE, _JUMP_RADII = math.cos(math.radians(10)), 0.03  # a turn, and a move
_MOST_TRIALS = 10
_SETTLED = 0.8, 1.15  # of the effort's change in a trial


class PacedBackend:
    def __init__(self, backend: CuttingBackend, objects: Sequence[SceneObject], fps: float) -> None:
        self.name, self.device_name = backend.name, backend.device_name
        self._backend, self._objects = backend, objects
        self._leaves = sum(len(each.scene) for each in objects if each.hierarchy)
        self._has_cuts = any(each.hierarchy for each in objects)
        self.pacer = Pacer(fps, self._leaves)
        self.enlarges = True  # a picture that was drawn at a lower resolution
        self._radii = np.array([each.scene.radius for each in objects])
        self._count, self._wasted_seconds = 0, 0.0  # of the last cut, and of those refused for it
        self._most_splats = math.inf  # that the memory allows
        self._last: Request | None = None  # as it was drawn
        self._chosen_for: Request | None = None
        self._lock = RLock()  # a cut is chosen in one call, and drawn in the next

    @property
    def gpu_bytes(self) -> int:
        return self._backend.gpu_bytes

    def draw(self, request: Request, on_gpu: bool) -> list[Array]:
        if request.batch is not None:
            raise SplatError(
                "render_batch draws exact pictures. Use a Renderer without fps for it."
            )
        with self._lock:
            if self._last is None and not isinstance(self.pacer, Unhurried):
                self._find_effort(request, on_gpu)
            return self._draw_and_learn(request, on_gpu)[0]

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]:
        return (self.draw(request, on_gpu=False) for request in requests)

    def stats(self, request: Request) -> PacedStats:
        with self._lock:
            assert self._last is not None
            if self._chosen_for is not self._last:
                self._choose(self._last)
            camera, stats = self._last.camera, asdict(self._backend.stats(self._last))
            uncut = sum(len(each.scene) for each in self._objects if not each.hierarchy)
            splats = self._count + uncut
            return PacedStats(**stats, splats=splats, width=camera.width, height=camera.height)

    def box_corners(self, request: Request) -> Array:
        with self._lock:
            self._choose(request)
            return self._backend.box_corners(request)

    def profile(self, request: Request) -> dict[str, float]:
        with self._lock:
            self.draw(request, on_gpu=False)
            assert self._last is not None
            started = perf_counter()
            self._choose(self._last)
            return {"choose": 1e3 * (perf_counter() - started), **self._backend.profile(self._last)}

    def splats_near(self, request: Request, x: int, y: int) -> list[Array | None]:
        poses = [np.eye(4)] * len(self._objects) if request.poses is None else request.poses
        return [
            splats_along(each, pose, request.camera, x, y) if each.hierarchy else None
            for each, pose in zip(self._objects, poses)
        ]

    @contextmanager
    def unhurried(self, most_splats: float) -> Iterator[None]:
        """In it, frames have the fullest cut that fits. Afterwards the pace is as it was."""
        with self._lock:
            pacer = self.pacer
            self.pacer = Unhurried(pacer.fps, int(min(most_splats, self._leaves)))
            try:
                yield
            finally:
                self.pacer = pacer

    def close(self) -> None:
        with self._lock:
            self._backend.close()

    def _find_effort(self, request: Request, on_gpu: bool) -> None:
        """Trial frames, so that even the first picture is the best that fits."""
        for _ in range(_MOST_TRIALS):
            self._draw(request, on_gpu)  # may build kernels and buffers
            if _SETTLED[0] < self._draw_and_learn(request, on_gpu)[1] < _SETTLED[1]:
                break

    def _draw_and_learn(self, request: Request, on_gpu: bool) -> tuple[list[Array], float]:
        """The outputs, and the factor by which the effort changed."""
        started = perf_counter()
        arrays, camera = self._draw(request, on_gpu)
        seconds = perf_counter() - started - self._wasted_seconds
        return arrays, self.pacer.record(seconds, camera, self._count)

    def _draw(self, request: Request, on_gpu: bool) -> tuple[list[Array], Camera]:
        """The outputs, and the camera that drew them."""
        camera, small = request.camera, self.pacer.reduced(request.camera)
        if small is not camera:
            size = (camera.width, camera.height) if self.enlarges else None
            request = request._replace(camera=small, enlarged_to=size)
        self._choose(request)
        arrays = self._backend.draw(request, on_gpu)
        self._last = request
        return arrays, small

    def _choose(self, request: Request) -> None:
        """Has the back end choose a cut that suits the effort."""
        self._chosen_for = request
        if not self._has_cuts:
            return
        wanted = min(self.pacer.splats_for(request.camera), self._most_splats)
        room, started = math.ceil(min(_ROOM * wanted, self._leaves)), perf_counter()

        def choose_at(threshold: float) -> Choice:
            self._wasted_seconds = perf_counter() - started
            choice = self._backend.choose(request, threshold, room)
            if choice.room < room:
                self._most_splats = choice.room / _ROOM
            return choice

        if not (self._leaves <= wanted and (choice := choose_at(-math.inf)).is_complete):
            choice = self.pacer.choose(choose_at, wanted, self._is_jump(request))
        self._count = choice.nodes

    def _is_jump(self, request: Request) -> bool:
        """Relative to the largest object, since a pose may move or scale it."""
        if self._last is None:
            return True
        scales = 1 if request.poses is None else lengths(request.poses[:, 0, :3])
        largest = int((scales * self._radii).argmax())
        now, before = (_object_to_camera(each, largest) for each in (request, self._last))
        turn = now[:, :3] @ before[:, :3].T
        move, distance = now[:, 3] - turn @ before[:, 3], _JUMP_RADII * self._radii[largest]
        return bool(turn.trace() < 1 + 2 * _JUMP_COSINE or move @ move > distance**2)


def _object_to_camera(request: Request, index: int) -> Array:
    """A rigid 3x4 matrix, in the object's own units."""
    view = request.camera.world_to_camera[:3]
    if request.poses is None:
        return view
    return view @ request.poses[index] / lengths(request.poses[index, 0, :3])
