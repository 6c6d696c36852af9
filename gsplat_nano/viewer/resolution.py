"""Dynamic resolution: lowers the resolution while the view moves, to keep the frame rate."""

from __future__ import annotations

import math

from ..camera import Camera

_TARGET_SECONDS = 1 / 30
_FEWEST_PIXELS, _FIRST_PIXELS = 256 * 144, 640 * 360
# While a frame's time over the target is in this range, the size stays. Constant changes would
# flicker.
_DEAD_BAND = 0.6, 1.25


class DynamicResolution:
    def __init__(self) -> None:
        self._pixels: float = _FIRST_PIXELS

    def reduced(self, camera: Camera) -> Camera:
        scale = math.sqrt(self._pixels / (camera.width * camera.height))
        return camera if scale >= 1 else camera.resized(max(1, round(scale * camera.width)))

    def record(self, pixels: int, seconds: float) -> None:
        """Adapts to a frame whose slowest stage took `seconds`. Each change is limited in size."""
        load = max(seconds / _TARGET_SECONDS, 1e-3)
        if load < _DEAD_BAND[0]:
            self._pixels = max(self._pixels, pixels * min(0.8 / load, 4))
        elif load > _DEAD_BAND[1]:
            self._pixels = max(_FEWEST_PIXELS, min(self._pixels, pixels) / min(load, 2))
