"""Reads the camera files of trainers and datasets, and writes Inria's cameras.json."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Iterable

import numpy as np

from ...camera import Camera, camera_list
from ...errors import SplatError
from ...geometry.poses import check_not_mirrored
from ...support.files import atomic_write
from ..sources import SourceLike
from . import inria
from .calibration import CalibrationLike, as_lens
from .reading import is_dataparser_file, read_cameras
from .search import DATAPARSER_FILE

if TYPE_CHECKING:
    from ...scene import Scene


def load_cameras(
    source: SourceLike,
    calibration: CalibrationLike | None = None,
    *,
    dataparser: SourceLike | None = None,
) -> list[Camera]:
    """The cameras in a file, or in a dataset's or trainer's folder.

    Reads cameras.json, transforms.json, camera_path.json, COLMAP models, and TUM and EuRoC
    trajectories. The order is the file's; for COLMAP, that of the image names.

    `calibration` is a file as in `load_calibration`, or a Camera. Every pose gets its lens, in
    place of any that the file has. A trajectory needs one.

    nerfstudio trains in a frame of its own. Its dataparser_transforms.json, given as `dataparser`
    or as the second argument, or found beside the cameras, moves a dataset's poses into that frame.
    """
    if calibration is None:
        return read_cameras(source, dataparser).cameras
    if (
        dataparser is None
        and not isinstance(calibration, Camera)
        and is_dataparser_file(calibration)
    ):
        return read_cameras(source, calibration).cameras
    return read_cameras(source, dataparser, lens=as_lens(calibration)).cameras


def to_dataset_frame(
    scene: Scene, dataset: SourceLike, dataparser: SourceLike | None = None
) -> tuple[Scene, list[Camera]]:
    """A nerfstudio export moved back to its dataset's frame and units, and the cameras there.

    `dataset` and `dataparser` are as in `load_cameras`.
    """
    from ...scene import check_scene

    check_scene(scene)
    found = read_cameras(dataset, dataparser)
    if found.dataparser is None:
        raise SplatError(
            f"Nothing says how the scene was moved from the frame of {found.file.name}. "
            f"Give the run's {DATAPARSER_FILE} as `dataparser`."
        )
    return scene.transformed(np.linalg.inv(found.file_to_scene)), found.as_stored


def save_cameras(cameras: Iterable[Camera], path: str | os.PathLike[str]) -> None:
    """Writes Inria's cameras.json, with extra keys for the lens and the time."""
    cameras, path = camera_list(cameras), Path(path).expanduser()
    if path.suffix.lower() != ".json":
        raise SplatError(f"{path}: cameras are saved as JSON. Give a name that ends in .json.")
    for index, camera in enumerate(cameras):  # one that 0.2.1 stored would not load again
        check_not_mirrored(f"The pose of camera {index}", camera.world_to_camera)
    with atomic_write(path) as file:
        file.write(inria.encode(cameras))
