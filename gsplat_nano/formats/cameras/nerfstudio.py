"""transforms.json (nerfstudio, Instant-NGP, NeRF-synthetic) and nerfstudio's camera_path.json.

Poses are camera-to-world, in OpenGL axes.
"""

from __future__ import annotations

import math
import os
import warnings
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from ...arrays import Array, finite_array, finite_number, positive_number
from ...camera import Camera, focal_length
from ...errors import SplatError, SplatWarning
from ..sources import Source
from .entries import Entry, blaming, local_folder, photograph, read_each, refuse_lens, rigid

_OPENGL_TO_OPENCV = np.diag([1.0, -1, -1, 1])
_PINHOLE_MODELS = ("opencv", "pinhole", "simple_pinhole", "simple_radial", "radial", "perspective")
_SYNTHETIC_SIZE = (800, 800)

# What nerfstudio did to COLMAP's axes before it began to record that.
_UNRECORDED_TRANSFORM = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]]


def read_transforms(source: Source, meta: Entry) -> list[Camera]:
    folder = local_folder(source)

    @lru_cache(maxsize=None)
    def usual_size() -> tuple[int, int]:
        frames = (frame for frame in meta["frames"] if isinstance(frame, dict))
        sizes = (_image_size(_image_path(folder, frame)) for frame in frames)
        if size := next(filter(None, sizes), None):
            return size
        message = f"{source.name} gives no image size, and its images are missing. Using 800x800."
        warnings.warn(message, SplatWarning, stacklevel=1)
        return _SYNTHETIC_SIZE

    def camera(frame: Entry) -> Camera:
        lens = _lens_values(frame, meta)
        _check_model("OPENCV_FISHEYE" if lens.get("is_fisheye") else lens.get("camera_model"))
        image = _image_path(folder, frame)
        if "w" in lens or "h" in lens:
            width, height = lens["w"], lens["h"]
        else:
            width, height = _image_size(image) or usual_size()
        fx = _focal(lens, "x", width)
        fy = _focal(lens, "y", height) if {"fl_y", "camera_angle_y"} & set(lens) else fx
        name = frame.get("file_path")
        return Camera(
            *(width, height, fx, fy, lens.get("cx"), lens.get("cy")),
            _world_to_camera(source, frame, "transform_matrix"),
            name=PureWindowsPath(name).name if isinstance(name, str) else None,
            distortion=_distortion(lens),
            image_path=image,
        )

    return read_each(source, meta["frames"], camera)


def read_camera_path(source: Source, meta: Entry) -> list[Camera]:
    def camera(frame: Entry) -> Camera:
        _check_model(meta.get("camera_type"))
        height = positive_number("render_height", meta["render_height"])
        focal = focal_length("fov", frame["fov"], height)
        pose = _world_to_camera(source, frame, "camera_to_world")
        return Camera(meta["render_width"], meta["render_height"], focal, focal, None, None, pose)

    return read_each(source, meta["camera_path"], camera)


def colmap_to_transforms(source: Source, meta: Entry) -> Array:
    """The similarity from the capture's original frame to that of its transforms.json."""
    folder = local_folder(source)
    is_old = folder is not None and (folder / "colmap/sparse/0").exists()
    meta = {"applied_transform": _UNRECORDED_TRANSFORM if is_old else np.eye(4), **meta}
    with blaming(source.name):
        return _similarity(source, meta, "applied_transform", "applied_scale")


def colmap_to_trained(source: Source, dataparser: object) -> Array:
    """The similarity from the capture's original frame to that of the exported splats."""
    if not isinstance(dataparser, dict):
        raise SplatError(f"{source.name} is not nerfstudio's dataparser_transforms.json.")
    with blaming(source.name):
        return _similarity(source, dataparser, "transform", "scale")


def _similarity(source: Source, values: Entry, matrix_key: str, scale_key: str) -> Array:
    scale = positive_number(scale_key, values.get(scale_key, 1))
    return np.diag([scale, scale, scale, 1]) @ rigid(source, _matrix(values, matrix_key))


def _world_to_camera(source: Source, frame: Entry, key: str) -> Array:
    return np.linalg.inv(rigid(source, _matrix(frame, key)) @ _OPENGL_TO_OPENCV)


def _matrix(values: Entry, key: str) -> Array:
    """Three or four rows of four, nested or flat."""
    rows = values[key]
    if isinstance(rows, list) and len(rows) in (12, 16):
        rows = [rows[start : start + 4] for start in range(0, len(rows), 4)]
    has_three = isinstance(rows, list) and len(rows) == 3
    return finite_array(key, rows, (3 if has_three else 4, 4), np.float64)


def _lens_values(frame: Entry, meta: Entry) -> Entry:
    """The top level wins over a frame's own values, as in nerfstudio."""
    keys = (
        *("camera_model", "is_fisheye", "w", "h", "fl_x", "fl_y", "camera_angle_x"),
        *("camera_angle_y", "cx", "cy", "distortion_params", "k1", "k2", "k3", "k4", "p1", "p2"),
    )
    return {
        key: level[key] for level in (frame, meta) for key in keys if level.get(key) is not None
    }


def _check_model(model: object) -> None:
    if model is not None and str(model).lower() not in _PINHOLE_MODELS:
        raise refuse_lens(model)


def _focal(lens: Entry, axis: str, side: float) -> float:
    focal, angle = f"fl_{axis}", f"camera_angle_{axis}"
    if focal in lens or angle not in lens:
        return positive_number(focal, lens[focal])
    degrees = math.degrees(finite_number(angle, lens[angle]))
    return focal_length(f"{angle} (stored in radians)", degrees, positive_number("the size", side))


def _distortion(lens: Entry) -> Array:
    listed = lens.get("distortion_params") or [
        lens.get(key, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")
    ]
    k1, k2, k3, k4, p1, p2 = finite_array("distortion_params", listed, (6,), np.float64)
    return np.array([k1, k2, p1, p2, k3, k4, 0, 0])


def _image_path(folder: Path | None, frame: Entry) -> Path | None:
    name = frame.get("file_path")
    if not isinstance(name, str):
        return None
    # NeRF-synthetic leaves the suffix out.
    return photograph(folder, name if PureWindowsPath(name).suffix else f"{name}.png")


def _image_size(path: Path | None) -> tuple[int, int] | None:
    from PIL import Image

    if path is None or not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on long names)
        return None
    try:
        with Image.open(path) as image:
            return image.size
    except (OSError, Image.DecompressionBombError):
        raise SplatError(f"{path}, which sets the size, is not a readable image.") from None
