"""Saves a scene that took long to make."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..errors import SplatError, SplatWarning

if TYPE_CHECKING:
    from ..scene import Scene


def save_result(scene: Scene, output: Path) -> Scene:
    """Returns the scene as the file holds it, with the format's rounding, for scoring."""
    from ..io.scenes import load, save
    from ..io.scenes.writing import check_writable

    try:
        check_writable(scene, output)
    except SplatError as error:
        if not len(scene):
            raise
        # A check before the work can only guess at the result, and the work must not be lost.
        spare = output.with_name(f"{output.stem}-{os.urandom(4).hex()}.ply")
        save(scene, spare)
        raise SplatError(f"{error} The result is in {spare}.") from None
    save(scene, output)
    if output.is_file():
        return load(output)
    with TemporaryDirectory() as folder, warnings.catch_warnings():  # a pipe cannot be read back
        warnings.simplefilter("ignore", SplatWarning)  # the losses have been named
        save(scene, Path(folder, output.name))
        return load(Path(folder, output.name))
