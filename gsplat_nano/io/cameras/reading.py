"""From a file or a folder to cameras in the scene's frame."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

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

    @property
    def unit(self) -> float:
        """How long the file's unit is in the scene."""
        return float(np.linalg.norm(self.file_to_scene[:3, 0]))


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

    cameras, colmap_to_file = _read(file, address, lens)
    if not cameras:
        raise SplatError(f"{file.name} lists no cameras.")
    if colmap_to_file is None and named:
        raise SplatError(
            f"The cameras in {file.name} are already in the trained scene's frame. Leave out the "
            f"dataparser file {named.name}, or name the dataset's transforms.json or COLMAP model."
        )
    if colmap_to_file is None or not (found := named or beside_scene or dataparser_of(address)):
        return CameraFile(file, cameras, cameras, np.eye(4), None)
    colmap_to_trained = nerfstudio.colmap_to_trained(found, read_json(found))
    with blaming(found.name):
        move = colmap_to_trained @ np.linalg.inv(colmap_to_file)
        return CameraFile(file, cameras, [moved(each, move) for each in cameras], move, found)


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


def _read(file: Source, named: Address, lens: Camera | None) -> tuple[list[Camera], Array | None]:
    """The cameras, and the similarity from COLMAP's frame to theirs (None: a trained frame)."""
    if not is_colmap_file(file.address):
        refuse_other_files(file)
        if file.address.file_name.lower().endswith(".bin"):
            raise SplatError(f"{file.name} is not COLMAP's cameras.bin or images.bin.")
        if not may_be_json(file):
            return trajectory.read(file, lens), np.eye(4)
    cameras, frame = _read_with_lenses(file, named)
    return [through_lens(lens, camera) for camera in cameras] if lens else cameras, frame


def _read_with_lenses(file: Source, named: Address) -> tuple[list[Camera], Array | None]:
    suffix = PurePosixPath(file.address.file_name).suffix
    if is_colmap_file(file.address):
        lenses, images = file.beside(f"cameras{suffix}"), file.beside(f"images{suffix}")
        return colmap.read(lenses, images, dataset_folders(file, named)), np.eye(4)

    content = read_json(file)
    if isinstance(content, list):
        return inria.read(file, content), None
    if isinstance(content, dict):
        if "frames" in content:
            cameras = nerfstudio.read_transforms(file, content)
            return cameras, nerfstudio.colmap_to_transforms(file, content)
        if "camera_path" in content:
            return nerfstudio.read_camera_path(file, content), None
        if "cameras" in content:
            return inria.read(file, content["cameras"]), None
    raise SplatError(
        f"{file.name} holds no cameras. Expected a list (cameras.json), "
        "'frames' (transforms.json) or 'camera_path' (camera_path.json)."
    )
