"""Fits splats to pictures on the GPU: draw, compare, retrace and step, with no wait in between."""

from __future__ import annotations

import warnings
from typing import Any, Iterable, Sequence

import numpy as np

from ...arrays import Array
from ...camera import Camera
from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ...sh import coefficient_count, dc_of_color
from ..settings import Settings, trainer_near
from . import device as device_layer
from . import layout
from .compile import LOSS, TRAINING, update_variant
from .device import Work
from .pipeline import MAILBOX_SLOTS, Pipeline, in_turn
from .view import Viewer

_HEADROOM = 1.5  # for pairs, since a step that finds no room is lost
# Panels would have to be drawn twice, so a step may blend more than a frame: 2 s on a Nano.
_MORE_BLENDS = 3


class _Retracer:
    """Draws views of a static scene, and walks them again for each splat's sums."""

    def __init__(self, scene: Scene, cameras: Sequence[Camera]) -> None:
        if any(max(camera.width, camera.height) > layout.MAX_PANEL for camera in cameras):
            raise SplatError(
                f"Fitting takes pictures of up to {layout.MAX_PANEL} pixels a side. "
                "Use a smaller longest_side."
            )
        self._scene = scene
        self._graph_of_slot: dict[int, Work] = {}
        self._device = device = device_layer.Device()
        viewer = Viewer(scene, Settings.for_scene(scene, near=trainer_near(scene)))
        self._views = [(camera, *viewer.fields(camera, 0)) for camera in cameras]
        self._pixels = max(camera.width * camera.height for camera in cameras)
        with device:
            self._pipeline = Pipeline(device, scene, memory_budget=None)
            self._buffers = self._pipeline.buffers
            self._buffers.blend_limit *= _MORE_BLENDS
            self._add_zeros(
                image=(self._pixels, 3),
                pixel_gradients=(self._pixels, 4),
                screen_gradients=(len(scene), layout.SCREEN_GRADIENT.size // 4),
            )

    def close(self) -> None:
        with self._device:
            self._device.synchronize()
            self._buffers.arrays.clear()
            self._device.release_unused_memory()

    def _add_zeros(self, **shapes: tuple[int, ...]) -> None:
        for name, shape in shapes.items():
            self._buffers.arrays[name] = self._device.upload(np.zeros(shape, np.float32))

    def _download(self, name: str) -> Array:
        return self._device.download(self._buffers.arrays[name])

    def _draw(self, view: int) -> int:
        camera, fields, is_deep = self._views[view]
        outputs = 0, self._buffers.address("image"), 0, 0, 0
        frame = (
            *outputs,
            *self._pipeline.limits(TRAINING),
            0,
            0,
            camera.width,
            camera.height,
            *fields,
        )
        return self._pipeline.launch(frame, is_deep, TRAINING)

    def _retrace(self) -> Work:
        gradients = "pixel_gradients", "screen_gradients"
        return self._pipeline.call_for_tiles("rasterize_backward", TRAINING, *gradients)

    def _settle(self) -> bool:
        """Waits for the queued views, and makes room. Says whether any lacked what there now is."""
        _, blends, chunks = self._pipeline.wait()
        self._pipeline.begin_frame()
        buffers, held = self._buffers, self._buffers.chunks
        if min(_HEADROOM * chunks, buffers.max_chunks) > held:
            self._graph_of_slot.clear()  # they hold the old addresses
            self._pipeline.grow_to(int(_HEADROOM * chunks))
        if blends > buffers.blend_limit or chunks > buffers.chunks:
            message = "Some views were skipped: their splats overlap too much for this GPU."
            warnings.warn(f"{message} Smaller pictures would help.", SplatWarning, stacklevel=1)
        return held < chunks <= buffers.chunks


class Weigher(_Retracer):
    def blend_weights(self) -> Array:
        """Each splat's share of the pixels, summed over the views."""
        with self._device:
            for view in range(len(self._views)):
                is_due = True
                while is_due:
                    self._draw(view)
                    self._retrace()()
                    is_due = self._settle()
            sums = self._download("screen_gradients")
        return sums[:, layout.SCREEN_GRADIENT.offset("weight") // 4].copy()


class Fitter(_Retracer):
    """The scene's own GPU records are what is learned. Splats of no opacity are spare places."""

    def __init__(self, scene: Scene, cameras: Sequence[Camera], images: Iterable[Array]) -> None:
        super().__init__(scene, cameras)
        device, count = self._device, len(scene)
        colors = np.hstack([scene.colors - layout.MID_GREY, scene.sh[:, 1:].reshape(count, -1)])
        self._variant = update_variant(scene.sh_degree)
        with device:
            self._buffers.arrays["exact_colors"] = device.upload(np.ascontiguousarray(colors.T))
            self._add_zeros(
                step=(layout.STEP.size // 4,),
                by_moments=(self._pixels, 9),
                moments=(2, layout.SHAPE_VALUES + colors.shape[1], count),
                ages=(count,),
                pulls=(count,),
            )
            self._mailbox, self._mailbox_address = device.mailbox(MAILBOX_SLOTS * layout.STEP.size)
        # One by one, so that the host need never hold them all: a Jetson's GPU shares its memory.
        for view, image in enumerate(images):
            camera = cameras[view]
            if image.shape != (camera.height, camera.width, 3) or image.dtype != np.uint8:
                raise SplatError(
                    f"{camera} needs a uint8 RGB image of its own size, not {image.shape}."
                )
            with device:
                self._buffers.arrays[f"photo {view}"] = device.upload(np.ascontiguousarray(image))

    def step(self, view: int, step: layout.Step) -> None:
        """Queues one step. Only every sixteenth call waits for the GPU."""
        with self._device:
            slot = self._draw(view)
            photo = self._buffers.address(f"photo {view}")
            layout.STEP.packer.pack_into(self._mailbox.data, slot * layout.STEP.size, photo, *step)
            if slot not in self._graph_of_slot:
                self._graph_of_slot[slot] = self._device.record(self._learn(slot))
            self._graph_of_slot[slot]()
            if slot == MAILBOX_SLOTS - 1:
                self._settle()

    def take_pulls(self) -> tuple[Array, Array]:
        """How hard the pixels have pulled at each splat since the last call, and its opacity."""
        with self._device:
            self._settle()
            pulls = self._download("pulls")
            self._device.fill_zero(self._buffers.arrays["pulls"])
            return pulls, self._download("bodies")[:, 7]

    def split(self, sources: Array, targets: Array) -> None:
        """Cuts each source in two, and gives one half the place of its target."""
        with self._device:
            pairs = self._device.upload(np.column_stack([sources, targets]).astype(np.uint32))
            self._for_each("split", len(sources), pairs, np.uint32(len(sources)))()
            self._device.synchronize()

    def scene(self) -> Scene:
        """What has been learned, row for row."""
        with self._device:
            bounds, bodies, colors = map(self._download, ("bounds", "bodies", "exact_colors"))
        sh = colors.T.reshape(len(bodies), coefficient_count(self._scene.sh_degree), 3).copy()
        sh[:, 0] = dc_of_color(sh[:, 0] + layout.MID_GREY)
        means = self._scene.origin + bounds[: len(bodies), :3]
        return Scene(
            means,
            bodies[:, 4:7],
            bodies[:, :4],
            bodies[:, 7],
            sh=sh,
            up=self._scene.up,
            provenance=self._scene.provenance,
        )

    def _learn(self, slot: int) -> Work:
        call = self._pipeline.call
        tiles = max(
            -(-cam.width // layout.LOSS_TILE) * -(-cam.height // layout.LOSS_TILE)
            for cam, *_ in self._views
        )
        posted = np.uint64(self._mailbox_address + slot * layout.STEP.size)
        return in_turn(
            [
                call("start_step", 1, posted, "step", variant=LOSS),
                call("ssim_by_moments", 3 * tiles, "frame", "step", "by_moments", variant=LOSS),
                call(
                    "loss_by_pixels",
                    tiles,
                    "frame",
                    "step",
                    "by_moments",
                    "pixel_gradients",
                    variant=LOSS,
                ),
                self._retrace(),
                self._for_each("update", len(self._scene)),
            ]
        )

    def _for_each(self, kernel: str, count: int, *arguments: Any) -> Work:
        buffers = self._pipeline.addresses(layout.FITTING_BUFFERS), np.uint32(len(self._scene))
        return self._pipeline.call(
            kernel, count // layout.UPDATE_BLOCK + 1, *buffers, *arguments, variant=self._variant
        )
