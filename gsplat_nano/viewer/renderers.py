"""Chooses the renderers of one served scene: for drafts, and for sharp frames.

A prepared scene's drafts are cuts, at a fixed frame rate. A plain scene's are exact, and if that
proves slow, it is prepared in the background. Sharp frames are exact if the memory allows.
"""

from __future__ import annotations

import math
from collections import defaultdict
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager, suppress
from threading import Lock
from time import perf_counter
from typing import ContextManager, Iterator, cast

from ..backends.footprint import exact_bytes, fits_exactly, fits_prepared, spare_bytes
from ..backends.paced import PacedBackend
from ..camera import Camera
from ..errors import GpuFullError
from ..merging.tree import prepare
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import ArrayLike
from ..support.stopping import stop_if_unwanted, while_wanted

DRAFT_FPS = 30
# About 256x144 pixels and 6,000 splats. Less would show little, so the frame rate falls instead.
_LEAST_EFFORT = 13_000
_LATE_FRAMES = 2  # one alone may have compiled kernels


class CutRenderer(Renderer):
    """It keeps the scene's filter, and leaves a reduced picture small for the page to enlarge."""

    def __init__(self, scene: Scene, backend: str, background: ArrayLike, near: float | None):
        filter_ = scene.antialiased, scene.dilation
        super().__init__(scene, backend, background, near, *filter_, fps=DRAFT_FPS)
        self._paced = cast(PacedBackend, self._backend)
        self._paced.enlarges, self._paced.pacer.least_effort = False, _LEAST_EFFORT
        self._bytes_per_splat = exact_bytes(scene, self.backend) / max(len(scene), 1)

    def at_its_fullest(self) -> ContextManager[None]:
        if self.backend == "cuda":  # which itself keeps a cut within the memory
            return self._paced.unhurried(math.inf)
        return self._paced.unhurried(spare_bytes(self.backend) / self._bytes_per_splat)


class SceneRenderers:
    """Call `open_sharp` once every scene has one of these, so that all get what they need first."""

    def __init__(
        self,
        scene: Scene,
        backend: str,
        background: ArrayLike,
        near: float | None,
        preparer: Executor,
    ) -> None:
        self._scene, self._options, self._preparer = scene, (background, near), preparer
        kind = CutRenderer if scene.hierarchy else Renderer
        self._draft = self._sharp = kind(scene, backend, *self._options)
        self.backend, self.device_name = self._draft.backend, self._draft.device_name
        # A renderer's stats are those of its last frame, whichever page asked for it.
        self._locks: dict[Renderer, Lock] = defaultdict(Lock)
        self._preparing: Future[None] | None = None
        self._late_frames, self._is_closed = 0, False

    def open_sharp(self) -> None:
        scene = self._scene
        if scene.hierarchy and fits_exactly(scene, self.backend):
            with suppress(GpuFullError):
                self._sharp = Renderer(scene, self.backend, *self._options)
        elif self.backend == "numpy":  # a second costs nothing, and drafts need not wait for it
            self._sharp = type(self._draft)(scene, self.backend, *self._options)

    @property
    def draft(self) -> Renderer:
        """It probes exactly too, and a hierarchy makes that quick."""
        if self._preparing and self._preparing.done():
            self._preparing.result()  # raises what went wrong there
        return self._draft

    @contextmanager
    def using(self, camera: Camera, is_draft: bool) -> Iterator[Renderer]:
        """The renderer for one frame of that camera."""
        renderer = self.draft if is_draft else self._sharp
        with self._locks[renderer]:
            if not isinstance(renderer, CutRenderer):
                started = perf_counter()
                yield renderer
                self._prepare_if_slow(camera, is_draft, perf_counter() - started)
            elif is_draft:
                yield renderer
            else:
                with renderer.at_its_fullest():
                    yield renderer

    def close(self) -> None:
        self._is_closed = True
        if self._preparing and not self._preparing.cancel():
            wait([self._preparing])
        for renderer in {self._draft, self._sharp}:
            renderer.close()

    def _prepare_if_slow(self, camera: Camera, is_draft: bool, seconds: float) -> None:
        if seconds > 1 / DRAFT_FPS:
            self._late_frames += 1
        elif not is_draft:  # a draft may be in time only because it is small
            self._late_frames = 0
        can_prepare = not (self._preparing or self._scene.hierarchy or self._scene.dynamic)
        if can_prepare and self._late_frames >= _LATE_FRAMES:
            self._preparing = self._preparer.submit(
                while_wanted, lambda: not self._is_closed, lambda: self._prepare(camera)
            )

    def _prepare(self, camera: Camera) -> None:
        """Without the memory for it, drafts stay exact."""
        with suppress(GpuFullError, MemoryError):
            if fits_prepared(self._scene, self.backend):
                scene = prepare(self._scene, progress=lambda _: stop_if_unwanted())
                renderer = CutRenderer(scene, self.backend, *self._options)
                renderer.render(camera)  # its trial frames would hold up a draft
                self._draft = renderer
