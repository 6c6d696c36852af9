"""The sparse points that come with a dataset's cameras."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import SplatError, SplatWarning
from ...support.arrays import Array
from ..sources import Address, Source, resolve
from ..sources.folder import Folder
from . import colmap, nerfstudio
from .entries import absolute, read_json
from .image_paths import path_inside
from .search import is_colmap_file

_COLMAP_POINTS = ("points3D.bin", "points3D.txt", "points3D.ply")
_GREY = 127.5


class Points(NamedTuple):
    positions: Array  # (N, 3), float64
    colors: Array  # (N, 3), float32 in 0..1

    def moved(self, matrix: Array) -> Points:
        return self._replace(positions=self.positions @ matrix[:3, :3].T + matrix[:3, 3])


def read_points(camera_file: Source) -> Points | None:
    """In the frame of a local COLMAP model or transforms.json. None if it has no points."""
    place = absolute(camera_file.path.parent)
    folder = Folder(Address(place))
    if is_colmap_file(camera_file.address):
        return _first_of(folder, *_COLMAP_POINTS)
    meta = read_json(camera_file)
    if not isinstance(meta, dict):
        return None
    if isinstance(name := meta.get("ply_file_path"), str):
        path = path_inside(place, name)
        if path and (found := folder.find(path.relative_to(place).as_posix())):
            return _from_ply(resolve(found).path)
        message = (
            f"{camera_file.name} names the points {name[:100]!r}, which are not in its folder."
        )
        warnings.warn(message, SplatWarning, stacklevel=1)
    if points := _first_of(folder, *(f"colmap/sparse/0/{name}" for name in _COLMAP_POINTS)):
        return points.moved(nerfstudio.colmap_to_transforms(camera_file, meta))
    return _first_of(folder, "points3d.ply")  # as Inria's trainer keeps for NeRF-synthetic


def _first_of(folder: Folder, *names: str) -> Points | None:
    for file in map(resolve, filter(None, map(folder.find, names))):
        is_ply = file.path.suffix.lower() == ".ply"
        return _from_ply(file.path) if is_ply else _finite(colmap.read_points(file))
    return None


def _from_ply(path: Path) -> Points | None:
    from ..scenes.ply_container import PlyFile
    from ..scenes.stored import Unreadable

    try:
        with path.open("rb") as file:
            ply = PlyFile(file)
            if not {"x", "y", "z"} <= set(ply.columns("vertex")):
                raise Unreadable("has no vertices with x, y and z.")
            rows = [_point_rows(records) for records in ply.batches("vertex")]
    except Unreadable as error:
        raise SplatError(f"{path} {error}") from None
    return _finite(np.concatenate(rows)) if rows else None


def _point_rows(records: Array) -> Array:
    rows = np.full((len(records), 6), _GREY)
    for column, name in enumerate(("x", "y", "z", "red", "green", "blue")):
        if name in (records.dtype.names or ()):
            rows[:, column] = records[name]
            if column >= 3 and records.dtype[name].kind == "f":
                rows[:, column] *= 255
    return rows


def _finite(rows: Array) -> Points | None:
    rows = rows[np.isfinite(rows).all(axis=1)]
    colors = (rows[:, 3:] / 255).clip(0, 1).astype(np.float32)
    return Points(rows[:, :3].copy(), colors) if len(rows) else None
