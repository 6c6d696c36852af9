"""transforms.json (nerfstudio, Instant-NGP, NeRF-synthetic) and nerfstudio's camera_path.json.

Poses are camera-to-world, in OpenGL axes.
"""

from __future__ import annotations

import math
import os
import posixpath
import warnings
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np

from ...camera import Camera, focal_length
from ...errors import SplatError, SplatWarning
from ...support.arrays import Array, finite_array, finite_number, positive_number
from ..sources import Address, Source
from ..sources.folder import Folder
from .entries import (
    Entry,
    blaming,
    check_count,
    local_folder,
    read_each,
    read_json,
    refuse_lens,
    rigid,
    with_times,
)
from .image_paths import find_images, image_folders, sized_folders

_OPENGL_TO_OPENCV = np.diag([1.0, -1, -1, 1])
# By a dataset's camera_model, or a camera path's camera_type.
_LENS_OF_MODEL = {
    **dict.fromkeys(("perspective", "opencv", "pinhole", "simple_pinhole"), "pinhole"),
    **dict.fromkeys(("radial", "simple_radial"), "pinhole"),
    **dict.fromkeys(("fisheye", "opencv_fisheye"), "fisheye"),
    "equirectangular": "equirectangular",
    "orthophoto": "orthographic",
}
_SYNTHETIC_SIZE = (800, 800)
_FOCAL_KEYS = ("fl_x", "fl_y", "camera_angle_x", "camera_angle_y")
_LENS_KEYS = (
    *("camera_model", "is_fisheye", "w", "h", *_FOCAL_KEYS, "cx", "cy"),
    *("distortion_params", "k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2"),
)
# Keys that only the one or the other writes.
_NERFSTUDIO_KEYS = ("applied_transform", "ply_file_path", "colmap_im_id")
_NGP_KEYS = ("aabb_scale", "sharpness")

# What nerfstudio did to COLMAP's axes before it began to record that.
_UNRECORDED_TRANSFORM = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]]


def transforms_in(source: Source) -> Entry | None:
    """The content of a JSON file if it is a transforms.json, under any name."""
    meta = read_json(source)
    return meta if isinstance(meta, dict) and isinstance(meta.get("frames"), list) else None


def read_transforms(source: Source, meta: Entry) -> list[Camera]:
    images = _image_paths(source, meta)

    @lru_cache(maxsize=None)
    def usual_size() -> tuple[int, int]:
        if size := next(filter(None, map(_image_size, images.values())), None):
            return size
        message = f"{source.name} gives no image size, and its images are missing. Using 800x800."
        warnings.warn(message, SplatWarning, stacklevel=1)
        return _SYNTHETIC_SIZE

    def camera(frame: Entry) -> Camera:
        lens = _lens_values(frame, meta)
        kind = "fisheye" if lens.get("is_fisheye") else _lens_of(lens.get("camera_model"))
        name = _file_path(frame)
        image = images.get(name)
        if "w" in lens or "h" in lens:
            width, height = lens["w"], lens["h"]
        else:
            width, height = _image_size(image) or usual_size()
        fx, fy = _focal_lengths(lens, kind, width, height)
        return Camera(
            *(width, height, fx, fy, lens.get("cx"), lens.get("cy")),
            _world_to_camera(source, frame, "transform_matrix"),
            name=PureWindowsPath(name).name if name else None,
            distortion=_distortion(lens, kind),
            lens=kind,
            image_path=image,
        )

    return with_times(read_each(source, meta["frames"], camera), meta["frames"], "time")


def listed_masks(source: Source, meta: Entry) -> dict[Path, Path | None]:
    """By a photograph's path: where its frame's mask_path is, or would be."""
    masks = {_file_path(frame): _file_path(frame, "mask_path") for frame in meta["frames"]}
    masks = {image: mask for image, mask in masks.items() if mask}
    if not masks or (folder := local_folder(source)) is None:
        return {}
    folders, names = [folder], [*masks.values()]
    if all(name.startswith("masks/") for name in names):
        folders = [*sized_folders(folder, "masks")]
        names = [name.partition("/")[2] for name in names]
    images = map(_image_paths(source, meta).get, masks)
    return {image: mask for image, mask in zip(images, find_images(folders, names)) if image}


def read_camera_path(source: Source, meta: Entry) -> list[Camera]:
    def camera(frame: Entry) -> Camera:
        kind = _lens_of(meta.get("camera_type"))
        width, height = (positive_number(k, meta[k]) for k in ("render_width", "render_height"))
        if kind == "equirectangular":
            fx, fy = width / math.tau, height / math.pi
        else:  # nerfstudio takes a pinhole's focal length for a fisheye too
            fx = fy = focal_length("fov", frame["fov"], height)
        pose = _world_to_camera(source, frame, "camera_to_world")
        size = meta["render_width"], meta["render_height"]
        return Camera(*size, fx, fy, None, None, pose, lens=kind)

    frames = meta["camera_path"]
    return with_times(read_each(source, frames, camera), frames, "render_time")


def colmap_to_transforms(source: Source, meta: Entry) -> Array:
    """The similarity from the capture's original frame to that of its transforms.json."""
    folder = local_folder(source)
    is_old = folder is not None and Folder(Address(folder)).find("colmap/sparse/0")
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
    """Where a frame and the top level differ, the one that the file's producer would take."""
    own, shared = ({k: e[k] for k in _LENS_KEYS if e.get(k) is not None} for e in (frame, meta))
    clashes = [(key, key) for key in own if key in shared and not _same(own[key], shared[key])]
    if "camera_angle_x" in own and "fl_x" in shared and "fl_x" not in own:
        clashes.append(("camera_angle_x", "fl_x"))
    if not clashes:
        return {**own, **shared}
    is_nerfstudio, is_ngp = (
        any(key in meta or key in frame for key in keys) for keys in (_NERFSTUDIO_KEYS, _NGP_KEYS)
    )
    if is_nerfstudio == is_ngp:
        key, shared_key = clashes[0]
        raise SplatError(
            f"its {key} is {own[key]!r:.40}, and the top level's {shared_key} is "
            f"{shared[shared_key]!r:.40}. That is ambiguous: Instant-NGP takes the frame's, and "
            "nerfstudio the top level's. Remove the one that is wrong."
        )
    if is_nerfstudio:
        return {**own, **shared}
    if "fl_x" in own or "camera_angle_x" in own:  # Instant-NGP takes both focal lengths or neither
        shared = {key: value for key, value in shared.items() if key not in _FOCAL_KEYS}
    return {**shared, **own}


def _same(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-5, abs_tol=1e-9)  # one may have been rounded
    return one == other


def _lens_of(model: object) -> str:
    if kind := _LENS_OF_MODEL.get("pinhole" if model is None else str(model).lower()):
        return kind
    raise refuse_lens(model)


def _focal_lengths(lens: Entry, kind: str, width: float, height: float) -> tuple[float, float]:
    if kind == "equirectangular":  # nerfstudio counts the pixels in 180 degrees
        fx = positive_number("fl_x", lens.get("fl_x", positive_number("w", width) / 2))
        return fx / math.pi, positive_number("fl_y", lens.get("fl_y", height)) / math.pi
    fx = _focal(lens, "x", width)
    return fx, _focal(lens, "y", height) if {"fl_y", "camera_angle_y"} & set(lens) else fx


def _focal(lens: Entry, axis: str, side: float) -> float:
    focal, angle = f"fl_{axis}", f"camera_angle_{axis}"
    if focal in lens or angle not in lens:
        return positive_number(focal, lens[focal])
    degrees = math.degrees(finite_number(angle, lens[angle]))
    return focal_length(f"{angle} (stored in radians)", degrees, positive_number("the size", side))


def _distortion(lens: Entry, kind: str) -> list[float] | None:
    """In OpenCV's order."""
    if kind not in ("pinhole", "fisheye"):
        return None
    listed = lens.get("distortion_params") or [
        lens.get(key, 0) for key in ("k1", "k2", "k3", "k4", "p1", "p2")
    ]
    k1, k2, k3, k4, p1, p2 = finite_array("distortion_params", listed, (6,), np.float64)
    if kind == "fisheye":
        if p1 or p2:
            raise refuse_lens("OPENCV_FISHEYE with p1 and p2")
        return [k1, k2, k3, k4]
    # In nerfstudio k4 multiplies r^8. In OpenCV, where k5 and k6 follow it, it is in a denominator.
    if k4 and not ("k5" in lens and "k6" in lens):
        raise refuse_lens("OPENCV with k4")
    return [k1, k2, p1, p2, k3, k4, lens.get("k5", 0), lens.get("k6", 0)]


def _file_path(frame: object, key: str = "file_path") -> str:
    name = frame.get(key) if isinstance(frame, dict) else None
    return posixpath.normpath(name.replace("\\", "/")) if name and isinstance(name, str) else ""


def _image_paths(source: Source, meta: Entry) -> dict[str, Path | None]:
    """By each frame's `_file_path`."""
    folder, frames = local_folder(source), meta["frames"]
    if folder is None or not isinstance(frames, list):
        return {}
    check_count(source, len(frames))
    names = [name for name in map(_file_path, frames) if name]
    # NeRF-synthetic leaves the suffix out.
    files = [name if posixpath.splitext(name)[1] else f"{name}.png" for name in names]
    if not (names and all(name.startswith("images/") for name in names)):
        return dict(zip(names, find_images([folder], files)))
    # A focal length in pixels says nothing about a smaller copy, unless the full size is given too.
    keys = {*meta, *next(frame for frame in frames if isinstance(frame, dict))}
    smaller = image_folders([folder], with_smaller="w" in keys or "fl_x" not in keys)
    folders = dict.fromkeys([*smaller, folder / "images"])
    return dict(zip(names, find_images(folders, [file.partition("/")[2] for file in files])))


def _image_size(path: Path | None) -> tuple[int, int] | None:
    from PIL import Image

    if path is None or not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on long names)
        return None
    try:
        with Image.open(path) as image:
            return image.size
    except (OSError, Image.DecompressionBombError):
        raise SplatError(f"{path}, which sets the size, is not a readable image.") from None
