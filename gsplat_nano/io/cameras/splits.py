"""Which photographs a dataset itself holds out for testing."""

from __future__ import annotations

from pathlib import Path, PureWindowsPath
from typing import Collection, NamedTuple

from ...camera import Camera
from ...errors import SplatError
from ..sources import Address
from ..sources.folder import Folder
from .nerfstudio import transforms_in
from .reading import CameraFile, moved, read_cameras
from .search import is_colmap_file

_HELD_OUT = ("test", "val")  # the first that a dataset has


class Split(NamedTuple):
    protocol: str  # completes "Held out: ..."
    fitted: list[Camera]
    held_out: list[Camera]


def own_split(dataset: CameraFile) -> Split | None:
    """Of a local dataset. None if it does not have one."""
    if is_colmap_file(dataset.file.address):
        return _listed_beside(dataset) or _named(dataset)
    return _listed_inside(dataset) or _own_file(dataset) or _named(dataset)


def held_out_file(dataset: CameraFile) -> Address | None:
    folder = Folder(Address(dataset.file.path.parent))
    return next(filter(None, (folder.find(f"transforms_{part}.json") for part in _HELD_OUT)), None)


def _own_file(dataset: CameraFile) -> Split | None:
    """NeRF-synthetic and D-NeRF: transforms_test.json beside transforms_train.json."""
    name = dataset.file.path.name
    if name.lower() in (f"transforms_{part}.json" for part in _HELD_OUT):
        return Split(f"the dataset's own split, {name}", [], dataset.cameras)
    if not (found := held_out_file(dataset)):
        return None
    held_out = [moved(camera, dataset.file_to_scene) for camera in read_cameras(found).as_stored]
    paths = {camera.image_path for camera in held_out}
    fitted = [camera for camera in dataset.cameras if camera.image_path not in paths]
    return Split(f"the dataset's own split, {found.file_name}", fitted, held_out)


def _listed_inside(dataset: CameraFile) -> Split | None:
    """nerfstudio's test_filenames, val_filenames and train_filenames."""
    if not (meta := transforms_in(dataset.file)):
        return None
    keys = [key for key in (f"{part}_filenames" for part in _HELD_OUT) if meta.get(key)]
    if not keys:
        return None
    lists = [meta[keys[0]], meta.get("train_filenames") or []]
    if not all(isinstance(names, list) for names in lists):
        raise SplatError(f"{dataset.file.name}: {keys[0]} and train_filenames must be lists.")
    names = [str(frame.get("file_path")) for frame in meta["frames"]]
    return _by_lists(dataset, f"{keys[0]} in {dataset.file.path.name}", names, *lists)


def _listed_beside(dataset: CameraFile) -> Split | None:
    """Inria's test.txt in a COLMAP model's folder."""
    found = Folder(Address(dataset.file.path.parent)).find("test.txt")
    if not (found and isinstance(found.location, Path)):
        return None
    lines = found.location.read_text("utf-8-sig", "surrogateescape").splitlines()
    names = [str(camera.name) for camera in dataset.cameras]
    return _by_lists(dataset, found.file_name, names, [line.strip() for line in lines], [])


def _named(dataset: CameraFile) -> Split | None:
    """`ns-process-data --eval-data` names its photographs frame_train_N and frame_eval_N."""
    fitted, held_out = (
        [camera for camera in dataset.cameras if str(camera.name).startswith(prefix)]
        for prefix in ("frame_train_", "frame_eval_")
    )
    protocol = "the dataset's own split, the photographs named frame_eval_*"
    return Split(protocol, fitted, held_out) if held_out else None


def _by_lists(
    dataset: CameraFile, origin: str, names: list[str], test: Collection, train: Collection
) -> Split:
    """`names` are the cameras', as the lists write them. No `train` means all the others."""
    test, train = ({PureWindowsPath(str(name)) for name in listed} for listed in (test, train))
    pairs = list(zip(map(PureWindowsPath, names), dataset.cameras))
    held_out = [camera for name, camera in pairs if name in test]
    if not held_out:
        raise SplatError(f"{origin} names none of the photographs of {dataset.file.name}.")
    fitted = [camera for name, camera in pairs if name not in test and (name in train or not train)]
    return Split(f"the dataset's own split, {origin}", fitted, held_out)
