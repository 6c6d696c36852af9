"""Reads the camera files of trainers and datasets, and writes Inria's cameras.json."""

from __future__ import annotations

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Iterable

import numpy as np

from ...arrays import Array
from ...camera import Camera, camera_list
from ...errors import SplatError, SplatWarning
from ...files import atomic_write
from ..sources import Address, Source, SourceLike, resolve
from ..sources.archive import IsAFolder
from . import colmap, inria, nerfstudio
from .entries import blaming, read_json
from .points import Points, read_points
from .search import DATAPARSER_FILE, camera_file_in, dataparser_of, dataset_file_in

_COLMAP_SUFFIXES = (".bin", ".txt")


def load_cameras(source: SourceLike, dataparser: SourceLike | None = None) -> list[Camera]:
    """The cameras in a file, or in a dataset's or trainer's folder.

    Reads cameras.json, transforms.json, camera_path.json and COLMAP models. The order is the
    file's; for COLMAP, that of the image names.

    nerfstudio trains in a frame of its own. Its dataparser_transforms.json, given as `dataparser`
    or found beside the cameras, moves COLMAP and transforms.json poses into that frame.
    """
    address = Address.parse(source)
    if address.is_archive:
        address = replace(address, member="")
    elif address.file_name == DATAPARSER_FILE:
        address, dataparser = address / "..", address
    return _placed(_camera_file(address), address, dataparser)[0]


def load_reconstruction(
    source: SourceLike, dataparser: SourceLike | None = None
) -> tuple[list[Camera], Points | None]:
    """A dataset's cameras, and in their frame the points that were triangulated with them."""
    address = Address.parse(source)
    file = resolve(address)
    if file.path.is_dir():
        file = dataset_file_in(address)
    cameras, file_to_world = _placed(file, address, dataparser)
    points = read_points(file)
    return cameras, points and points.moved(file_to_world)


def save_cameras(cameras: Iterable[Camera], path: str | os.PathLike[str]) -> None:
    """Writes Inria's cameras.json, with `cx` and `cy` as extra keys."""
    cameras, path = camera_list(cameras), Path(path)
    if path.suffix.lower() != ".json":
        raise SplatError(f"{path}: cameras are saved as JSON. Give a name that ends in .json.")
    with atomic_write(path) as file:
        file.write(inria.encode(cameras))
    if any(camera.distortion for camera in cameras):
        warnings.warn(
            f"{path} has no room for lens distortion, which is left out.", SplatWarning, 2
        )


def _placed(
    file: Source, address: Address, dataparser: SourceLike | None
) -> tuple[list[Camera], Array]:
    """The cameras, and the similarity that took them from the file's frame to the trained one."""
    cameras, colmap_to_file = _read(file)
    if not cameras:
        raise SplatError(f"{file.name} lists no cameras.")
    if colmap_to_file is None:  # a trainer wrote these, in its own frame
        return cameras, np.eye(4)

    found = dataparser_of(address) if dataparser is None else resolve(dataparser)
    if found is None:
        return cameras, np.eye(4)
    colmap_to_trained = nerfstudio.colmap_to_trained(found, read_json(found))
    with blaming(found.name):
        file_to_trained = colmap_to_trained @ np.linalg.inv(colmap_to_file)
        return [_moved(camera, file_to_trained) for camera in cameras], file_to_trained


def _moved(camera: Camera, similarity: Array) -> Camera:
    pose = similarity @ camera.camera_to_world
    pose[:3, :3] /= np.linalg.norm(similarity[:3, 0])
    return camera.with_pose(pose)


def _camera_file(address: Address) -> Source:
    if address.is_archive:
        return camera_file_in(address)
    try:
        source = resolve(address)
    except IsAFolder:
        return camera_file_in(address)
    return camera_file_in(address) if source.path.is_dir() else source


def _read(file: Source) -> tuple[list[Camera], Array | None]:
    """The cameras, and the similarity from COLMAP's frame to theirs (None: a trained frame)."""
    suffix = file.path.suffix
    if suffix.lower() in _COLMAP_SUFFIXES:
        if Path(file.address.file_name).stem not in ("cameras", "images", "points3D"):
            raise SplatError(f"{file.name} is not COLMAP's cameras{suffix} or images{suffix}.")
        lenses, images = file.beside(f"cameras{suffix}"), file.beside(f"images{suffix}")
        return colmap.read(lenses, images), np.eye(4)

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
