"""Holds a frame rate: decides how much the next frame may draw, from how long the last ones took.

There is one dial, the effort. It is the number of splats in the cut. Once that leaves each splat
too many pixels, it also lowers the resolution.
"""

from __future__ import annotations

import math

from ..camera import Camera

_FIRST_EFFORT, _LEAST_EFFORT = 10_000, 500
_PIXELS_PER_SPLAT = 6  # with more, fewer pixels cost the picture less than fewer splats would
_SCALE_STEP = 2 ** (-1 / 4)  # of the width. Few sizes are used, since a lens keeps tables for each
_SCALE_HYSTERESIS = 0.3  # of a step

# A frame aims at this share of its time. The share falls at each late frame and rises at each
# other, so that about one in fifty is late.
_AIMS = 0.5, 0.95
_AIM_FALL, _AIM_RISE = 0.02, 0.0004
# The time has a fixed part, so the effort must fall by more than the time is over. It rises
# gently, since a late frame is worse than a plain one.
_FALL_POWER, _RISE_POWER = 1.3, 0.7
_MOST_RISE = 3
_MOST_SURPRISE = 1.5  # a frame that is slower than the last by more may only have been interrupted


class Pacer:
    def __init__(self, fps: float) -> None:
        self.fps, self.effort = fps, float(_FIRST_EFFORT)
        self._aim, self._last_load, self._steps = 0.92, math.inf, 0

    def change_rate(self, fps: float) -> None:
        self.effort, self.fps = max(_LEAST_EFFORT, self.effort * self.fps / fps), fps

    def reduced(self, camera: Camera) -> Camera:
        """The camera, at the resolution that the effort allows."""
        share = _PIXELS_PER_SPLAT * self.effort / (camera.width * camera.height)
        steps = max(0, math.log(math.sqrt(share), _SCALE_STEP))
        if abs(steps - self._steps) > 0.5 + _SCALE_HYSTERESIS:
            self._steps = round(steps)
        if not self._steps:
            return camera
        return camera.resized(max(1, round(camera.width * _SCALE_STEP**self._steps)))

    def record(self, seconds: float, splats: int, pixels: int) -> float:
        """Learns from a frame that drew so many. Gives the factor by which the effort changed."""
        load, before = max(seconds * self.fps / self._aim, 1e-9), self.effort
        spent = max(splats, min(self.effort, pixels / _PIXELS_PER_SPLAT))
        if load > 1:
            believed = min(load, _MOST_SURPRISE * max(self._last_load, 1))
            self.effort = max(_LEAST_EFFORT, min(self.effort, spent) / believed**_FALL_POWER)
        else:
            self.effort = max(self.effort, spent * min(load**-_RISE_POWER, _MOST_RISE))
        self._last_load = load
        change = -_AIM_FALL if seconds * self.fps > 1 else _AIM_RISE
        self._aim = min(max(self._aim + change, _AIMS[0]), _AIMS[1])
        return self.effort / before
