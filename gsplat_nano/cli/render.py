from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .cameras import chosen_indices, saved_cameras
from .layers import Depth, draw_layers
from .messages import warn
from .outputs import refuse_to_overwrite
from .pictures import frame_name, picture_path, write_pictures

if TYPE_CHECKING:
    from ..camera import Camera

_FOUND_VIEWS = 8


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", required=True, help="A .png or .jpg file, or a folder/.")
@options.cameras
@click.option("--view", help="One camera's index or name. By default 0, or all for a folder.")
@options.dataparser
@options.up
@click.option("--count", type=click.IntRange(1), help=f"Views to find. By default {_FOUND_VIEWS}.")
@click.option("--time", type=float, help="The instant of a dynamic scene, from 0 to 1.")
@options.width
@options.height
@click.option(
    "--format", "suffix", type=click.Choice(["png", "jpg"]), default="png", help="For a folder."
)
@click.option("--alpha", is_flag=True, help="Write RGBA PNG, with no background.")
@click.option("--depth", "depth_output", metavar="OUTPUT", help="A file or a folder/ for depth.")
@click.option("--depth-kind", type=click.Choice(["median", "expected"]), help="Median by default.")
@click.option("--depth-scale", type=float, help="Write 16-bit PNG, with this many levels a unit.")
@click.option("--depth-colors", is_flag=True, help="Write depth as a picture, near being bright.")
@options.background
@options.backend
def render(
    source: str,
    output: str,
    camera_source: str | None,
    view: str | None,
    dataparser: str | None,
    up: tuple[float, ...] | None,
    count: int | None,
    time: float | None,
    width: int | None,
    height: int | None,
    suffix: str,
    alpha: bool,
    depth_output: str | None,
    depth_kind: str | None,
    depth_scale: float | None,
    depth_colors: bool,
    background: tuple[float, ...],
    backend: str,
) -> None:
    """Draws a scene to a picture, or to a folder of them.

    SCENE is a file, a trainer's output folder, a URL, or archive.zip::member. Without --cameras it
    is seen from the cameras that its trainer saved, or else from views found for it.

    \b
    Examples:
      gsplat-nano render scene.ply -o out.png
      gsplat-nano render scene.ply --up z --count 12 -o views/
      gsplat-nano render scene.ply --cameras cameras.json --view 3 -o out.png
      gsplat-nano render output/garden --width 854 -o frames/
      gsplat-nano render scene.ply --alpha -o cutout.png --depth depth.npy
      gsplat-nano render output/garden -o rgb/ --depth depth/ --depth-scale 1000
    """
    from ..formats import load
    from ..renderer import Renderer

    is_folder = _is_folder(output)
    suffix = f".{suffix}" if is_folder else picture_path(output).suffix.lower()
    if alpha and (suffix != ".png" or any(background)):
        raise click.UsageError("--alpha needs PNG, and no --background.")
    depth = _depth_layer(depth_output, is_folder, depth_kind, depth_scale, depth_colors)
    view = "0" if view is None and not is_folder else view
    if camera_source is not None and (up or count):
        raise click.UsageError("--up and --count are for finding views. Leave out --cameras.")

    # Cameras first: a mistake there shows before the long read.
    cameras = [] if up or count else saved_cameras(source, camera_source, dataparser)
    chosen = chosen_indices(cameras, view) if cameras else []
    scene = load(source)
    if not cameras:
        from ..views import MAX_COUNT, find_cameras

        wanted = min(int(view) + 1, MAX_COUNT) if view and view.isdecimal() else _FOUND_VIEWS
        cameras = find_cameras(scene, count or wanted, up=up, width=width, height=height)
        chosen = chosen_indices(cameras, view)

    views = [cameras[index].fitted(width, height) for index in chosen]
    paths = _paths(output, suffix, cameras, chosen)
    if depth and depth_output:
        depth_paths = _paths(depth_output, depth.suffixes[0], cameras, chosen)
        if paths[0].resolve() == depth_paths[0].resolve():
            raise click.UsageError("Depth would overwrite colour. Give --depth another name.")
        paths = [path for pair in zip(paths, depth_paths) for path in pair]
    _protect(paths, source, camera_source, cameras)
    if any(camera.distortion for camera in views):
        warn("The cameras have lens distortion. The pictures show the undistorted views.")

    with Renderer(scene, backend, background) as renderer:
        times = [time or 0.0] * len(views)
        write_pictures(draw_layers(renderer, views, times, background, alpha, depth), paths)
    what = f"{len(views)} picture{'s' * (len(views) > 1)} in " if is_folder else ""
    where = " and ".join(str(Path(place)) for place in (output, depth_output) if place)
    click.echo(f"Wrote {what}{where}: {len(scene):,} splats, drawn by {renderer.backend}.")


def _is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix


def _depth_layer(
    output: str | None, is_folder: bool, kind: str | None, scale: float | None, is_colored: bool
) -> Depth | None:
    if output is None:
        if kind or scale is not None or is_colored:
            raise click.UsageError("Say where the depth goes, as in --depth depth.png.")
        return None
    depth = Depth(kind or "median", scale, is_colored)
    if _is_folder(output) != is_folder:
        raise click.UsageError("-o and --depth must both be files, or both be folders.")
    if not is_folder and Path(output).suffix.lower() not in depth.suffixes:
        raise click.UsageError(
            f"--depth {output}: give a .npy file; a .png with --depth-scale, for 16 bits; "
            "or a .png or .jpg with --depth-colors."
        )
    return depth


def _paths(output: str, suffix: str, cameras: list[Camera], chosen: list[int]) -> list[Path]:
    if not _is_folder(output):
        return [Path(output)]
    return [Path(output, frame_name(i, len(cameras), cameras[i], suffix)) for i in chosen]


def _protect(
    paths: list[Path], source: str, camera_source: str | None, cameras: list[Camera]
) -> None:
    # An input folder's only pictures are the photographs, so earlier renders there may be replaced.
    files = [name for name in (source, camera_source) if name and not os.path.isdir(name)]  # noqa: PTH112
    photographs = {camera.image_path.resolve() for camera in cameras if camera.image_path}
    for path in paths:
        refuse_to_overwrite(path, *files, *photographs & {path.resolve()})
