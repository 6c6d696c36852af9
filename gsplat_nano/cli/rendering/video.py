"""`render` to a video."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

import click

from ...camera import Camera
from ...io.cameras.calibration import through_lens
from ...io.cameras.saved import frame_rate_of
from ...io.video import find_ffmpeg, save_video
from ...renderer import Renderer
from ...support.arrays import evenly_spaced, positive_number
from ...views.film import frame_by_frame, plan_film
from ..messages import progress
from ..options import FPS
from ..outputs import check_drawn_outputs
from .job import Job, as_drawn, open_scene, time_of
from .layers import depth_layer, draw_layers

# A trajectory may have hundreds of poses a second, and a spline through them all is slow to fit.
_MOST_STOPS = 5000


def render_video(job: Job) -> None:
    if job.alpha or job.depth or depth_layer(job):
        raise click.UsageError("A video has no alpha or depth. Write a folder of pictures.")
    for name, value in (("--seconds", job.seconds), ("--fps", job.fps)):
        if value is not None:
            positive_number(name, value)
    find_ffmpeg()
    if job.path == "smooth" and job.view is not None:
        raise click.UsageError("--path smooth passes through all the cameras. Leave out --view.")
    wants_all = bool(job.path == "smooth" or job.camera_source or job.count)
    scene, found, chosen = open_scene(job, wants_all)
    target = Path(job.output)
    check_drawn_outputs([target], found.cameras, *job.inputs)

    is_tour = len(chosen) > 1
    own_fps = (
        frame_rate_of(job.camera_source) if job.camera_source and is_tour and not job.path else None
    )
    fps = job.fps or own_fps or FPS
    if len(chosen) > _MOST_STOPS and not own_fps:
        chosen = [*evenly_spaced(chosen[:-1], _MOST_STOPS - 1), chosen[-1]]
    # A panorama's path is planned with the ordinary cameras, which face the subject.
    size = (None, None) if job.panorama else (job.width, job.height)
    views = [found.cameras[index].fitted(*size) for index in chosen]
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

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        images = draw_layers(renderer, shots, job.background)
        save_video(progress(film.frames, "frame", images), target, fps)
    first = as_drawn(views[0], job, found)
    width, height = (side + side % 2 for side in (first.width, first.height))
    click.echo(
        f"Wrote {target}: {film.frames:,} frames of {width}x{height} at {fps:g} a second, "
        f"drawn by {renderer.backend}."
    )
