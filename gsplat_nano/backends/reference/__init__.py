"""The numpy back end: the definition that the kernels are checked against, and the CPU fallback."""

from __future__ import annotations

from typing import Iterable, Iterator

import numpy as np

from ...arrays import Array
from ...camera import Camera
from ...scene import Scene
from ..settings import FrameStats, Settings
from .preprocess import preprocess
from .rasterize import TILE_SIZE, Canvas, rasterize
from .sort import depth_slabs, list_by_tile

_PAIRS_AT_ONCE = 1 << 21  # bounds memory, however much the splats overlap


class ReferenceBackend:
    name = "numpy"

    def __init__(self, scene: Scene, settings: Settings) -> None:
        self._scene, self._settings = scene, settings
        self._stats: FrameStats | None = None

    def render(self, camera: Camera, dtype: type) -> Array:
        ellipses = preprocess(self._scene, camera, self._settings)
        canvas = Canvas(camera.width, camera.height)
        pairs = 0
        for slab in depth_slabs(ellipses, TILE_SIZE, _PAIRS_AT_ONCE):
            nearest = ellipses.take(slab)
            lists = list_by_tile(nearest.box, TILE_SIZE, canvas.grid)
            with np.errstate(over="ignore"):  # far from a tiny splat the exponent is -inf
                rasterize(nearest, lists, canvas)
            pairs += len(lists.ellipse)
            if not canvas.is_open().any():
                break
        coverage = 1 - float(canvas.as_image(canvas.transmittance).mean(dtype=np.float64))
        self._stats = FrameStats(len(ellipses.splat), pairs, coverage)
        image = canvas.over(self._settings.background)
        return np.rint(image * 255).astype(np.uint8) if dtype is np.uint8 else image

    def render_many(self, cameras: Iterable[Camera]) -> Iterator[Array]:
        return (self.render(camera, np.uint8) for camera in cameras)

    def stats(self) -> FrameStats | None:
        return self._stats

    def close(self) -> None:
        """Holds nothing between frames."""
