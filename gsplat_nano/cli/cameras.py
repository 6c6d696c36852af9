"""Works out which cameras a command is to use."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import SplatError

if TYPE_CHECKING:
    from ..camera import Camera
    from ..formats.sources import SourceLike
    from ..scene import Scene
    from ..training.dataset import Dataset
    from ..views import Viewpoints

FOUND_VIEWS = 8
_NERFSTUDIO_FPS = 30


def saved_cameras(
    source: str | None, camera_source: str | None, dataparser: str | None, is_finding: bool = False
) -> list[Camera]:
    """Those named, or else any that were saved with the scene. No source means the demo scene."""
    from ..demo import demo_camera
    from ..formats.cameras import load_cameras
    from ..formats.cameras.search import cameras_of

    if source is None:
        if camera_source or dataparser:
            raise click.UsageError("--cameras and --dataparser need the SCENE that they belong to.")
        return [demo_camera()]
    if camera_source is not None:
        if is_finding:
            raise click.UsageError("--up is for finding views. Leave out --cameras.")
        return load_cameras(camera_source, dataparser or _dataparser_beside(source))
    if dataparser is not None:
        raise click.UsageError("--dataparser moves the poses of --cameras. Give both.")
    if not is_finding and (found := cameras_of(source)):
        click.echo(f"Using the cameras in {found.name}.", err=True)
        return load_cameras(found.address)
    return []


def dataset_for(source: str, folder: str, dataparser: str | None, longest_side: int) -> Dataset:
    """The photographs, posed in the scene's frame: a nerfstudio export has one of its own."""
    from ..formats.cameras.search import cameras_of
    from ..training.dataset import load_dataset

    # A scene with cameras of its own is another trainer's, whatever lies beside it.
    move = dataparser or (None if cameras_of(source) else _dataparser_beside(source))
    return load_dataset(folder, longest_side, move)


def _dataparser_beside(source: str) -> SourceLike | None:
    from ..formats.cameras.search import dataparser_of

    if found := dataparser_of(source):
        click.echo(f"Taking the scene for a nerfstudio export, because of {found.name}.", err=True)
    return found.address if found else None


def viewpoints(
    scene: Scene,
    saved: list[Camera],
    up: tuple[float, ...] | None,
    count: int = FOUND_VIEWS,
    width: int | None = None,
    height: int | None = None,
) -> Viewpoints:
    """The saved cameras, or if there are none, views found for the scene."""
    from ..views import find_viewpoints, viewpoints_of

    if saved:
        return viewpoints_of(scene, saved, up)
    return find_viewpoints(scene, count, up, width, height)


def frame_rate_of(camera_source: str | None) -> float | None:
    """None unless it is one of nerfstudio's camera paths, which hold a camera for every frame."""
    from ..arrays import positive_number
    from ..formats.cameras.entries import read_json
    from ..formats.sources import Address, resolve

    if not (camera_source and Address.parse(camera_source).file_name.lower().endswith(".json")):
        return None
    file = resolve(camera_source)
    content = read_json(file)
    if not (isinstance(content, dict) and "camera_path" in content):
        return None
    return positive_number(f"{file.name}: fps", content.get("fps", _NERFSTUDIO_FPS))


def chosen_indices(cameras: list[Camera], view: str | None) -> list[int]:
    """What --view picks: one camera by index or name, or else all."""
    if view is None:
        return list(range(len(cameras)))
    if view.isdecimal() and int(view) < len(cameras):
        return [int(view)]
    for index, camera in enumerate(cameras):
        if camera.name and view in (camera.name, Path(camera.name).stem):
            return [index]
    raise SplatError(f"--view {view} is neither an index up to {len(cameras) - 1} nor a name.")
