"""From a Scene to a file, in the format that the file's name asks for."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import BinaryIO, Callable, NamedTuple

from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ...support.files import atomic_write
from . import compressed_ply, high_opacity, limits, omissions, ply, splat, spz, stg_ply


class Writer(NamedTuple):
    limits_for: Callable[[Scene], limits.Limits | None]
    write: Callable[[Scene, BinaryIO], list[str]]  # returns what the file does not keep


_PLY, _STG_PLY = Writer(ply.limits_for, ply.write), Writer(stg_ply.limits_for, stg_ply.write)
_WRITERS = {
    ".compressed.ply": Writer(compressed_ply.limits_for, compressed_ply.write),
    ".ply": _PLY,
    ".splat": Writer(splat.limits_for, splat.write),
    ".spz": Writer(spz.limits_for, spz.write),
}


def save(scene: Scene, path: str | os.PathLike[str]) -> None:
    """Writes .ply, .compressed.ply, .splat or .spz, and warns of what the format cannot keep."""
    if not isinstance(scene, Scene) or not isinstance(path, (str, os.PathLike)):
        raise SplatError("save takes a Scene and then a path.")
    path = Path(path).expanduser()
    check_writable(scene, path)
    writer = _writer_of(scene, path)
    scene, lost = _adapted(scene, writer)
    with atomic_write(path) as file:
        lost += writer.write(scene, file)
    if lost:
        warnings.warn(f"{path} does not keep {'; '.join(lost)}.", SplatWarning, stacklevel=2)


def check_writable(scene: Scene, path: Path) -> None:
    """Raises if the format would ruin the picture. Call it before long work on the scene."""
    writer = _writer_of(scene, path)
    if not len(scene):
        raise SplatError(f"{path} was not written: the scene has no splats.")
    held = scene if writer is _STG_PLY else scene.at(0)
    try:
        if found := writer.limits_for(held):
            limits.check(held, found)
    except limits.Unwritable as error:
        raise SplatError(f"{path} cannot hold this scene: {error}") from None


def _adapted(scene: Scene, writer: Writer) -> tuple[Scene, list[str]]:
    """The closest scene that the format can store, and what that one lacks."""
    lost = []
    if writer not in (_PLY, _STG_PLY):
        if scene.dynamic:
            scene = scene.at(0)
            lost.append("motion (it holds the instant at time 0)")
        for omission in omissions.opacity_above_one(scene):
            count, scene = len(scene), high_opacity.as_opaque_copies(scene)
            lost.append(f"{omission}, which {len(scene) - count:,} added opaque copies imitate")
    return scene, lost


def _writer_of(scene: Scene, path: Path) -> Writer:
    writer = writer_for(path)
    return _STG_PLY if scene.dynamic and writer is _PLY else writer


def writer_for(path: Path) -> Writer:
    for suffix, writer in _WRITERS.items():
        if path.name.lower().endswith(suffix):
            return writer
    if not path.suffix:
        return _PLY
    raise SplatError(f"{path} names no format that is written. Use one of {', '.join(_WRITERS)}.")
