"""From a file or a folder to cameras in the scene's frame."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from ...camera import Camera
from ...errors import SplatError
from ...support.arrays import Array
from ..sources import Address, Source, SourceLike, resolve
from ..sources.archive import IsAFolder
from . import colmap, inria, nerfstudio, trajectory
from .calibration import named_camera, through_lens
from .entries import blaming, may_be_json, read_json, refuse_other_files
from .search import DATAPARSER_FILE, camera_file_in, dataparser_of, dataset_folders, is_colmap_file


class CameraFile(NamedTuple):
    file: Source
    as_stored: list[Camera]
    cameras: list[Camera]  # in the scene's frame
    file_to_scene: Array  # a similarity; the identity unless there is a dataparser
    dataparser: Source | None
    antialias: bool | None = None  # how the viewer showed the views, if it saved them

    @property
    def unit(self) -> float:
        """How long the file's unit is in the scene."""
        return float(np.linalg.norm(self.file_to_scene[:3, 0]))


class _Content(NamedTuple):
    cameras: list[Camera]
    colmap_to_file: Array | None  # a similarity; None for the frame of a trained scene
    antialias: bool | None = None


def read_cameras(
    source: SourceLike,
    dataparser: SourceLike | None = None,
    *,
    lens: Camera | None = None,
    beside_scene: Source | None = None,
    as_dataset: bool = False,
) -> CameraFile:
    """As `load_cameras`. `beside_scene` is a dataparser file that was found, and not named.

    `lens` is a loaded calibration.
    `as_dataset` passes over a folder's camera files that name no photographs.
    """
    address = Address.parse(source)
    if address.is_archive:
        address = replace(address, member="")
    elif address.file_name.lower() == DATAPARSER_FILE:
        address, dataparser = address / "..", dataparser or address
    named = None if dataparser is None else resolve(dataparser)
    file = _file_at(address) or camera_file_in(address, as_dataset or named is not None)

    cameras, colmap_to_file, antialias = _read(file, address, lens)
    if not cameras:
        raise SplatError(f"{file.name} lists no cameras.")
    if colmap_to_file is None and named:
        raise SplatError(
            f"The cameras in {file.name} are already in the trained scene's frame. Leave out the "
            f"dataparser file {named.name}, or name the dataset's transforms.json or COLMAP model."
        )
    if colmap_to_file is None or not (found := named or beside_scene or dataparser_of(address)):
        return CameraFile(file, cameras, cameras, np.eye(4), None, antialias)
    colmap_to_trained = nerfstudio.colmap_to_trained(found, read_json(found))
    with blaming(found.name):
        move = colmap_to_trained @ np.linalg.inv(colmap_to_file)
        return CameraFile(file, cameras, [moved(each, move) for each in cameras], move, found)


def scene_to_capture(scene: SourceLike, dataparser: SourceLike | None) -> Array:
    """From a nerfstudio export's frame to its capture's. For any other scene, the identity."""
    found = dataparser_of(scene) if dataparser is None else resolve(dataparser)
    if found is None:
        return np.eye(4)
    return np.linalg.inv(nerfstudio.colmap_to_trained(found, read_json(found)))


def is_dataparser_file(source: SourceLike) -> bool:
    """By its name, or else by its content."""
    address = Address.parse(source)
    if address.file_name.lower() == DATAPARSER_FILE:
        return True
    if named_camera(address) or address.file_name.lower().endswith((".yaml", ".yml")):
        return False
    file = resolve(address)
    if not (file.path.is_file() and may_be_json(file)):
        return False
    content = read_json(file)
    return isinstance(content, dict) and "transform" in content


def moved(camera: Camera, similarity: Array) -> Camera:
    """The camera that sees the same picture of a scene moved by `similarity`."""
    pose = similarity @ camera.camera_to_world
    scale = float(np.linalg.norm(similarity[:3, 0]))
    pose[:3, :3] /= scale
    if camera.lens == "orthographic":  # its fx and fy are pixels a unit
        camera = replace(camera, fx=camera.fx / scale, fy=camera.fy / scale)
    return camera.with_pose(pose)


def _file_at(address: Address) -> Source | None:
    """None if it is a folder."""
    if address.is_archive:
        return None
    try:
        source = resolve(address)
    except IsAFolder:
        return None
    return None if source.path.is_dir() else source


def _read(file: Source, named: Address, lens: Camera | None) -> _Content:
    if not is_colmap_file(file.address):
        refuse_other_files(file)
        if file.address.file_name.lower().endswith(".bin"):
            raise SplatError(f"{file.name} is not COLMAP's cameras.bin or images.bin.")
        if not may_be_json(file):
            return _Content(trajectory.read(file, lens), np.eye(4))
    content = _read_with_lenses(file, named)
    if lens is None:
        return content
    return content._replace(cameras=[through_lens(lens, camera) for camera in content.cameras])


def _read_with_lenses(file: Source, named: Address) -> _Content:
    suffix = PurePosixPath(file.address.file_name).suffix
    if is_colmap_file(file.address):
        lenses, images = file.beside(f"cameras{suffix}"), file.beside(f"images{suffix}")
        return _Content(colmap.read(lenses, images, dataset_folders(file, named)), np.eye(4))

    content = read_json(file)
    if isinstance(content, list):
        return _read_inria(file, content)
    if isinstance(content, dict):
        if "frames" in content:
            cameras = nerfstudio.read_transforms(file, content)
            return _Content(cameras, nerfstudio.colmap_to_transforms(file, content))
        if "camera_path" in content:
            return _Content(nerfstudio.read_camera_path(file, content), None)
        if "cameras" in content:
            return _read_inria(file, content["cameras"])
    raise SplatError(
        f"{file.name} holds no cameras. Expected a list (cameras.json), "
        "'frames' (transforms.json) or 'camera_path' (camera_path.json)."
    )


def _read_inria(file: Source, entries: Any) -> _Content:
    return _Content(inria.read(file, entries), None, inria.read_antialias(file, entries))
