"""The camera and colour space that Apple's SHARP stores in PLY elements after the splats.

Each element has one column, which has the element's own name, and a row for each number.
"""

from __future__ import annotations

import warnings

import numpy as np

from ...camera import Camera
from ...errors import SplatError, SplatWarning
from ...support.arrays import Array
from .ply_container import PlyFile

_MAX_NUMBERS = 16
_SRGB, _LINEAR_RGB = 0, 1


def read(ply: PlyFile) -> Camera | None:
    try:
        return _camera(ply)
    except SplatError as error:
        # A bad camera is no reason to refuse the splats.
        message = f"The camera in this PLY file is left out: {error}"
        warnings.warn(message, SplatWarning, stacklevel=2)
        return None


def _camera(ply: PlyFile) -> Camera | None:
    extrinsic, intrinsic, size = (
        _numbers(ply, n) for n in ("extrinsic", "intrinsic", "image_size")
    )
    if not len(intrinsic):
        return None
    world_to_camera = np.eye(4)
    if len(extrinsic) == 16:
        world_to_camera = extrinsic.reshape(4, 4)
    elif len(extrinsic) == 12:  # older files, whose rotation is transposed
        rows = extrinsic.reshape(3, 4)
        world_to_camera[:3] = np.column_stack([rows[:, :3].T, rows[:, 3]])
    elif len(extrinsic):
        raise SplatError(f"extrinsic has {len(extrinsic)} numbers, not 16.")
    if len(intrinsic) == 4:  # older files
        fx, fy, width, height = intrinsic.tolist()
        return Camera(width, height, fx, fy, world_to_camera=world_to_camera)
    if len(intrinsic) != 9 or len(size) != 2:
        raise SplatError("intrinsic must have 9 numbers, and image_size 2.")
    (fx, _, cx), (_, fy, cy), _ = intrinsic.reshape(3, 3).tolist()
    width, height = size.tolist()
    return Camera(width, height, fx, fy, cx, cy, world_to_camera)


def has_linear_colors(ply: PlyFile) -> bool:
    return _numbers(ply, "color_space").tolist() == [_LINEAR_RGB]


def _numbers(ply: PlyFile, name: str) -> Array:
    if name not in ply.columns(name) or not 0 < ply.counts[name] <= _MAX_NUMBERS:
        return np.empty(0)
    return next(ply.batches(name))[name].astype(np.float64)


def elements(camera: Camera | None, pose_type: str) -> dict[str, Array]:
    """The records to write, by element."""
    if camera is None:
        return {}
    intrinsic = [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
    columns = {
        "extrinsic": camera.world_to_camera.ravel().astype(pose_type),
        "intrinsic": np.array(intrinsic, "<f4"),
        "image_size": np.array([camera.width, camera.height], "<u4"),
        "color_space": np.array([_SRGB], "u1"),  # without it, SHARP assumes linear colours
    }
    return {name: values.view([(name, values.dtype)]) for name, values in columns.items()}
