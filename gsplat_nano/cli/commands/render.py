from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import click

from .. import options
from ..cameras import FOUND_VIEWS, check_time, chosen_indices, find_saved, frame_rate_of, viewpoints
from ..layers import Depth, draw_layers
from ..messages import progress, warn
from ..outputs import check_drawn_outputs
from ..pictures import PICTURE_SUFFIXES, frame_name, write_pictures
from ..video import FPS, find_ffmpeg, write_video

if TYPE_CHECKING:
    from ...camera import Camera
    from ...scene import Scene
    from ...views import Viewpoints


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", required=True, help="A .png, .jpg or .mp4 file, or a folder/.")
@options.cameras
@click.option("--view", help="One camera's name or index. By default the first; all for a folder.")
@options.dataparser
@options.up
@click.option("--count", type=options.COUNT, help=f"Views to find. By default {FOUND_VIEWS}.")
@options.time
@options.near
@options.width
@options.height
@click.option("--format", "suffix", type=click.Choice(["png", "jpg"]), help="For a folder; png.")
@click.option("--alpha", is_flag=True, help="Write RGBA PNG, with no background.")
@click.option("--depth", metavar="OUTPUT", help="A file or a folder/ for depth.")
@click.option("--depth-kind", type=click.Choice(["median", "expected"]), help="Median by default.")
@click.option("--depth-scale", type=float, help="Write 16-bit PNG, with this many levels a unit.")
@click.option("--depth-colors", is_flag=True, help="Write depth as a picture, near being bright.")
@click.option(
    "--path",
    type=click.Choice(["orbit", "sway", "smooth", "still"]),
    help="How a video's camera moves. By default, as suits the scene.",
)
@click.option("--seconds", type=float, help="A video's length. By default, as suits the path.")
@click.option("--fps", type=click.FloatRange(1, 240), help=f"{FPS}, or a camera path's own.")
@options.background
@options.backend
def render(**given: Any) -> None:
    """Draws a scene to a picture, a folder of them, or a video.

    SCENE is a file, a trainer's output folder, a URL, or archive.zip::member. Without --cameras it
    is seen from the cameras that its trainer saved, or else from views found for it.

    \b
    Examples:
      gsplat-nano render scene.ply -o out.png
      gsplat-nano render scene.ply --up z --count 12 -o views/
      gsplat-nano render scene.ply --cameras cameras.json --view 3 -o out.png
      gsplat-nano render scene.ply --alpha -o cutout.png --depth depth.npy
      gsplat-nano render output/garden -o rgb/ --depth depth/ --depth-scale 1000
      gsplat-nano render scene.ply -o orbit.mp4
      gsplat-nano render scene.ply --cameras camera_path.json -o tour.mp4
    """
    job = _Job(**given)
    if job.camera_source is not None and job.count:
        raise click.UsageError("--count is for finding views. Leave out --cameras.")
    own_suffix = Path(job.output).suffix.lower().replace("jpeg", "jpg")
    if job.suffix and not _is_folder(job.output) and own_suffix != f".{job.suffix}":
        raise click.UsageError("--format is for a folder. A file's name gives its format.")
    is_video = own_suffix == ".mp4" and not _is_folder(job.output)
    (_render_video if is_video else _render_pictures)(job)


@dataclass(frozen=True)
class _Job:
    source: str
    output: str
    camera_source: str | None
    view: str | None
    dataparser: str | None
    up: tuple[float, ...] | None
    count: int | None
    time: float | None
    near: float | None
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


def _render_pictures(job: _Job) -> None:
    from ...renderer import Renderer

    is_folder = _is_folder(job.output)
    suffix = f".{job.suffix or 'png'}" if is_folder else Path(job.output).suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise click.UsageError(f"{job.output}: the name must end in .png, .jpg, .mp4 or /.")
    if job.path or job.seconds is not None or job.fps:
        raise click.UsageError("--path, --seconds and --fps are for video. Give -o NAME.mp4.")
    if job.alpha and (suffix != ".png" or any(job.background)):
        raise click.UsageError("--alpha needs PNG, and no --background.")
    depth = _depth_layer(job)
    scene, found, chosen = _open(job, wants_all=is_folder)

    views = [found.cameras[index].fitted(job.width, job.height) for index in chosen]
    paths = _paths(job.output, suffix, found.cameras, chosen)
    if depth and job.depth:
        depth_paths = _paths(job.depth, depth.suffixes[0], found.cameras, chosen)
        if os.path.realpath(paths[0]) == os.path.realpath(depth_paths[0]):
            raise click.UsageError("Depth would overwrite colour. Give --depth another name.")
        paths = [path for pair in zip(paths, depth_paths) for path in pair]
    check_drawn_outputs(paths, found.cameras, job.source, job.camera_source)
    if any(camera.distortion for camera in views):
        warn("The cameras have lens distortion. The pictures show the undistorted views.")

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        shots = ((view, _time_of(view, job)) for view in views)
        write_pictures(draw_layers(renderer, shots, job.background, job.alpha, depth), paths)
    what = f"{len(views)} picture{'s' * (len(views) > 1)} in " if is_folder else ""
    where = " and ".join(str(Path(place)) for place in (job.output, job.depth) if place)
    click.echo(f"Wrote {what}{where}: {len(scene):,} splats, drawn by {renderer.backend}.")


def _render_video(job: _Job) -> None:
    from ...renderer import Renderer
    from ...support.arrays import positive_number
    from ...views.film import frame_by_frame, plan_film

    if job.alpha or job.depth or _depth_layer(job):
        raise click.UsageError("A video has no alpha or depth. Write a folder of pictures.")
    for name, value in (("--seconds", job.seconds), ("--fps", job.fps)):
        if value is not None:
            positive_number(name, value)
    find_ffmpeg()
    if job.path == "smooth" and job.view is not None:
        raise click.UsageError("--path smooth passes through all the cameras. Leave out --view.")
    wants_all = bool(job.path == "smooth" or job.camera_source or job.count)
    scene, found, chosen = _open(job, wants_all)
    target = Path(job.output)
    check_drawn_outputs([target], found.cameras, job.source, job.camera_source)

    views = [found.cameras[index].fitted(job.width, job.height) for index in chosen]
    is_tour = len(views) > 1
    own_fps = frame_rate_of(job.camera_source) if is_tour and not job.path else None
    fps = job.fps or own_fps or FPS
    shots: Iterator[tuple[Camera, float]]
    if own_fps and not job.seconds:
        film = frame_by_frame(views)
        shots = ((view, _time_of(view, job, played)) for view, played in film.shots(None))
    else:
        path = job.path or ("smooth" if is_tour else None)
        film = plan_film(scene, found._replace(cameras=views), path, job.seconds, fps)
        shots = film.shots(job.time)

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        images = draw_layers(renderer, shots, job.background)
        width, height = write_video(iter(progress(film.frames, "frame", images)), target, fps)
    click.echo(
        f"Wrote {target}: {film.frames:,} frames of {width}x{height} at {fps:g} a second, "
        f"drawn by {renderer.backend}."
    )


def _open(job: _Job, wants_all: bool) -> tuple[Scene, Viewpoints, list[int]]:
    """The scene, its cameras, and the indices of those to draw: --view, all, or the first."""
    from ...backends.cuda.startup import starting_cuda
    from ...io.scenes import load
    from ...views import MAX_COUNT

    view, is_first = job.view, job.view is None and not wants_all
    # Cameras first: a mistake there shows before the long read.
    saved = find_saved(job.source, job.camera_source, job.dataparser, bool(job.up or job.count))
    if saved.cameras:
        chosen_indices(saved.cameras, view)
    needed = min(int(view) + 1, MAX_COUNT) if view and view.isdecimal() else FOUND_VIEWS
    count = job.count or (1 if is_first else needed)
    with starting_cuda(job.backend):
        cameras, (scene,) = saved.in_dataset_units(load(job.source))
        check_time(job.time, scene)
        found = viewpoints(scene, cameras, job.up, count, job.width, job.height)
    return scene, found, [0] if is_first else chosen_indices(found.cameras, view)


def _time_of(camera: Camera, job: _Job, otherwise: float = 0.0) -> float:
    return next(time for time in (job.time, camera.time, otherwise) if time is not None)


def _is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def _depth_layer(job: _Job) -> Depth | None:
    if not job.depth:
        if job.depth_kind or job.depth_scale is not None or job.depth_colors:
            raise click.UsageError("Say where the depth goes, as in --depth depth.png.")
        return None
    depth = Depth(job.depth_kind or "median", job.depth_scale, job.depth_colors)
    if _is_folder(job.depth) != _is_folder(job.output):
        raise click.UsageError("-o and --depth must both be files, or both be folders.")
    if not _is_folder(job.depth) and Path(job.depth).suffix.lower() not in depth.suffixes:
        raise click.UsageError(
            f"--depth {job.depth}: give a .npy file; a .png with --depth-scale, for 16 bits; "
            "or a .png or .jpg with --depth-colors."
        )
    return depth


def _paths(output: str, suffix: str, cameras: list[Camera], chosen: list[int]) -> list[Path]:
    if not _is_folder(output):
        return [Path(output)]
    return [Path(output, frame_name(i, len(cameras), cameras[i], suffix)) for i in chosen]
