"""The cameras that were saved with a scene, for commands that can do without them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import SplatError
from .messages import warn

if TYPE_CHECKING:
    from ..camera import Camera


def cameras_saved_with(source: str) -> list[Camera]:
    """None, with a warning, if their file cannot be read."""
    from ..io.cameras.saved import saved_cameras

    try:
        return saved_cameras(source)
    except SplatError as error:
        warn(f"Leaving out the cameras that were saved with the scene. {error}")
        return []


def own_camera_file(output: Path) -> Path:
    """It belongs to `output` alone, where scan.cameras.json also serves scan.ply and scan.spz."""
    return output.with_name(f"{output.name}.cameras.json")


def would_find_other_cameras(output: Path, source: str) -> bool:
    """Whether commands would take cameras for `output` that they do not take for `source`."""
    from ..io.cameras.search import cameras_of

    if (found := cameras_of(output)) is None:
        return False
    return not ((own := cameras_of(source)) and own.path.samefile(found.path))


def save_own_cameras(output: Path, cameras: list[Camera]) -> None:
    """With no cameras, it removes those of the scene that `output` held before."""
    from ..io.cameras import save_cameras
    from ..io.cameras.search import cameras_of

    path = own_camera_file(output)
    if cameras:
        save_cameras(cameras, path)
        click.echo(f"Wrote {path}: the scene's {len(cameras):,} cameras.")
        return
    path.unlink(missing_ok=True)
    if other := cameras_of(output):
        warn(f"Commands will take the cameras in {other.name} for {output}, and they may not fit.")
