"""Where datasets and trainers keep their camera files."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterable

from ...errors import SplatError
from ..sources import Address, Source, SourceLike, resolve
from ..sources.cache import Unreachable

DATAPARSER_FILE = "dataparser_transforms.json"

_IN_A_FOLDER = (
    "cameras.json",
    "transforms.json",
    "transforms_train.json",
    "camera_path.json",
    *(
        f"{folder}/cameras{suffix}"
        for folder in (".", "sparse/0", "sparse", "colmap/sparse/0", "0")
        for suffix in (".bin", ".txt")
    ),
)
_INSIDE_TRAINER_OUTPUT = re.compile(r"(^|/)point_cloud(/iteration_\d+(/[^/]+)?)?$")


def camera_file_in(folder: Address) -> Source:
    if found := _first_present(folder / name for name in _IN_A_FOLDER):
        return found
    raise SplatError(
        f"{folder} holds no cameras.json, transforms.json or COLMAP model (sparse/0). "
        "Name the camera file itself."
    )


def dataset_file_in(folder: Address) -> Source:
    """Passes over the camera files that name no photographs."""
    names = (name for name in _IN_A_FOLDER if name not in ("cameras.json", "camera_path.json"))
    if found := _first_present(folder / name for name in names):
        return found
    raise SplatError(
        f"{folder} holds no COLMAP model (sparse/0) or transforms.json. Photographs need their "
        "poses: find them with COLMAP or `ns-process-data`."
    )


def cameras_of(scene_source: SourceLike) -> Source | None:
    """The cameras that were saved with a scene: its trainer's, or NAME.cameras.json beside it."""
    address = Address.parse(scene_source)
    place = address.location
    whole = address.member or (place.absolute().as_posix() if isinstance(place, Path) else "")
    stem = posixpath.splitext(address.file_name)[0]
    candidates = [f"../{stem}.cameras.json"]
    if tail := _INSIDE_TRAINER_OUTPUT.search(whole):
        candidates.append("../" * len(tail[0].strip("/").split("/")) + "cameras.json")
    else:
        candidates.append("cameras.json")  # if the source is a folder
    return _neighbour(address, *candidates)


def dataparser_of(source: SourceLike) -> Source | None:
    """The dataparser_transforms.json in a folder, or beside a file."""
    address = Address.parse(source)
    place = address.location
    if isinstance(place, Path) and address.member is None:
        is_folder = place.is_dir()
    else:
        is_folder = not posixpath.splitext(address.file_name)[1]
    return _neighbour(address, DATAPARSER_FILE if is_folder else f"../{DATAPARSER_FILE}")


def _neighbour(address: Address, *relative: str) -> Source | None:
    """The first of these files that exists. A web server is not asked for what nobody named."""
    if address.member is None and not isinstance(address.location, Path):
        return None
    for name in relative:
        with suppress(Unreachable):  # had it been there before, it would be in the cache
            if found := _first_present([address / name]):
                return found
    return None


def _first_present(addresses: Iterable[Address]) -> Source | None:
    for address in addresses:
        try:
            return resolve(address)
        except (FileNotFoundError, NotADirectoryError):
            continue
    return None
