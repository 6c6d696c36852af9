"""Holds the served scenes and their renderers, and answers requests. All pages share them."""

from __future__ import annotations

import io
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple, Sequence

import numpy as np
from PIL import Image

from ..backends.reference.probe import Probe
from ..camera import Camera
from ..errors import SplatError
from ..io.cameras import inria
from ..io.cameras.reading import moved
from ..io.colormaps import STOPS, count_colors, depth_colors
from ..io.photographs import read_photograph
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array, ArrayLike
from ..support.paging import every_nth
from ..views import Viewpoints
from ..views.backdrop import find_backdrop
from ..views.geometry import ordinary_view
from ..views.paths import focus_distance
from .labels import distinct_labels, in_natural_order, scene_labels
from .protocol import MAX_PIXELS, Packet, View, camera_fields, read_index, read_view
from .renderers import SceneRenderers

DRAFT: dict[str, Any] = {"format": "JPEG", "quality": 82}
SHARP: dict[str, Any] = {"format": "JPEG", "quality": 94, "subsampling": 0}
_LOSSLESS: dict[str, Any] = {"format": "PNG", "compress_level": 3}
_PHOTOGRAPH_SIDE = 1920
_PROBED_SPLATS = 10
_SAMPLED_SPLATS, _SAMPLED_CAMERAS = 10_000, 16
_MOST_BEHIND = 0.02  # the share of a scene, such as floaters, behind a camera that is outside it


class Drawing(NamedTuple):
    values: Array  # for each pixel, what the mode shows
    fields: dict[str, Any]
    mode: str = "color"
    is_paced: bool = False  # its renderer kept to the frame rate

    def packed(self, encoding: dict[str, Any], **fields: Any) -> Packet:
        pixels, legend = _colored(self.values, self.mode)
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, **encoding)
        return Packet({**self.fields, "range": legend, **fields}, file.getvalue())


class ServedScenes:
    """`views` belong to the first scene. `close` frees the GPU memory.

    `unit` is how long the scenes' unit is in their files, if they were scaled after loading. A
    saved camera is scaled back, so that it fits the files.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        views: Viewpoints,
        backend: str = "auto",
        background: ArrayLike = (0, 0, 0),
        near: float | None = None,
        unit: float = 1.0,
        antialias: bool = True,
    ) -> None:
        scenes = [scene.with_antialiasing() if antialias else scene for scene in scenes]
        self._scenes, self._up, self._unit, self._antialias = scenes, views.up, unit, antialias
        self._cameras = in_natural_order(views.cameras)
        with ExitStack() as opened:
            preparer = opened.enter_context(ThreadPoolExecutor(1))
            self._renderers = [
                opened.enter_context(
                    closing(SceneRenderers(scene, backend, background, near, preparer))
                )
                for scene in scenes
            ]
            for renderers in self._renderers:
                renderers.open_sharp()
            self.greeting = self._greeting(views, background)
            self.close = opened.pop_all().close

    def _greeting(self, views: Viewpoints, background: ArrayLike) -> Packet:
        labels = scene_labels([scene.provenance.source for scene in self._scenes])
        scenes = [
            {
                "name": label,
                "splats": len(scene),
                "dynamic": scene.dynamic,
                "backend": renderer.backend,
                "device": renderer.device_name,
            }
            for label, scene, renderer in zip(labels, self._scenes, self._renderers)
        ]
        names = [camera.name or f"View {i + 1}" for i, camera in enumerate(self._cameras)]
        return Packet(
            {
                "kind": "hello",
                "run": secrets.token_hex(8),  # tells a page that the server was restarted
                "scenes": scenes,
                "cameras": distinct_labels(names),
                "up": self._up.tolist(),
                "orbits": _is_seen_from_outside(self._scenes[0], views),
                "background": np.asarray(background, float).tolist(),
                "ramp": STOPS,
                "max_pixels": MAX_PIXELS,
            }
        )

    def view_of(self, message: dict[str, Any]) -> View:
        return read_view(message, len(self._scenes))

    def draw(self, view: View, is_draft: bool = False) -> Drawing:
        fields = {"kind": "frame", "serial": view.serial, "scene": view.scene, "mode": view.mode}
        with self._renderers[view.scene].using(view.camera, is_draft) as renderer:
            values = _values(renderer, view)
            if not is_draft:
                if view.mode == "overlap":
                    renderer.render(view.camera, view.time)  # for its stats
                fields["visible"] = renderer.stats and renderer.stats.visible
        # Overlap is counted at the size that is asked for, however long that takes.
        return Drawing(values, fields, view.mode, bool(renderer.fps) and view.mode != "overlap")

    def png(self, message: dict[str, Any]) -> Packet:
        view = self.view_of(message)
        size = view.camera.width, view.camera.height
        return self.draw(view).packed(_LOSSLESS, kind="png", size=size)

    def pose(self, message: dict[str, Any]) -> Packet:
        view = self.view_of(message)
        time = view.time if self._scenes[view.scene].dynamic else None
        in_file = moved(view.camera, np.diag([*[self._unit] * 3, 1]))
        camera = replace(in_file, name="view", time=time)
        return Packet({"kind": "pose"}, inria.encode([camera], self._antialias))

    def visit(self, message: dict[str, Any]) -> Packet:
        index = read_index(message, "index", len(self._cameras))
        camera = self._cameras[index]
        distance = focus_distance(self._scenes[0], camera, self._up)
        return Packet(
            {
                "kind": "visit",
                "index": index,
                "camera": camera_fields(camera),
                "time": camera.time,
                "distance": distance,
                "free_camera": camera_fields(ordinary_view(camera, distance)),
                "has_photograph": os.path.isfile(camera.image_path or ""),  # noqa: PTH113
            }
        )

    def photograph(self, message: dict[str, Any]) -> Packet:
        index = read_index(message, "index", len(self._cameras))
        if self._cameras[index].image_path is None:
            raise SplatError("This camera has no photograph.")
        camera, pixels, _ = read_photograph(self._cameras[index], _PHOTOGRAPH_SIDE)
        fields = {"kind": "photograph", "index": index, "camera": camera_fields(camera)}
        return Drawing(pixels, fields).packed(SHARP)

    def probe(self, message: dict[str, Any]) -> Packet:
        """Lists the splats that contribute most to a pixel, nearest first, and sums the rest."""
        view = self.view_of(message)
        x = read_index(message, "x", view.camera.width)
        y = read_index(message, "y", view.camera.height)
        renderers = self._renderers[view.scene]
        probe = renderers.draft.probe(view.camera, x, y, view.time)
        by_share = sorted(probe.splats, key=lambda splat: -splat.contribution)
        largest, rest = by_share[:_PROBED_SPLATS], by_share[_PROBED_SPLATS:]
        return Packet(
            {
                "kind": "probe",
                "serial": view.serial,
                "x": x,
                "y": y,
                "rgb": probe.rgb,
                "mode": view.mode,
                "value": _value_shown(renderers, view, probe, x, y),
                "splats": [splat._asdict() for splat in probe.splats if splat in largest],
                "point": _point_at(view.camera, x, y, largest[0].depth) if largest else None,
                "others": len(rest),
                "others_weight": sum(splat.contribution for splat in rest),
                "background_weight": probe.background_weight,
            }
        )


def _is_seen_from_outside(scene: Scene, views: Viewpoints) -> bool:
    """Whether a drag should orbit: the cameras surround the subject, or have all of it ahead."""
    if views.is_around:
        return True
    sample = every_nth(scene.local_means, len(scene) // _SAMPLED_SPLATS + 1)
    means = scene.origin + sample[~find_backdrop(scene).contains(sample)]
    cameras = views.cameras[:: len(views.cameras) // _SAMPLED_CAMERAS + 1]
    depths = ((means - camera.position) @ camera.world_to_camera[2, :3] for camera in cameras)
    return all(np.count_nonzero(depth < 0) <= _MOST_BEHIND * len(means) for depth in depths)


def _point_at(camera: Camera, x: int, y: int, depth: float) -> list[float]:
    seen = camera.projection.unproject(np.array([[x], [y]]) + 0.5, depth)[:, 0]
    return (camera.camera_to_world[:3] @ np.append(seen, 1)).tolist()


def _value_shown(renderers: SceneRenderers, view: View, probe: Probe, x: int, y: int) -> Any:
    """What the view's mode shows in the probed pixel. None is a pixel with no depth."""
    if view.mode == "depth":
        covered = accumulate(splat.contribution for splat in probe.splats)
        return next((s.depth for s, alpha in zip(probe.splats, covered) if alpha >= 0.5), None)
    if view.mode == "alpha":
        return 1 - probe.background_weight
    if view.mode == "overlap":
        with renderers.using(view.camera, is_draft=False) as renderer:
            return int(renderer.render_overlap(view.camera, view.time)[y, x])
    return probe.rgb


def _values(renderer: Renderer, view: View) -> Array:
    if view.mode == "color":
        return renderer.render(view.camera, view.time)
    if view.mode == "overlap":
        return renderer.render_overlap(view.camera, view.time)
    frame = renderer.render_rgbd(view.camera, view.time)
    return frame.depth if view.mode == "depth" else frame.alpha


def _colored(values: Array, mode: str) -> tuple[Array, tuple[float, float] | None]:
    """The pixels, and the values at the two ends of their legend."""
    if mode == "depth":
        return depth_colors(values)
    if mode == "alpha":
        return np.rint(255 * values).astype(np.uint8), (0, 1)
    if mode == "overlap":
        return count_colors(values)
    return values, None
