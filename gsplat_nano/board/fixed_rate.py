"""Measures `Renderer(scene, fps=...)`: the frames in time, their detail, and their score."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import Any, Callable, cast

import numpy as np
from tqdm import tqdm

from ..backends.footprint import fits_exactly
from ..backends.request import PacedStats
from ..camera import Camera
from ..errors import GpuFullError
from ..merging.tree import prepare
from ..quality.comparison import MAX_PSNR
from ..quality.metrics import psnr
from ..quality.timing import frames_bar
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array
from ..views import paths
from .benchmark import measure

_WALK_FRAMES = 12, 60  # after a jump, the picture takes ten to settle
_SWAY_FRAMES = 180  # of a whole sway, as in a video


def measure_at_rate(
    scene: Scene,
    cameras: list[Camera],
    fps: float,
    seconds: float,
    backend: str,
    near: float | None,
    on_picture: Callable[[Array], object] | None,
) -> dict[str, Any]:
    """The camera jumps to near each view, and walks to it. That last frame is the one described."""
    frames = int(np.clip(seconds * fps / len(cameras), *_WALK_FRAMES))
    walks = {camera: _walk_to(scene, camera, frames) for camera in cameras}
    filter_: dict[str, Any] = {"antialiased": scene.antialiased, "dilation": scene.dilation}
    with Renderer(_prepared(scene), backend, near=near, fps=fps, **filter_) as renderer:
        results = asdict(measure(renderer, cameras, seconds, walks.__getitem__))
        for view in results["views"]:
            view.update(splats=None, drawn_width=None, drawn_height=None, psnr=None)
        timed = [(c, view) for c, view in zip(cameras, results["views"]) if view["median_ms"]]
        pictures = [_arrive(renderer, walks[camera], view) for camera, view in timed]
    if on_picture:
        on_picture(pictures[0])

    score = None
    if fits_exactly(scene, renderer.backend):
        with suppress(GpuFullError), Renderer(scene, renderer.backend, near=near) as exact:
            wholes = map(exact.render, frames_bar([camera for camera, _ in timed], "Scoring"))
            for whole, picture, (_, view) in zip(wholes, pictures, timed):
                view["psnr"] = min(psnr(picture, whole), MAX_PSNR)
            score = float(np.mean([view["psnr"] for _, view in timed]))
    splats = round(float(np.median([view["splats"] for _, view in timed])))
    return {"target_fps": fps, "max_splats": splats, "psnr": score, **results}


def _prepared(scene: Scene) -> Scene:
    if scene.dynamic:
        return scene
    with tqdm(
        None,
        "Preparing",
        len(scene),
        leave=False,
        disable=None,
        delay=0.5,
        unit=" splats",
        unit_scale=True,
    ) as bar:
        return prepare(scene, bar.update)


def _walk_to(scene: Scene, camera: Camera, frames: int) -> list[Camera]:
    """The end of a sway, which turns and steps back into the camera's own pose."""
    up = -camera.world_to_camera[1, :3]
    sway = paths.sway(camera, paths.focus_distance(scene.at(0), camera, up), up)
    return [*(sway(1 - left / _SWAY_FRAMES) for left in range(frames - 1, 0, -1)), camera]


def _arrive(renderer: Renderer, walk: list[Camera], view: dict[str, Any]) -> Array:
    """The walk's last picture. `view` is told how it was drawn."""
    for camera in walk:
        picture = renderer.render(camera)
    stats = asdict(cast(PacedStats, renderer.stats))
    view.update(drawn_width=stats.pop("width"), drawn_height=stats.pop("height"), **stats)
    return picture
