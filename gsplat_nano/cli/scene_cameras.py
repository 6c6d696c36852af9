"""The cameras that were saved with a scene, for commands that can do without them."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SplatError
from .messages import warn
from .results import camera_file_of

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
    """Where cameras can go that fit `output` alone.

    scan.ply and scan.sog would share scan.cameras.json, so then it is scan.sog.cameras.json.
    """
    shared, own = camera_file_of(output), output.with_name(f"{output.name}.cameras.json")
    namesakes = output.parent.glob(f"{glob.escape(output.stem)}.*")
    is_shared = any(path.stem == output.stem and path.name != output.name for path in namesakes)
    return own if is_shared or own.exists() else shared
