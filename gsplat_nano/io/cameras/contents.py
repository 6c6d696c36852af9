"""What belongs to a local dataset, so that no output replaces it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Iterator

from ...errors import SplatError
from ..sources import Address, resolve
from ..sources.folder import Folder
from .entries import absolute
from .image_paths import find_images, path_inside
from .nerfstudio import transforms_in
from .search import dataset_root, is_colmap_file

_FRAME_KEYS = ("file_path", "mask_path", "depth_file_path")


def folder_of(source: Path) -> Path | None:
    """The folder that `source` is, or the dataset that it is a camera file or the model of."""
    if source.is_dir():
        return dataset_root(source)
    if is_colmap_file(Address(source)):
        return dataset_root(source.parent)
    return source.parent if _transforms(source) else None


def listed_files(source: Path) -> Iterator[Path]:
    """The camera files and points with `source`, and the files that any split there names."""
    if folder_of(source) is None:
        return
    place = absolute(source if source.is_dir() else source.parent)
    folder = Folder(Address(place))
    yield from (place / name for name in folder.glob("points3d.*"))
    for file in {source, *(place / name for name in folder.glob("transforms*.json"))}:
        if not (meta := _transforms(file)):
            continue
        frames = [frame for frame in meta["frames"] if isinstance(frame, dict)]
        names = [str(frame[key]) for frame in frames for key in _FRAME_KEYS if key in frame]
        points = path_inside(place, str(meta.get("ply_file_path", "")))
        yield from filter(None, [file, points, *find_images([place], names)])


def _transforms(file: Path) -> dict | None:
    if file.suffix.lower() == ".json" and file.is_file():
        with suppress(SplatError):
            return transforms_in(resolve(file))
    return None
