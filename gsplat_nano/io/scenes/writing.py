"""From a Scene to a file, in the format that the file's name asks for."""

from __future__ import annotations

import os
import warnings
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Callable, Iterator, NamedTuple

from ...errors import SplatError, SplatWarning
from ...scene import Scene
from ...support.files import atomic_write
from . import (
    compressed_ply,
    gltf_writer,
    high_opacity,
    limits,
    npz_scene,
    omissions,
    ply,
    ply_levels,
    sog_codes,
    sog_writer,
    splat,
    spz,
    stg_ply,
)


class Writer(NamedTuple):
    limits_for: Callable[[Scene], limits.Limits | None]
    write: Callable[[Scene, BinaryIO], list[str]]  # returns what the file does not keep
    max_opacity: float = 1
    keeps_levels: bool = False


_PLY = Writer(ply.limits_for, ply_levels.write, keeps_levels=True)
_STG_PLY = Writer(stg_ply.limits_for, stg_ply.write)
_NPZ = Writer(npz_scene.limits_for, npz_scene.write, keeps_levels=True)
WRITERS = {
    ".compressed.ply": Writer(compressed_ply.limits_for, compressed_ply.write),
    ".ply": _PLY,
    ".splat": Writer(splat.limits_for, splat.write),
    ".spz": Writer(spz.limits_for, spz.write),
    ".glb": Writer(gltf_writer.limits_for, gltf_writer.write),
    ".v2.sog": Writer(sog_writer.limits_for, partial(sog_writer.write, version=2)),
    ".sog": Writer(sog_writer.limits_for, sog_writer.write, sog_codes.MAX_OPACITY),
    ".npz": _NPZ,
}


def save(scene: Scene, path: str | os.PathLike[str]) -> None:
    """Writes .ply, .compressed.ply, .splat, .spz, .sog, .glb or .npz, and warns of any loss.

    A name that ends in .v2.sog gets version 2 of SOG, which more viewers open. An .npz keeps
    everything exactly. It and plain PLY keep a prepared scene's levels of detail.
    """
    if not isinstance(scene, Scene) or not isinstance(path, (str, os.PathLike)):
        raise SplatError("save takes a Scene and then a path.")
    path = Path(path).expanduser()
    check_writable(scene, path)
    writer = _writer_of(scene, path)
    scene, lost = _adapted(scene, writer)
    with _refusing(path), atomic_write(path) as file:
        lost += writer.write(scene, file)
    if lost:
        warnings.warn(f"{path} does not keep {'; '.join(lost)}.", SplatWarning, stacklevel=2)


def check_writable(scene: Scene, path: Path) -> None:
    """Raises if the format would ruin the picture. Call it before long work on the scene."""
    writer = _writer_of(scene, path)
    if not len(scene):
        raise SplatError(f"{path} was not written: the scene has no splats.")
    held = scene if writer in (_STG_PLY, _NPZ) else scene.at(0)
    with _refusing(path):
        if found := writer.limits_for(held):
            limits.check(held, found)


def check_keeps_levels(path: Path) -> None:
    with suppress(SplatError):
        if writer_for(path).keeps_levels:
            return
    raise SplatError(
        f"{path} names a format that cannot hold levels of detail. "
        "Use .npz, which opens quickest, or plain .ply, which other programs open too."
    )


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except limits.Unwritable as error:
        raise SplatError(f"{path} cannot hold this scene: {error}") from None


def _adapted(scene: Scene, writer: Writer) -> tuple[Scene, list[str]]:
    """The closest scene that the format can store, and what that one lacks."""
    lost = []
    if scene.hierarchy is not None and not writer.keeps_levels:
        lost.append("the levels of detail (.npz and plain .ply do)")
    if writer not in (_PLY, _STG_PLY, _NPZ):
        if scene.dynamic:
            scene = scene.at(0)
            lost.append("motion (it holds the instant at time 0)")
        for omission in omissions.opacity_above(writer.max_opacity, scene):
            count, scene = len(scene), high_opacity.as_opaque_copies(scene, writer.max_opacity)
            lost.append(f"{omission}, which {len(scene) - count:,} added opaque copies imitate")
    return scene, lost


def _writer_of(scene: Scene, path: Path) -> Writer:
    writer = writer_for(path)
    return _STG_PLY if scene.dynamic and writer is _PLY else writer


def writer_for(path: Path) -> Writer:
    for suffix, writer in WRITERS.items():
        if path.name.lower().endswith(suffix):
            return writer
    if not path.suffix:
        return _PLY
    raise SplatError(f"{path} names no format that is written. Use one of {', '.join(WRITERS)}.")
