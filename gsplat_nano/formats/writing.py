"""From a Scene to a file, in the format that the file's name asks for."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import BinaryIO, Callable, List

from ..errors import SplatError, SplatWarning
from ..files import atomic_write
from ..scene import Scene
from . import compressed_ply, ply, splat, spz, stg_ply

# Writes a scene, and returns what the file does not keep of it.
Writer = Callable[[Scene, BinaryIO], List[str]]

_WRITERS: dict[str, Writer] = {
    ".compressed.ply": compressed_ply.write,
    ".ply": ply.write,
    ".splat": splat.write,
    ".spz": spz.write,
}


def save(scene: Scene, path: str | os.PathLike[str]) -> None:
    """Writes .ply, .compressed.ply, .splat or .spz, and warns of what the format cannot keep."""
    if not isinstance(scene, Scene) or not isinstance(path, (str, os.PathLike)):
        raise SplatError("save takes a Scene and then a path.")
    path = Path(path).expanduser()
    write = writer_for(path)
    if not len(scene):
        raise SplatError(f"{path} was not written: the scene has no splats.")
    lost = []
    if scene.dynamic and write is ply.write:
        write = stg_ply.write
    elif scene.dynamic:
        scene, lost = scene.at(0), ["motion (it holds the instant at time 0)"]
    with atomic_write(path) as file:
        lost += write(scene, file)
    if lost:
        warnings.warn(f"{path} does not keep {'; '.join(lost)}.", SplatWarning, stacklevel=2)


def writer_for(path: Path) -> Writer:
    for suffix, write in _WRITERS.items():
        if path.name.lower().endswith(suffix):
            return write
    if not path.suffix:
        return ply.write
    raise SplatError(f"{path} names no format that is written. Use one of {', '.join(_WRITERS)}.")
