"""Saves a scene that took long to make."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..errors import SplatError, SplatWarning
from ..support.files import check_replaceable
from .scene_cameras import own_camera_file

if TYPE_CHECKING:
    from ..camera import Camera
    from ..scene import Scene


def camera_file_of(output: Path) -> Path:
    return output.with_suffix(".cameras.json")


def save_result(scene: Scene, output: Path, cameras: list[Camera] | None = None) -> Scene:
    """Returns the scene as the file holds it, with the format's rounding, for scoring."""
    from ..io.scenes import load, save
    from ..io.scenes.writing import check_writable

    try:
        check_writable(scene, output)
        check_replaceable(output)
    except SplatError as error:
        if not len(scene):
            raise
        # A check before the work can only guess at the result, and the work must not be lost.
        spare = output.with_name(f"{output.stem}-{os.urandom(4).hex()}.ply")
        _save(scene, spare, cameras)
        raise SplatError(f"{error} The result is in {spare}.") from None
    _save(scene, output, cameras)
    if output.is_file():
        return load(output)
    with TemporaryDirectory() as folder, warnings.catch_warnings():  # a pipe cannot be read back
        warnings.simplefilter("ignore", SplatWarning)  # the losses have been named
        save(scene, Path(folder, output.name))
        return load(Path(folder, output.name))


def _save(scene: Scene, path: Path, cameras: list[Camera] | None) -> None:
    from ..io.cameras import save_cameras
    from ..io.scenes import save

    save(scene, path)
    own_camera_file(path).unlink(missing_ok=True)  # those of the scene that it held before
    if cameras:
        save_cameras(cameras, camera_file_of(path))
