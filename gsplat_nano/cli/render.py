from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Iterator

import click

from ..errors import SplatError, SplatWarning
from . import options
from .outputs import refuse_to_overwrite
from .pictures import frame_name, picture_path, write_pictures

if TYPE_CHECKING:
    from ..arrays import Array
    from ..camera import Camera

_FOUND_VIEWS = 8
_EMPTY_SHARE = 0.01  # a picture with fewer pixels off the background shows almost nothing


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", required=True, help="A .png or .jpg file, or a folder/.")
@click.option(
    "--cameras",
    "camera_source",
    metavar="SOURCE",
    help="cameras.json, transforms.json, camera_path.json or a COLMAP model.",
)
@click.option("--view", help="One camera's index or name. By default 0, or all for a folder.")
@click.option(
    "--dataparser",
    metavar="SOURCE",
    help="nerfstudio's dataparser_transforms.json, if not beside the cameras or the scene.",
)
@options.up
@click.option("--count", type=click.IntRange(1), help=f"Views to find. By default {_FOUND_VIEWS}.")
@click.option("--time", type=float, help="The instant of a dynamic scene, from 0 to 1.")
@options.width
@options.height
@click.option(
    "--format", "suffix", type=click.Choice(["png", "jpg"]), default="png", help="For a folder."
)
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
    """
    from ..formats import load
    from ..renderer import Renderer

    is_folder = output.endswith(("/", os.sep)) or Path(output).is_dir() or not Path(output).suffix
    target = Path(output) if is_folder else picture_path(output)
    view = "0" if view is None and not is_folder else view
    if camera_source is not None and (up or count):
        raise click.UsageError("--up and --count are for finding views. Leave out --cameras.")

    # Cameras first: a mistake there shows before the long read.
    cameras = [] if up or count else _saved_cameras(source, camera_source, dataparser)
    chosen = _choose(cameras, view) if cameras else []
    scene = load(source)
    if not cameras:
        from ..views import MAX_COUNT, find_cameras

        wanted = min(int(view) + 1, MAX_COUNT) if view and view.isdecimal() else _FOUND_VIEWS
        cameras = find_cameras(scene, count or wanted, up=up, width=width, height=height)
        chosen = _choose(cameras, view)

    views = [cameras[index].fitted(width, height) for index in chosen]
    names = (frame_name(index, len(cameras), cameras[index], suffix) for index in chosen)
    paths = [target / name for name in names] if is_folder else [target]
    _protect(paths, source, camera_source, cameras)
    if any(camera.distortion for camera in views):
        _warn("The cameras have lens distortion. The pictures show the undistorted views.")

    with Renderer(scene, backend, background) as renderer:
        images = renderer.render_many(views, None if time is None else [time] * len(views))
        write_pictures(_watch_for_empty(images, background), paths)
        what = f"{len(paths)} picture{'s' * (len(paths) > 1)} in " if is_folder else ""
        click.echo(f"Wrote {what}{target}: {len(scene):,} splats, drawn by {renderer.backend}.")


def _saved_cameras(source: str, camera_source: str | None, dataparser: str | None) -> list[Camera]:
    from ..formats.cameras import load_cameras
    from ..formats.cameras.search import cameras_of, dataparser_of

    if camera_source is not None:
        found = None if dataparser else dataparser_of(source)
        return load_cameras(camera_source, found.address if found else dataparser)
    if dataparser is not None:
        raise click.UsageError("--dataparser moves the poses of --cameras. Give both.")
    if found := cameras_of(source):
        click.echo(f"Using the cameras in {found.name}.", err=True)
        return load_cameras(found.address)
    return []


def _choose(cameras: list[Camera], view: str | None) -> list[int]:
    if view is None:
        return list(range(len(cameras)))
    if view.isdecimal() and int(view) < len(cameras):
        return [int(view)]
    for index, camera in enumerate(cameras):
        if camera.name and view in (camera.name, Path(camera.name).stem):
            return [index]
    raise SplatError(f"--view {view} is neither an index up to {len(cameras) - 1} nor a name.")


def _protect(
    paths: list[Path], source: str, camera_source: str | None, cameras: list[Camera]
) -> None:
    # An input folder's only pictures are the photographs, so earlier renders there may be replaced.
    files = [name for name in (source, camera_source) if name and not os.path.isdir(name)]  # noqa: PTH112
    photographs = {camera.image_path.resolve() for camera in cameras if camera.image_path}
    for path in paths:
        refuse_to_overwrite(path, *files, *photographs & {path.resolve()})


def _watch_for_empty(images: Iterable[Array], background: tuple[float, ...]) -> Iterator[Array]:
    levels = [255 * channel for channel in background]
    empty = total = 0
    for image in images:
        total += 1
        empty += (abs(image[::4, ::4] - levels) > 2).any(axis=2).mean() < _EMPTY_SHARE
        yield image
    if empty:
        _warn(
            f"{empty} of {total} pictures show almost nothing. Likely causes: the cameras belong "
            "to another scene; the scene was moved or converted to other axes after training; or "
            "it is a nerfstudio export, which needs --dataparser."
        )


def _warn(message: str) -> None:
    warnings.warn(message, SplatWarning, stacklevel=2)
