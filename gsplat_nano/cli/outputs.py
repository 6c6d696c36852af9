"""Checks where a command is about to write, before it does any work."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SplatError
from .pictures import PICTURE_SUFFIXES

if TYPE_CHECKING:
    from ..camera import Camera
    from ..formats.sources import SourceLike


def check_scene_output(output: Path, *inputs: SourceLike | None) -> None:
    from ..formats.writing import writer_for

    writer_for(output)
    refuse_to_overwrite(output, *inputs)
    is_stream = output.exists() and not output.is_file()
    if not (is_stream or (output.parent.is_dir() and os.access(output.parent, os.W_OK))):
        raise SplatError(f"{output.parent} is not a folder that can be written to.")


def check_picture_output(output: str | None, cameras: list[Camera], *inputs: str | None) -> None:
    """No output passes. The cameras' photographs count as inputs."""
    if output is None:
        return
    if Path(output).suffix.lower() not in PICTURE_SUFFIXES or Path(output).is_dir():
        raise SplatError(f"{output}: a picture's name must end in .png or .jpg.")
    refuse_to_overwrite(Path(output), *inputs, *(camera.image_path for camera in cameras))


def refuse_to_overwrite(output: Path, *inputs: SourceLike | None) -> None:
    """Raises if `output` is an input, by any name, or a file already in an input folder."""
    from ..formats.sources import Address

    if not output.is_file():
        return
    places = (Address.parse(source).location for source in inputs if source is not None)
    for place in places:
        if (
            isinstance(place, Path)
            and place.exists()
            and (output.samefile(place) or place.resolve() in output.resolve().parents)
        ):
            raise SplatError(f"{output} is part of this command's input. Choose another output.")
