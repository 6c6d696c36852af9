from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import options
from .cameras import FOUND_VIEWS, chosen_indices, frame_rate_of, saved_cameras, viewpoints
from .layers import Depth, draw_layers
from .messages import progress, warn
from .outputs import refuse_to_overwrite
from .pictures import PICTURE_SUFFIXES, frame_name, write_pictures
from .video import FPS, find_ffmpeg, write_video
from .warm_up import starting_cuda

if TYPE_CHECKING:
    from ..camera import Camera
    from ..scene import Scene
    from ..views import Viewpoints


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", required=True, help="A .png, .jpg or .mp4 file, or a folder/.")
@options.cameras
@click.option("--view", help="One camera's index or name. By default 0, or all for a folder.")
@options.dataparser
@options.up
@click.option("--count", type=options.COUNT, help=f"Views to find. By default {FOUND_VIEWS}.")
@click.option("--time", type=float, help="The instant of a dynamic scene, from 0 to 1.")
@options.width
@options.height
@click.option(
    "--format", "suffix", type=click.Choice(["png", "jpg"]), default="png", help="For a folder."
)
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
    is_video = Path(job.output).suffix.lower() == ".mp4" and not _is_folder(job.output)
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
    width: int | None
    height: int | None
    suffix: str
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
    from ..renderer import Renderer

    is_folder = _is_folder(job.output)
    suffix = f".{job.suffix}" if is_folder else Path(job.output).suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise click.UsageError(f"{job.output}: the name must end in .png, .jpg, .mp4 or /.")
    if job.path or job.seconds is not None or job.fps:
        raise click.UsageError("--path, --seconds and --fps are for video. Give -o NAME.mp4.")
    if job.alpha and (suffix != ".png" or any(job.background)):
        raise click.UsageError("--alpha needs PNG, and no --background.")
    depth = _depth_layer(job)
    scene, found, chosen = _open(job, job.view or (None if is_folder else "0"))

    views = [found.cameras[index].fitted(job.width, job.height) for index in chosen]
    paths = _paths(job.output, suffix, found.cameras, chosen)
    if depth and job.depth:
        depth_paths = _paths(job.depth, depth.suffixes[0], found.cameras, chosen)
        if paths[0].resolve() == depth_paths[0].resolve():
            raise click.UsageError("Depth would overwrite colour. Give --depth another name.")
        paths = [path for pair in zip(paths, depth_paths) for path in pair]
    _protect(paths, job, found.cameras)
    if any(camera.distortion for camera in views):
        warn("The cameras have lens distortion. The pictures show the undistorted views.")

    with Renderer(scene, job.backend, job.background) as renderer:
        shots = ((view, job.time or 0.0) for view in views)
        write_pictures(draw_layers(renderer, shots, job.background, job.alpha, depth), paths)
    what = f"{len(views)} picture{'s' * (len(views) > 1)} in " if is_folder else ""
    where = " and ".join(str(Path(place)) for place in (job.output, job.depth) if place)
    click.echo(f"Wrote {what}{where}: {len(scene):,} splats, drawn by {renderer.backend}.")


def _render_video(job: _Job) -> None:
    from ..arrays import positive_number
    from ..renderer import Renderer
    from ..views.film import frame_by_frame, plan_film

    if job.alpha or job.depth or _depth_layer(job):
        raise click.UsageError("A video has no alpha or depth. Write a folder of pictures.")
    for name, value in (("--seconds", job.seconds), ("--fps", job.fps)):
        if value is not None:
            positive_number(name, value)
    find_ffmpeg()
    wants_all = job.path == "smooth" or job.camera_source or job.count
    scene, found, chosen = _open(job, job.view or (None if wants_all else "0"))
    target = Path(job.output)
    _protect([target], job, found.cameras)

    views = [found.cameras[index].fitted(job.width, job.height) for index in chosen]
    is_tour = len(views) > 1
    own_fps = frame_rate_of(job.camera_source) if is_tour and not job.path else None
    fps = job.fps or own_fps or FPS
    if own_fps and not job.seconds:
        film = frame_by_frame(views)
    else:
        path = job.path or ("smooth" if is_tour else None)
        film = plan_film(scene, found._replace(cameras=views), path, job.seconds, fps)

    with Renderer(scene, job.backend, job.background) as renderer:
        images = draw_layers(renderer, film.shots(job.time), job.background)
        width, height = write_video(iter(progress(film.frames, "frame", images)), target, fps)
    click.echo(
        f"Wrote {target}: {film.frames:,} frames of {width}x{height} at {fps:g} a second, "
        f"drawn by {renderer.backend}."
    )


def _open(job: _Job, view: str | None) -> tuple[Scene, Viewpoints, list[int]]:
    """The scene, its cameras, and the indices of those that `view` picks."""
    from ..formats import load
    from ..views import MAX_COUNT

    # Cameras first: a mistake there shows before the long read.
    saved = saved_cameras(job.source, job.camera_source, job.dataparser, bool(job.up or job.count))
    if saved:
        chosen_indices(saved, view)
    with starting_cuda(job.backend):
        scene = load(job.source)
        needed = min(int(view) + 1, MAX_COUNT) if view and view.isdecimal() else FOUND_VIEWS
        found = viewpoints(scene, saved, job.up, job.count or needed, job.width, job.height)
    return scene, found, chosen_indices(found.cameras, view)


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


def _protect(paths: list[Path], job: _Job, cameras: list[Camera]) -> None:
    # An input folder's only pictures are the photographs, so earlier renders there may be replaced.
    names = job.source, job.camera_source
    files = [name for name in names if name and not os.path.isdir(name)]  # noqa: PTH112
    photographs = {camera.image_path.resolve() for camera in cameras if camera.image_path}
    for path in paths:
        refuse_to_overwrite(path, *files, *photographs & {path.resolve()})
