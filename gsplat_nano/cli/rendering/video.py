"""`render` along a camera path: to a video, an animated picture or a folder of frames."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Iterator, NamedTuple

import click

from ...camera import Camera
from ...io.cameras.calibration import through_lens
from ...io.cameras.saved import frame_rate_of
from ...io.images import names_folder, write_arrays
from ...io.video import FFMPEG_SUFFIXES, find_ffmpeg, frame_path, save_video, warn_of_older_frames
from ...renderer import Renderer
from ...scene import Scene
from ...support.arrays import positive_number
from ...views import Viewpoints
from ...views.film import frame_by_frame, plan_film, stops_of
from ..messages import progress
from ..options import FPS
from ..outputs import check_drawn_outputs
from .job import Job, as_drawn, open_scene, time_of
from .layers import depth_layer, draw_layers, layer_paths


class _Plan(NamedTuple):
    shots: Iterator[tuple[Camera, float]]
    frames: int
    fps: float
    size: tuple[int, int]


def render_video(job: Job) -> None:
    target, is_folder = Path(job.output), names_folder(job.output)
    if job.depth and not is_folder:
        raise click.UsageError("A video has no depth. Give -o FOLDER/ with --path or --seconds.")
    depth = depth_layer(job)
    for name, value in (("--seconds", job.seconds), ("--fps", job.fps)):
        if value is not None:
            positive_number(name, value)
    if uses_ffmpeg := job.output_suffix in FFMPEG_SUFFIXES:
        find_ffmpeg()
    if job.path == "smooth" and job.view is not None:
        raise click.UsageError("--path smooth passes through all the cameras. Leave out --view.")
    wants_all = bool(job.path == "smooth" or job.camera_source or job.count)
    scene, found, chosen = open_scene(job, wants_all)
    plan = _plan(job, scene, found, chosen)
    paths = layer_paths(job, depth, partial(_frame_paths, plan.frames)) if is_folder else [target]
    check_drawn_outputs(paths, found.cameras, *job.inputs)

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        layers = draw_layers(renderer, plan.shots, job.background, job.alpha, depth)
        if is_folder:
            write_arrays(progress(len(paths), "file", layers), paths)
            warn_of_older_frames(frame_path(target, plan.frames, job.output_suffix))
        else:
            save_video(progress(plan.frames, "frame", layers), target, plan.fps)
    width, height = (side + side % 2 if uses_ffmpeg else side for side in plan.size)
    click.echo(
        f"Wrote {job.destination}: {plan.frames:,} frames of {width}x{height} "
        f"at {plan.fps:g} a second, drawn by {renderer.backend}."
    )


def _frame_paths(count: int, folder: str, suffix: str) -> list[Path]:
    return [frame_path(Path(folder), index, suffix) for index in range(count)]


def _plan(job: Job, scene: Scene, found: Viewpoints, chosen: list[int]) -> _Plan:
    is_tour = len(chosen) > 1
    own_fps = (
        frame_rate_of(job.camera_source) if job.camera_source and is_tour and not job.path else None
    )
    fps = job.fps or own_fps or FPS
    # A panorama's path is planned with the ordinary cameras, which face the subject.
    size = (None, None) if job.panorama else (job.width, job.height)
    cameras = [found.cameras[index] for index in chosen]
    views = [camera.fitted(*size) for camera in (cameras if own_fps else stops_of(cameras))]
    shots: Iterator[tuple[Camera, float]]
    if own_fps and not job.seconds:
        film = frame_by_frame(views)
        shots = ((view, time_of(view, job, played)) for view, played in film.shots(None))
    else:
        path = job.path or ("smooth" if is_tour else None)
        film = plan_film(scene, found._replace(cameras=views), path, job.seconds, fps)
        shots = film.shots(job.time)
    if job.panorama:
        shots = ((as_drawn(camera, job, found), time) for camera, time in shots)
    elif job.calibration is not None:  # a path may zoom, and a calibrated lens must not
        shots = ((through_lens(views[0], camera), time) for camera, time in shots)
    first = as_drawn(views[0], job, found)
    return _Plan(shots, film.frames, fps, (first.width, first.height))
