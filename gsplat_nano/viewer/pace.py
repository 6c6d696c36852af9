"""Trades pixels for frame rate while the view moves."""

from __future__ import annotations

import math

from ..camera import Camera

_SECONDS = 1 / 30
_FEWEST_PIXELS, _FIRST_PIXELS = 256 * 144, 640 * 360
_STEADY = 0.6, 1.25  # of the time allowed; a size that changed with every frame would shimmer


class Pace:
    def __init__(self) -> None:
        self._pixels: float = _FIRST_PIXELS

    def reduced(self, camera: Camera) -> Camera:
        scale = math.sqrt(self._pixels / (camera.width * camera.height))
        return camera if scale >= 1 else camera.resized(max(1, round(scale * camera.width)))

    def record(self, pixels: int, seconds: float) -> None:
        """`seconds` is what the frame took in its slowest stage. One odd frame changes little."""
        load = max(seconds / _SECONDS, 1e-3)
        if load < _STEADY[0]:
            self._pixels = max(self._pixels, pixels * min(0.8 / load, 4))
        elif load > _STEADY[1]:
            self._pixels = max(_FEWEST_PIXELS, min(self._pixels, pixels) / min(load, 2))
