"""Works out which cameras a command is to use."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import SplatError

if TYPE_CHECKING:
    from ..camera import Camera


def saved_cameras(
    source: str, camera_source: str | None, dataparser: str | None = None
) -> list[Camera]:
    """Those named, or else any that were saved with the scene."""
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
