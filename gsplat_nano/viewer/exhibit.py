"""The scenes on show, and everything that a page can ask of them. Sessions share it."""

from __future__ import annotations

import io
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import PureWindowsPath
from threading import Lock
from typing import Any, NamedTuple, Sequence

import numpy as np
from PIL import Image

from ..arrays import Array, ArrayLike
from ..backends.settings import Settings
from ..colormaps import STOPS, count_colors, depth_colors
from ..errors import SplatError
from ..formats.cameras import inria
from ..renderer import Renderer
from ..scene import Scene
from ..shrink.merging import merge
from ..training.photographs import read_photograph
from ..views import Viewpoints
from ..views.paths import focus_distance
from .protocol import MAX_PIXELS, Packet, View, camera_fields, read_index, read_view

DRAFT: dict[str, Any] = {"format": "JPEG", "quality": 82}
SHARP: dict[str, Any] = {"format": "JPEG", "quality": 94, "subsampling": 0}
_LOSSLESS: dict[str, Any] = {"format": "PNG", "compress_level": 3}
_PHOTOGRAPH_SIDE = 1920
_PROBED_SPLATS = 10
_MOST_CPU_SPLATS, _STAND_IN_SPLATS = 100_000, 50_000


class Drawing(NamedTuple):
    pixels: Array
    fields: dict[str, Any]

    def packed(self, encoding: dict[str, Any], **fields: Any) -> Packet:
        file = io.BytesIO()
        Image.fromarray(self.pixels).save(file, **encoding)
        return Packet({**self.fields, **fields}, file.getvalue())


class Exhibit:
    """`views` belong to the first scene. Closing it frees the GPU."""

    def __init__(
        self,
        scenes: Sequence[Scene],
        views: Viewpoints,
        backend: str = "auto",
        background: ArrayLike = (0, 0, 0),
    ) -> None:
        self._scenes, self._views = scenes, views
        self._settings = Settings.for_scene(scenes[0], background)
        near = self._settings.near  # shared, so that scenes differ only in their splats
        with ExitStack() as opened:
            self._renderers = [
                opened.enter_context(Renderer(scene, backend, background, near)) for scene in scenes
            ]
            # On the CPU a sharp frame is slow, so drafts do not queue behind it.
            self._drafters = [
                Renderer(_stand_in(scene), "numpy", background, near)
                if renderer.backend == "numpy"
                else renderer
                for scene, renderer in zip(scenes, self._renderers)
            ]
            # A renderer's stats are those of its last frame, whichever page asked for it.
            self._turns = {renderer: Lock() for renderer in self._renderers + self._drafters}
            self.close = opened.pop_all().close

    def greeting(self) -> Packet:
        scenes = [
            {
                "name": PureWindowsPath(scene.provenance.source or "scene").name,
                "splats": len(scene),
                "dynamic": scene.dynamic,
                "backend": renderer.backend,
                "device": renderer.device_name,
            }
            for scene, renderer in zip(self._scenes, self._renderers)
        ]
        cameras = self._views.cameras
        return Packet(
            {
                "kind": "hello",
                "scenes": scenes,
                "cameras": [camera.name or f"View {i + 1}" for i, camera in enumerate(cameras)],
                "up": self._views.up.tolist(),
                "background": self._settings.background,
                "ramp": STOPS,
                "max_pixels": MAX_PIXELS,
            }
        )

    def view_of(self, message: dict[str, Any]) -> View:
        return read_view(message, len(self._scenes))

    def draw(self, view: View, is_draft: bool = False) -> Drawing:
        renderer = (self._drafters if is_draft else self._renderers)[view.scene]
        fields = {"kind": "frame", "serial": view.serial, "scene": view.scene, "mode": view.mode}
        with self._turns[renderer]:
            pixels, fields["range"] = _picture(renderer, view)
            if not is_draft:
                if view.mode == "overlap":
                    renderer.render(view.camera, view.time)  # for its stats
                fields["visible"] = renderer.stats and renderer.stats.visible
        return Drawing(pixels, fields)

    def answer(self, message: dict[str, Any]) -> Packet:
        kind = message.get("kind")
        if kind == "visit":
            return self._visit(read_index(message, "index", len(self._views.cameras)))
        if kind == "photograph":
            return self._photograph(read_index(message, "index", len(self._views.cameras)))
        if kind == "probe":
            return self._probe(message)
        if kind == "png":
            return self.draw(self.view_of(message)).packed(_LOSSLESS, kind=kind)
        if kind == "pose":
            camera = replace(self.view_of(message).camera, name="view")
            return Packet({"kind": kind}, inria.encode([camera]))
        raise SplatError("kind must be view, shown, visit, photograph, probe, png or pose.")

    def _visit(self, index: int) -> Packet:
        camera = self._views.cameras[index]
        return Packet(
            {
                "kind": "visit",
                "index": index,
                "camera": camera_fields(camera),
                "distance": focus_distance(self._scenes[0], camera, self._views.up),
                "has_photograph": os.path.isfile(camera.image_path or ""),  # noqa: PTH113
            }
        )

    def _photograph(self, index: int) -> Packet:
        if self._views.cameras[index].image_path is None:
            raise SplatError("This camera has no photograph.")
        camera, pixels = read_photograph(self._views.cameras[index], _PHOTOGRAPH_SIDE)
        fields = {"kind": "photograph", "index": index, "camera": camera_fields(camera)}
        return Drawing(pixels, fields).packed(SHARP)

    def _probe(self, message: dict[str, Any]) -> Packet:
        """The largest shares, nearest first, and the rest as one."""
        view = self.view_of(message)
        x = read_index(message, "x", view.camera.width)
        y = read_index(message, "y", view.camera.height)
        probe = self._renderers[view.scene].probe(view.camera, x, y, view.time)
        by_share = sorted(probe.splats, key=lambda splat: -splat.contribution)
        largest, rest = by_share[:_PROBED_SPLATS], by_share[_PROBED_SPLATS:]
        return Packet(
            {
                "kind": "probe",
                "serial": view.serial,
                "x": x,
                "y": y,
                "rgb": probe.rgb,
                "splats": [splat._asdict() for splat in probe.splats if splat in largest],
                "others": len(rest),
                "others_weight": sum(splat.contribution for splat in rest),
                "background_weight": probe.background_weight,
            }
        )


def _stand_in(scene: Scene) -> Scene:
    """On the CPU a large scene is slow at any resolution, so drafts show a merged copy."""
    is_slow = len(scene) > _MOST_CPU_SPLATS and not scene.dynamic
    return merge(scene, _STAND_IN_SPLATS) if is_slow else scene


def _picture(renderer: Renderer, view: View) -> tuple[Array, tuple[float, float] | None]:
    """The pixels, and the values at the two ends of their legend."""
    camera, time = view.camera, view.time
    if view.mode == "depth":
        return depth_colors(renderer.render_rgbd(camera, time).depth)
    if view.mode == "alpha":
        return np.rint(255 * renderer.render_rgbd(camera, time).alpha).astype(np.uint8), (0, 1)
    if view.mode == "overlap":
        return count_colors(renderer.render_overlap(camera, time))
    return renderer.render(camera, time), None
