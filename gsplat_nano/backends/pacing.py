"""Holds a frame rate: decides how much the next frame may draw, from how long the last ones took.

There is one dial, the effort, which is counted in splats. Pixels take their part of it, and the
cut gets the rest. Once that leaves too few splats for so many pixels, the resolution falls.
"""

from __future__ import annotations

import math
from typing import Callable

from ..camera import Camera, with_stored_pose
from .cuts import Choice
from .thresholds import ThresholdSearch

_FIRST_EFFORT, _LEAST_EFFORT, _MOST_EFFORT = 20_000, 1000, 1e12
_PIXELS_PER_SPLAT = 6  # take about as long as it, on a GPU and in numpy
_PIXELS_SHARE = 0.5  # of the effort; past it, fewer pixels cost the picture less than fewer splats
_STEP = math.sqrt(2)  # in pixels. Few sizes are used, since a lens keeps tables for each
_STEP_UP_MARGIN = 1.1  # so that the size does not flicker

# A frame aims at this share of its time. The share falls at each late frame and rises at each
# other, so that about one in fifty is late.
_AIMS = 0.5, 0.96
_AIM_FALL, _AIM_RISE = 0.02, 0.0004
# The time has a fixed part, so the effort must fall by more than the time is over. It rises
# gently, since a late frame is worse than a plain one.
_FALL_POWER, _RISE_POWER = 1.3, 0.7
_SAFE_LOAD = 0.9  # from far below, it rises straight to this
_MOST_RISE = 4  # enough for a step in resolution, though a frame has hardly any splats
_MOST_SURPRISE = 1.5  # a frame that is slower than the last by more may only have been interrupted
# After a jump the last frame says little of what is hidden, or of what a splat costs.
_JUMP_SHARE = 0.75
_UNHURRIED_SEARCHES = 3


class Pacer:
    """`leaves` is the most splats that a cut can have."""

    def __init__(self, fps: float, leaves: int) -> None:
        self.fps, self.effort, self._leaves = fps, float(_FIRST_EFFORT), leaves
        self.least_effort: float = _LEAST_EFFORT  # below it, the rate is given up instead
        self._aim, self._last_load, self._steps = 0.92, math.inf, 0
        self._reduced: tuple[object, Camera] | None = None  # kept, since resizing is slow
        self._searches = ThresholdSearch(), ThresholdSearch()  # the second is for jumps

    def change_rate(self, fps: float) -> None:
        self.effort = min(max(self.least_effort, self.effort * self.fps / fps), _MOST_EFFORT)
        self.fps = fps

    def reduced(self, camera: Camera) -> Camera:
        """The camera, at the resolution that the effort allows."""
        for_pixels = max(_PIXELS_SHARE * self.effort, self.effort - self._leaves)
        excess = _pixels_effort(camera) / for_pixels
        fewest, most = (
            max(0, math.ceil(math.log(x * excess, _STEP))) for x in (1, _STEP_UP_MARGIN)
        )
        self._steps = min(max(self._steps, fewest), most)
        if not self._steps:
            return camera
        if self._reduced is None or self._reduced[0] != (camera.projection, self._steps):
            small = camera.resized(max(1, round(camera.width * _STEP ** (-self._steps / 2))))
            self._reduced = (camera.projection, self._steps), small
        return with_stored_pose(self._reduced[1], camera.world_to_camera)

    def splats_for(self, camera: Camera) -> float:
        """In the cut, for a reduced camera."""
        return max(self.effort - _pixels_effort(camera), (1 - _PIXELS_SHARE) * self.effort)

    def choose(self, choose_at: Callable[[float], Choice], splats: float, is_jump: bool) -> Choice:
        return self._searches[is_jump].choose(choose_at, splats * _JUMP_SHARE**is_jump)

    def record(self, seconds: float, camera: Camera, splats: int) -> float:
        """Learns from a frame. Gives the factor by which the effort changed."""
        load, before = max(seconds * self.fps / self._aim, 1e-9), self.effort
        spent = splats + _pixels_effort(camera)
        if load > 1:
            believed = min(load, _MOST_SURPRISE * max(self._last_load, 1))
            lowered = min(self.effort, spent / believed**_FALL_POWER)
            self.effort = max(self.least_effort, lowered)
        else:
            rise = max(load**-_RISE_POWER, _SAFE_LOAD / load)
            self.effort = max(self.effort, spent * min(rise, _MOST_RISE))
        self._last_load = load
        change = -_AIM_FALL if seconds * self.fps > 1 else _AIM_RISE
        self._aim = min(max(self._aim + change, _AIMS[0]), _AIMS[1])
        return self.effort / before


class Unhurried(Pacer):
    """Gives every frame its full resolution, and a cut of `leaves` splats."""

    def reduced(self, camera: Camera) -> Camera:
        return camera

    def splats_for(self, camera: Camera) -> float:
        return self._leaves

    def choose(self, choose_at: Callable[[float], Choice], splats: float, is_jump: bool) -> Choice:
        for _ in range(_UNHURRIED_SEARCHES):  # each comes nearer
            choice = super().choose(choose_at, splats, is_jump=False)
        return choice

    def record(self, seconds: float, camera: Camera, splats: int) -> float:
        return 1


def _pixels_effort(camera: Camera) -> float:
    return camera.width * camera.height / _PIXELS_PER_SPLAT
