"""Turns a camera into the numbers that the kernels need. Plain Python: it runs every frame."""

from __future__ import annotations

import math
import struct

import numpy as np

from ... import spec
from ...arrays import Array
from ...camera import Camera
from ...scene import Scene
from ..settings import Settings, local_pose
from .layout import DIGIT_BITS

_THREE_FLOATS = struct.Struct("3f")
# Three digits order this ratio of depths: a float has 23 bits for each doubling.
_THREE_DIGIT_RANGE = 2 ** (2 ** (3 * DIGIT_BITS - 23))
_SLACK = 1.02  # covers rounding, and a pose that is not quite a rotation


class Viewer:
    def __init__(self, scene: Scene, settings: Settings) -> None:
        self._origin = scene.origin if scene.origin.any() else None
        self._deepest_for_three_digits = (
            (settings.near + settings.close) / 2 * _THREE_DIGIT_RANGE / _SLACK
        )
        self._box = _box(scene.local_means)
        # The furthest that any splat strays, as a polynomial in the time since a peak.
        self._drift, self._peaks = [0.0] * 3, (0.0, 0.0)
        if scene.motion is not None and len(scene):
            self._drift = np.abs(scene.motion.path).sum(axis=2).max(axis=0).tolist()
            self._peaks = (float(scene.motion.peak_time.min()), float(scene.motion.peak_time.max()))
        # How far dilation alone can carry the most opaque splat, in pixels.
        headroom = math.log(max(1, float(scene.opacities.max(initial=0)) / spec.MIN_ALPHA))
        reach = math.sqrt(2 * headroom * settings.dilation)
        self._settings = (
            *settings.background,
            settings.near,
            settings.close,
            settings.dilation,
            reach + 1,
            settings.antialiased,
        )

    def fields(self, camera: Camera, time: float) -> tuple[tuple[float, ...], bool]:
        """A Frame's fields from the view on, and whether sorting needs its fourth pass."""
        pose = camera.world_to_camera if self._origin is None else local_pose(camera, self._origin)
        (rx, ry, rz, rt), (dx, dy, dz, dt), (wx, wy, wz, wt), *_ = pose.tolist()
        ex, ey, ez = _THREE_FLOATS.unpack(
            _THREE_FLOATS.pack(
                -(rx * rt + dx * dt + wx * wt),
                -(ry * rt + dy * dt + wy * wt),
                -(rz * rt + dz * dt + wz * wt),
            )
        )
        width, height, fx, fy, cx, cy = (
            camera.width,
            camera.height,
            camera.fx,
            camera.fy,
            camera.cx,
            camera.cy,
        )
        margin_x, margin_y = spec.FRUSTUM_MARGIN * width, spec.FRUSTUM_MARGIN * height
        left, right = (-margin_x - cx) / fx, (width + margin_x - cx) / fx
        top, bottom = (-margin_y - cy) / fy, (height + margin_y - cy) / fy
        stretch = _SLACK * max(fx, fy) * math.hypot(1, max(-left, right, -top, bottom))
        fields = (
            *(rx, ry, rz, dx, dy, dz, wx, wy, wz, ex, ey, ez),
            rx * ex + ry * ey + rz * ez + rt,
            dx * ex + dy * ey + dz * ez + dt,
            wx * ex + wy * ey + wz * ez + wt,
            *(wt, time, width, height, fx, fy, cx, cy, left, right, top, bottom, stretch),
            *self._settings,
        )

        (x, y, z), (half_x, half_y, half_z) = self._box
        deepest = (
            wx * x + wy * y + wz * z + wt + abs(wx) * half_x + abs(wy) * half_y + abs(wz) * half_z
        )
        d = max(abs(time - self._peaks[0]), abs(time - self._peaks[1]))
        linear, quadratic, cubic = self._drift
        deepest += d * (linear + d * (quadratic + d * cubic)) + 1e-6 * abs(wt)
        return fields, deepest >= self._deepest_for_three_digits


def _box(means: Array) -> tuple[list[float], list[float]]:
    """The centre and half size of the box around the points and zero."""
    low = np.array([axis.min(initial=0) for axis in means.T], np.float64)
    high = np.array([axis.max(initial=0) for axis in means.T], np.float64)
    return ((low + high) / 2).tolist(), ((high - low) / 2).tolist()
