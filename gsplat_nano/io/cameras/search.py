"""Where datasets and trainers keep their camera files."""

from __future__ import annotations

import posixpath
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...errors import SplatError, SplatWarning
from ..sources import Address, Source, SourceLike, load_context, resolve
from ..sources.cache import Unreachable
from ..sources.folder import Folder
from . import colmap
from .entries import absolute, local_folder

DATAPARSER_FILE = "dataparser_transforms.json"

_TRANSFORMS_FILES = ("transforms.json", "transforms_train.json")
_JSON_FILES = ("cameras.json", *_TRANSFORMS_FILES, "camera_path.json")
# COLMAP numbers its models when it cannot join all the photographs into one.
_MODEL_PLACES = ((".",), ("sparse/*", "sparse"), ("colmap/sparse/*", "colmap/sparse"), ("*",))
_COLMAP_FILE = re.compile(r"(cameras|images|points3d)\.(bin|txt)", re.IGNORECASE)
_MODEL_IN_A_DATASET = re.compile(r"(/colmap)?/sparse(/\d+)?$", re.IGNORECASE)
_INSIDE_TRAINER_OUTPUT = re.compile(r"(^|/)point_cloud(/iteration_\d+(/[^/]+)?)?$", re.IGNORECASE)


def camera_file_in(address: Address, prefers_dataset: bool = False) -> Source:
    """A dataset's camera files name photographs; a trainer's and a camera path do not."""
    address = _unwrapped(address)
    folder = Folder(address)
    if found := _first_file(folder, *(_TRANSFORMS_FILES if prefers_dataset else _JSON_FILES)):
        return found
    if models := _models_in(folder):
        return _largest(address, models)
    if found := _first_file(folder, *_JSON_FILES):
        return found
    raise SplatError(
        f"{address} holds no cameras.json, transforms.json or COLMAP model (sparse/0). "
        "Name the camera file itself."
    )


def holds_dataset(address: Address) -> bool:
    folder = Folder(_unwrapped(address))
    return bool(_first_file(folder, *_TRANSFORMS_FILES) or _models_in(folder))


def is_packed_dataset(source: SourceLike) -> bool:
    """Whether it is a zip archive that holds a dataset and no scene."""
    address = Address.parse(source)
    if not address.is_archive:
        return False
    address = replace(address, member="")
    return holds_dataset(address) and not _scene_inside(address)


def is_colmap_file(address: Address) -> bool:
    return bool(_COLMAP_FILE.fullmatch(address.file_name))


def dataset_root(named: Path) -> Path:
    """The folder itself; but to name sparse/0 is to name the dataset that it is part of."""
    return Path(_MODEL_IN_A_DATASET.sub("", absolute(named).as_posix()) or "/")


def dataset_folders(model_file: Source, named: Address) -> list[Path]:
    """Where a local COLMAP model's photographs may be: its folder, and up to the one named."""
    model, place = local_folder(model_file), named.location
    if model is None or not isinstance(place, Path):
        return []
    root = dataset_root(place if place.is_dir() else model)
    return [folder for folder in (model, *model.parents) if root in (folder, *folder.parents)]


@load_context()
def cameras_of(scene_source: SourceLike) -> Source | None:
    """The cameras that were saved with a scene: NAME.cameras.json beside it, or its trainer's."""
    named = Address.parse(scene_source)
    if found := _cameras_beside(named):
        return found
    if scene := _scene_inside(named):
        return _cameras_beside(scene) or neighbour(scene / "..", "cameras.json")
    return None


def _cameras_beside(scene: Address) -> Source | None:
    names = (scene.file_name, posixpath.splitext(scene.file_name)[0])
    own = (neighbour(scene / "..", f"{name}.cameras.json") for name in names)
    return next(filter(None, own), None) or neighbour(_trainer_folder(scene), "cameras.json")


def _scene_inside(named: Address) -> Address | None:
    """A folder or an archive may hold its scene several folders down."""
    from ..scenes.folders import scene_in_folder

    with suppress(SplatError):  # no scene, or several: `load` reports it
        if Folder(named).is_folder():
            return scene_in_folder(named)
    return None


def _trainer_folder(address: Address) -> Address:
    """The folder above point_cloud/iteration_N/; for an address elsewhere, the address itself."""
    place = address.location
    path = address.member or (place.absolute().as_posix() if isinstance(place, Path) else "")
    tail = _INSIDE_TRAINER_OUTPUT.search(path)
    return address / ("../" * len(tail[0].strip("/").split("/"))) if tail else address


@load_context()
def dataparser_of(source: SourceLike) -> Source | None:
    """The dataparser_transforms.json in a folder, or beside a file or a folder's one scene."""
    address = Address.parse(source)
    if isinstance(address.location, Path) or address.is_archive:
        is_folder = Folder(address).is_folder()
    else:
        is_folder = not posixpath.splitext(address.file_name)[1]
    if found := neighbour(_unwrapped(address) if is_folder else address / "..", DATAPARSER_FILE):
        return found
    # An export that lies inside a dataset must not move the dataset's own cameras.
    if (scene := _scene_inside(address)) and not holds_dataset(address):
        return neighbour(scene / "..", DATAPARSER_FILE)
    return None


def _unwrapped(address: Address) -> Address:
    """Zipping a folder puts all its files under the folder's name. This is that folder."""
    if not address.is_archive:
        return address
    archive = Folder(address)
    names = archive.glob("*")
    is_wrapped = len(names) == 1 and archive.is_folder(names[0]) and not _models_in(archive)
    return archive.address / names[0] if is_wrapped else address


def neighbour(address: Address, name: str) -> Source | None:
    """That file of a folder, if it exists. A web server is not asked for what nobody named."""
    folder = Folder(address)
    if folder.can_be_listed:
        with suppress(Unreachable):  # an earlier download would have cached it, if it existed
            return _first_file(folder, name)
    return None


def _first_file(folder: Folder, *names: str) -> Source | None:
    return next((resolve(found) for found in map(folder.find, names) if found), None)


def _models_in(folder: Folder) -> list[Source]:
    """The cameras.bin, or else cameras.txt, of each model in the first place that has any."""
    for patterns in _MODEL_PLACES:
        places = (place for pattern in patterns for place in _places(folder, pattern))
        files = ([f"{place}/cameras{suffix}" for suffix in colmap.SUFFIXES] for place in places)
        if models := [found for names in files if (found := _first_file(folder, *names))]:
            return models
    return []


def _places(folder: Folder, pattern: str) -> list[str]:
    """A * stands for a number."""
    if not pattern.endswith("*"):
        return [pattern]
    numbered = (path for path in folder.glob(pattern) if posixpath.basename(path).isdecimal())
    return sorted(numbered, key=lambda path: (len(path), path))


def _largest(folder: Address, models: list[Source]) -> Source:
    if len(models) == 1:
        return models[0]
    counts = [colmap.count_images(model) for model in models]
    largest = models[counts.index(max(counts))]
    warnings.warn(
        f"{folder} holds {len(models)} COLMAP models, with {sum(counts):,} views in all. "
        f"Using the largest, {largest.address / '..'}, which has {max(counts):,}.",
        SplatWarning,
        stacklevel=1,
    )
    return largest
