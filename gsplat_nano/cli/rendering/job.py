"""The options of `render`, and the scene and cameras that they name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from ...backends.cuda.startup import starting_cuda
from ...camera import Camera
from ...io.images import names_folder
from ...io.scenes import load
from ...scene import Scene
from ...views import MAX_COUNT, Viewpoints
from ...views.panorama import level_panorama
from ..cameras import (
    FOUND_VIEWS,
    PANORAMA_WIDTH,
    check_time,
    chosen_indices,
    find_saved,
    viewpoints,
)


@dataclass(frozen=True)
class Job:
    source: str
    output: str
    camera_source: str | None
    calibration: str | None
    panorama: bool
    view: str | None
    dataparser: str | None
    up: tuple[float, ...] | None
    count: int | None
    fov: float | None
    time: float | None
    near: float | None
    antialias: bool | None
    width: int | None
    height: int | None
    suffix: str | None
    alpha: bool
    depth: str | None
    depth_kind: str | None
    depth_scale: float | None
    depth_colors: bool
    path: str | None
    seconds: float | None
    fps: float | None
    background: tuple[float, ...]
    backend: str

    @property
    def inputs(self) -> tuple[str | None, ...]:
        return self.source, self.camera_source, self.calibration

    @property
    def has_video_options(self) -> bool:
        return any(value is not None for value in (self.path, self.seconds, self.fps))

    @property
    def destination(self) -> str:
        """For messages."""
        return " and ".join(str(Path(place)) for place in (self.output, self.depth) if place)

    @property
    def output_suffix(self) -> str:
        """Of the output, or of the files in it."""
        if names_folder(self.output):
            return f".{self.suffix or 'png'}"
        return Path(self.output).suffix.lower()


def open_scene(job: Job, wants_all: bool) -> tuple[Scene, Viewpoints, list[int]]:
    """The scene, its cameras, and the indices of those to draw: --view, all, or the first."""
    view, is_first = job.view, job.view is None and not wants_all
    # Cameras first: a mistake there shows before the long read.
    is_levelling = job.panorama and job.camera_source is not None  # which is another use of --up
    is_finding = bool(job.count or job.fov or (job.up and not is_levelling))
    saved = find_saved(job.source, job.camera_source, job.dataparser, job.calibration, is_finding)
    if saved.cameras:
        chosen_indices(saved.cameras, view)
    needed = min(int(view) + 1, MAX_COUNT) if view and view.isdecimal() else FOUND_VIEWS
    count = job.count or (1 if is_first else needed)
    with starting_cuda(job.backend):
        cameras, (scene,) = saved.in_dataset_units(load(job.source))
        check_time(job.time, scene)
        size = (None, None) if job.panorama else (job.width, job.height)
        found = viewpoints(scene, cameras, job.up, count, *size, saved.lens, job.fov)
    # A trainer's picture is there to be matched only from cameras that were given.
    if saved.is_antialiased(job.antialias, by_default=not cameras):
        scene = scene.with_antialiasing()
    return scene, found, [0] if is_first else chosen_indices(found.cameras, view)


def as_drawn(camera: Camera, job: Job, found: Viewpoints) -> Camera:
    """At the size that was asked for, or the panorama from its place."""
    if not job.panorama:
        return camera.fitted(job.width, job.height)
    width = job.width or (2 * job.height if job.height else PANORAMA_WIDTH)
    return replace(level_panorama(camera, found.up, width), time=camera.time)


def time_of(camera: Camera, job: Job, otherwise: float = 0.0) -> float:
    return next(time for time in (job.time, camera.time, otherwise) if time is not None)
