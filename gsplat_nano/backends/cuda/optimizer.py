"""Trains splats on the GPU: forward pass, loss, backward pass and Adam, with no waits."""

from __future__ import annotations

import random
from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np

from ...camera import Camera, check_image
from ...geometry.sh import coefficient_count, dc_of_color
from ...scene import Scene
from ...support.arrays import Array
from .backward import BackwardPass
from .compile import LOSS, optimize_variant
from .constants import LOSS_TILE, MID_GREY, OPTIMIZE_BLOCK, SHAPE_PARAMETERS
from .device import Work
from .pipeline import MAILBOX_PLACES
from .records import kind_of
from .stages import in_turn
from .structs import STEP, TRAINING_BUFFERS, VIEW_GRADIENT, Step, record_structs


class Target(NamedTuple):
    """What one view should show."""

    image: Array  # uint8 RGB, over black
    alpha: Array | None = None  # uint8
    mask: Array | None = None  # boolean, and false on the pixels to ignore


class Optimizer:
    """The scene's own GPU records are what is learned. Splats of no opacity are spare places."""

    def __init__(
        self, scene: Scene, cameras: Sequence[Camera], targets: Iterable[Target | Array]
    ) -> None:
        self._scene, self._passes = scene, BackwardPass(scene, cameras)
        self._device, self._buffers = self._passes.device, self._passes.buffers
        self._loss_tiles = max(
            -(-c.width // LOSS_TILE) * -(-c.height // LOSS_TILE) for c in cameras
        )
        self._graphs: dict[int, Work] = {}
        device, count = self._device, len(scene)
        colors = np.hstack([scene.colors - MID_GREY, scene.sh[:, 1:].reshape(count, -1)])
        with device:
            self._buffers.arrays["exact_colors"] = device.upload(np.ascontiguousarray(colors.T))
            self._passes.add_zeros(
                step=(STEP.size // 4,),
                moment_gradients=(self._passes.pixels, 9),
                moments=(2, SHAPE_PARAMETERS + colors.shape[1], count),
                step_counts=(count,),
                abs_gradients=(count,),
                view_gradients=(len(cameras), VIEW_GRADIENT.size // 4),
            )
            mailbox, self._mailbox_address = device.mailbox(MAILBOX_PLACES * STEP.size)
        self._posted = (STEP.type * MAILBOX_PLACES).from_buffer(mailbox)
        # One by one, so that the host need never hold them all: a Jetson's GPU shares its memory.
        self._planes = [
            self._upload(view, cameras[view], each) for view, each in enumerate(targets)
        ]
        self._gains: list[tuple[float, ...]] = [(1.0, 1.0, 1.0)] * len(cameras)
        self._random = random.Random(0)

    def _upload(self, view: int, camera: Camera, target: Target | Array) -> dict[str, int]:
        """Gives the addresses, by their fields in a STEP."""
        target = target if isinstance(target, Target) else Target(target)
        check_image(camera, target.image)
        addresses = {}
        for field, plane in zip(("photo", "alpha", "mask"), target):
            if plane is not None:
                with self._device:
                    uploaded = self._device.upload(np.ascontiguousarray(plane, np.uint8))
                self._buffers.arrays[f"{field} {view}"] = uploaded
                addresses[field] = self._device.address(uploaded)
        return addresses

    def close(self) -> None:
        self._passes.close()

    def step(self, view: int, step: Step, with_view_gradient: bool = False) -> None:
        """Queues one step. Only every sixteenth call waits for the GPU."""
        planes = self._planes[view]
        # Only what is transparent where the photograph is can match it over every background.
        background = tuple(self._random.random() if "alpha" in planes else 0 for _ in "rgb")
        with self._device:
            place = self._passes.forward(view, background)
            posted = STEP(**planes, **step._asdict(), gains=self._gains[view])
            if with_view_gradient:
                first = self._buffers.address("view_gradients")
                posted.view_gradient = first + view * VIEW_GRADIENT.size
            self._posted[place] = posted
            if place not in self._graphs:
                self._graphs[place] = self._device.record(self._learn(place))
            self._graphs[place]()
            if place == MAILBOX_PLACES - 1:
                self._settle()

    def correct_views(self, gains: Array, world_to_cameras: Array) -> None:
        """For the steps from now on."""
        self._gains = [*map(tuple, gains.tolist())]
        self._passes.move_cameras(world_to_cameras)

    def take_view_gradients(self) -> Array:
        """Each view's VIEW_GRADIENT, summed since the last call."""
        with self._device:
            return self._take("view_gradients").view(VIEW_GRADIENT.dtype)[:, 0]

    def take_abs_gradients(self) -> tuple[Array, Array]:
        """Each splat's absolute screen-space gradient since the last call, and its opacity."""
        with self._device:
            return self._take("abs_gradients"), self._records("bodies")["opacity"]

    def split(self, sources: Array, targets: Array) -> None:
        """Splits each source in two, and gives one child the place of its target."""
        with self._device:
            pairs = self._device.upload(np.column_stack([sources, targets]).astype(np.uint32))
            self._for_each("split", len(sources), pairs, len(sources))()
            self._device.synchronize()

    def scene(self) -> Scene:
        """What has been learned, row for row."""
        with self._device:
            bounds, bodies = self._records("bounds"), self._records("bodies")
            colors = self._passes.download("exact_colors")
        sh = colors.T.reshape(len(bodies), coefficient_count(self._scene.sh_degree), 3).copy()
        sh[:, 0] = dc_of_color(sh[:, 0] + MID_GREY)
        return Scene(
            self._scene.origin + bounds["centre"],
            bodies["scale"],
            np.column_stack([bodies["rotation"]["w"], bodies["rotation"]["xyz"]]),
            bodies["opacity"],
            sh=sh,
            up=self._scene.up,
            provenance=self._scene.provenance,
        )

    def _take(self, name: str) -> Array:
        self._settle()
        sums = self._passes.download(name)
        self._device.fill_zero(self._buffers.arrays[name])
        return sums

    def _records(self, name: str) -> Array:
        kind = kind_of(self._scene)
        stored = self._passes.pipeline.records.arrays[kind][name][: len(self._scene)]
        return self._device.download(stored).view(record_structs(kind)[name].dtype)[:, 0]

    def _settle(self) -> None:
        pairs = self._buffers.address("slot_of_pair"), self._buffers.address("masks")
        self._passes.settle()
        if pairs != (self._buffers.address("slot_of_pair"), self._buffers.address("masks")):
            self._graphs.clear()  # they hold the old addresses

    def _learn(self, place: int) -> Work:
        call, tiles = self._passes.pipeline.stages.call, self._loss_tiles
        posted = np.uint64(self._mailbox_address + place * STEP.size)
        inputs = "frame", "step", "moment_gradients"
        return in_turn(
            [
                call("start_step", 1, posted, "step", variant=LOSS),
                call("ssim_backward", 3 * tiles, *inputs, variant=LOSS),
                call("loss_backward", tiles, *inputs, "counters", "pixel_gradients", variant=LOSS),
                self._passes.backward(),
                self._for_each("pose_backward", len(self._scene)),
                self._for_each("optimize", len(self._scene)),
            ]
        )

    def _for_each(self, kernel: str, count: int, *arguments: Any) -> Work:
        stages, scene = self._passes.pipeline.stages, self._scene
        buffers, blocks = (
            stages.addresses(TRAINING_BUFFERS, kind_of(scene)),
            count // OPTIMIZE_BLOCK + 1,
        )
        variant = optimize_variant(scene.sh_degree)
        return stages.call(kernel, blocks, buffers, len(scene), *arguments, variant=variant)
