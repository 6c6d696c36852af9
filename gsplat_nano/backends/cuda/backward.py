"""Draws views of a static scene, and runs the backward pass of the rasterizer over them."""

from __future__ import annotations

import warnings
from contextlib import closing
from typing import Sequence

import numpy as np

from ...camera import Camera
from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ...support.arrays import Array
from ..draws import SceneObject
from ..settings import Settings, trainer_near
from . import device as device_layer
from .constants import MAX_PANEL
from .device import Work
from .passes import Pass
from .pipeline import Pipeline
from .stages import Plan
from .structs import POSE, SCREEN_GRADIENT

_HEADROOM = 1.5  # for pairs, since a step that finds no room is lost
# Panels would have to be drawn twice, so a step may blend more than a frame: 2 s on a Nano.
_MORE_BLENDS = 3


class BackwardPass:
    """Turns the buffer `pixel_gradients` into `screen_gradients`, a ScreenGradient for each splat.

    Use its methods inside `with self.device:`.
    """

    def __init__(self, scene: Scene, cameras: Sequence[Camera]) -> None:
        if any(max(camera.width, camera.height) > MAX_PANEL for camera in cameras):
            raise SplatError(
                f"Fitting takes pictures of up to {MAX_PANEL} pixels a side. "
                "Use a smaller longest_side."
            )
        if any(camera.projection.name != "pinhole" for camera in cameras):
            raise SplatError("Fitting takes pinhole cameras. Undistort the pictures first.")
        self.device = device = device_layer.Device()
        self.pixels = max(camera.width * camera.height for camera in cameras)
        self._plan = Plan(for_backward=True)
        settings = Settings.for_scenes([scene], near=trainer_near(scene.radius))
        with device:
            self.pipeline = Pipeline(
                device, [SceneObject.of(scene, near=settings.near)], settings, memory_budget=None
            )
            self.buffers = self.pipeline.buffers
            self.buffers.blend_limit *= _MORE_BLENDS
            self.add_zeros(
                image=(self.pixels, 3),
                pixel_gradients=(self.pixels, 4),
                screen_gradients=(len(scene), SCREEN_GRADIENT.size // 4),
            )
        self._frames = [self.pipeline.frame_of(camera, 0) for camera in cameras]
        for frame, camera in zip(self._frames, cameras):
            whole = Pass.of(0, 0, camera.width, camera.height)
            frame.panel, frame.viewports = whole.panel, whole.viewports
            frame.rgb32 = self.buffers.address("image")

    def close(self) -> None:
        with self.device:
            self.device.synchronize()
            self.buffers.arrays.clear()
            self.pipeline.records.arrays.clear()
            self.device.release_unused_memory()

    def add_zeros(self, **shapes: tuple[int, ...]) -> None:
        for name, shape in shapes.items():
            self.buffers.arrays[name] = self.device.upload(np.zeros(shape, np.float32))

    def download(self, name: str) -> Array:
        return self.device.download(self.buffers.arrays[name])

    def move_cameras(self, world_to_cameras: Array) -> None:
        for frame, pose in zip(self._frames, world_to_cameras):
            frame.world_to_camera = POSE.type.from_buffer_copy(pose.tobytes())

    def forward(self, view: int, background: tuple[float, ...] = (0, 0, 0)) -> int:
        """Queues the drawing of the buffer `image`, and says which place of the mailbox it took."""
        self._frames[view].background = background
        return self.pipeline.launch(self._frames[view], self._plan)

    def backward(self) -> Work:
        gradients = "pixel_gradients", "screen_gradients"
        return self.pipeline.stages.call_for_tiles("rasterize_backward", self._plan, *gradients)

    def settle(self) -> bool:
        """Waits for the queued views, and makes room. Says whether any lacked what there now is."""
        demand, buffers, held = self.pipeline.wait(), self.buffers, self.buffers.chunks
        chunks, blends = demand.most_chunks, demand.most_blends
        lacked_top_digit = demand.needs_top_digit > self._plan.sorts_top_digit
        self.pipeline.begin_frame()
        if lacked_top_digit:
            self._plan = self._plan._replace(sorts_top_digit=True)
        if _HEADROOM * chunks > held and buffers.max_chunks > held:
            self.pipeline.hold_chunks(int(_HEADROOM * chunks))
        if blends > buffers.blend_limit or chunks > buffers.chunks:
            message = "Some views were skipped: their splats overlap too much for this GPU."
            warnings.warn(f"{message} Smaller pictures would help.", SplatWarning, stacklevel=1)
        return lacked_top_digit or held < chunks <= buffers.chunks


def blend_weights(scene: Scene, cameras: Sequence[Camera]) -> Array:
    """How many pixels each splat of a static scene accounts for, summed over the views."""
    with closing(BackwardPass(scene, cameras)) as passes, passes.device:
        for view in range(len(cameras)):
            is_due = True
            while is_due:
                passes.forward(view)
                passes.backward()()
                is_due = passes.settle()
        return passes.download("screen_gradients").view(SCREEN_GRADIENT.dtype)["weight"].ravel()
