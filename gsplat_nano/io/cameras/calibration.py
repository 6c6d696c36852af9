"""Calibration files of ROS, Kalibr, EuRoC, OpenCV and ORB-SLAM.

They hold the same few things under different keys, so one reader takes them all. Each puts the
first pixel's centre at (0, 0).
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Union

import numpy as np

from ...camera import Camera, with_stored_pose
from ...errors import SplatError
from ...geometry.poses import inverse_pose, rigid_pose
from ...support.arrays import Array, whole_number
from ..sources import Address, SourceLike, resolve
from .entries import blaming
from .yaml_files import Fields, plain_name, read_yaml

CalibrationLike = Union[Camera, SourceLike]

_MATRIX_KEYS = ("camera_matrix", "K", "intrinsic_matrix", "camera_mat", "mtx", "intrinsic")
_DISTORTION_KEYS = (
    *("distortion_coefficients", "distortion_coeffs", "D", "dist_coeffs", "dist_coeff"),
    *("dist_coefs", "dist", "distortion", "distortion_parameters"),
)
_SIZE_KEYS = ("resolution", "image_size", "camera_resolution", "img_size", "DIM")
_MODEL_KEYS = ("distortion_model", "camera_model", "model_type", "type")
_LENS_OF_MODEL = {
    **dict.fromkeys(("plumbbob", "rationalpolynomial", "radtan", "radialtangential"), "pinhole"),
    **dict.fromkeys(("equidistant", "equi", "fisheye", "kannalabrandt8"), "fisheye"),
    **dict.fromkeys(("pinhole", "none", "rectified"), "pinhole"),
}
_UNDISTORTED_MODELS = ("none", "rectified")
# How many numbers each lens takes. ROS drivers pad a fisheye's four with zeros.
_COEFFICIENT_COUNTS = {"pinhole": (0, 4, 5, 8, 12, 14), "fisheye": (0, 4, 5, 8)}
_COEFFICIENT_KEYS = {
    "pinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "fisheye": ("k1", "k2", "k3", "k4"),
}
# Kalibr's wide-angle models put parameters before fx, fy, cx and cy. Each is a pinhole if the first
# few of those are zero: (how many there are, how many must be zero).
_WIDE_MODELS = {"omni": (1, 1), "ds": (2, 2), "eucm": (2, 1)}

_CAMERA_NAME = re.compile(r"cam(era)?_?\d+")
_ORB_SLAM_KEY = re.compile(r"Camera([12]?)\.(\w+)")


class MountedCamera(Camera):
    """A calibrated camera that also knows where it is on its robot, for EuRoC's trajectories."""

    camera_to_body: Array | None = None

    def _with_lens(self, **lens: Any) -> Camera:
        return _mounted(super()._with_lens(**lens), self.camera_to_body)


def load_calibration(source: SourceLike) -> Camera:
    """A camera at the origin, from a calibration in YAML.

    Reads ROS's camera_info, Kalibr's camchain, EuRoC's sensor.yaml, OpenCV's FileStorage and
    ORB-SLAM's settings. Of several cameras it takes the first, or the one named after the file, as
    in "camchain.yaml::cam1".
    """
    address = Address.parse(source)
    name = named_camera(address)
    file = resolve(replace(address, member=None) if name else address)
    if file.path.is_dir():
        raise SplatError(f"{file.name} is a folder. Name the calibration's YAML file.")
    cameras = _cameras_in(read_yaml(file))
    if name is not None and name not in cameras:
        raise SplatError(f"{file.name} has no camera {name!r}. It has {', '.join(cameras):.200}.")
    name = name or next(iter(cameras))
    with blaming(f"{file.name}, {name:.40}" if len(cameras) > 1 else file.name):
        return _camera(Fields(cameras[name]))


def named_camera(address: Address) -> str | None:
    """The "cam1" of "camchain.yaml::cam1". After an archive, such a name is a member instead."""
    if address.member and not replace(address, member=None).is_archive:
        return address.member
    return None


def as_lens(calibration: CalibrationLike) -> Camera:
    return calibration if isinstance(calibration, Camera) else load_calibration(calibration)


def through_lens(lens: Camera, camera: Camera) -> Camera:
    """`camera`, with the size, intrinsics and distortion of `lens`."""
    keys = ("width", "height", "fx", "fy", "cx", "cy", "distortion", "lens")
    changes: dict[str, Any] = {key: getattr(lens, key) for key in keys}
    changed = replace(camera, world_to_camera=np.eye(4), **changes)
    return with_stored_pose(changed, camera.world_to_camera)


def _cameras_in(content: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The keys of each camera, by the camera's name."""
    nested = {key: value for key, value in content.items() if isinstance(value, dict)}
    if chain := {key: nested[key] for key in sorted(nested) if _CAMERA_NAME.fullmatch(key)}:
        return chain
    # ORB-SLAM has Camera1.fx and Camera2.fx for each of a pair, and Camera.width for both.
    groups: dict[str, dict[str, Any]] = {"": {}, "1": {}, "2": {}}
    for key, value in content.items():
        if match := _ORB_SLAM_KEY.fullmatch(key):
            groups[match[1]][match[2]] = value
    cameras = {"cam0": {**content, **groups[""], **groups["1"]}}
    if groups["2"]:
        cameras["cam1"] = {**{k: v for k, v in groups[""].items() if k != "k3"}, **groups["2"]}
    return cameras


def _camera(fields: Fields) -> Camera:
    key, matrix = _camera_matrix(fields)
    lens, distortion = _lens_and_distortion(fields)
    width, height = _size(fields)
    with blaming(key):
        camera = Camera.from_opencv(matrix, width, height, np.eye(4), distortion, lens)
    return _mounted(_as_published(camera, fields), _camera_to_body(fields))


def _camera_matrix(fields: Fields) -> tuple[str, list[float]]:
    """The key that it was read from, and its nine numbers."""
    model_key = fields.find("camera_model", "model_type")
    model = plain_name(fields.text(model_key)) if model_key else "pinhole"
    if model_key and model not in (*_LENS_OF_MODEL, *_WIDE_MODELS):
        raise _unsupported(fields, model_key)
    if key := fields.find("intrinsics"):
        extra, zeros = _WIDE_MODELS.get(model, (0, 0))
        values = fields.numbers(key, 4 + extra, 9)
        if model_key and any(values[:zeros]):
            raise _unsupported(fields, model_key)
        if len(values) == 9:
            return key, values
        fx, fy, cx, cy = values[extra:]
    elif model_key and model in _WIDE_MODELS:
        raise _unsupported(fields, model_key)
    elif key := fields.find(*_MATRIX_KEYS):
        return key, fields.numbers(key, 9)
    elif key := fields.find("fx"):
        fx, fy, cx, cy = (fields.number(fields.need(name)) for name in ("fx", "fy", "cx", "cy"))
    else:
        raise SplatError(
            "this is not a camera's calibration. It has none of the keys 'camera_matrix', 'K', "
            "'intrinsics' and 'Camera.fx'."
        )
    return key, [fx, 0, cx, 0, fy, cy, 0, 0, 1]


def _lens_and_distortion(fields: Fields) -> tuple[str, list[float]]:
    model = _model(fields)
    if model in _UNDISTORTED_MODELS:
        return "pinhole", []
    lens = _LENS_OF_MODEL.get(model, "pinhole")
    if key := fields.find(*_DISTORTION_KEYS):
        values = fields.numbers(key, *_COEFFICIENT_COUNTS[lens])
        if lens == "fisheye" and any(values[4:]):
            raise SplatError(f"{key} must hold 4 numbers for a fisheye, not {len(values)}.")
        is_ambiguous = len(values) == 4
    elif key := fields.find("k1"):
        is_ambiguous = bool(fields.find("k4")) and not fields.find("p1")
        if lens == "fisheye" or is_ambiguous:
            fields.need("k4")
        found = map(fields.find, _COEFFICIENT_KEYS[lens])
        values = [fields.number(name) if name else 0 for name in found]
    elif model not in ("", "pinhole") or any("dist" in name.lower() for name in fields.mapping):
        raise SplatError(f"the key {_DISTORTION_KEYS[0]!r} is missing.")  # cut off, or misspelled
    else:
        return lens, []
    if is_ambiguous and any(values) and not model:
        raise SplatError(
            f"the four coefficients of {key} could be a pinhole's (k1, k2, p1, p2) or a fisheye's "
            "(k1, k2, k3, k4). Add the line 'distortion_model: plumb_bob' or, for cv2.fisheye, "
            "'distortion_model: equidistant'."
        )
    return lens, values


def _model(fields: Fields) -> str:
    """The distortion model's plain name, or nothing if the file does not say."""
    for stated in filter(None, map(fields.find, _MODEL_KEYS)):
        model = plain_name(fields.text(stated))
        # Kalibr's camera_model is "pinhole" for a fisheye too, so that says nothing.
        if model and not (stated == fields.find("camera_model") and model == "pinhole"):
            if model not in _LENS_OF_MODEL:
                raise _unsupported(fields, stated)
            return model
    if key := fields.find("fisheye_model"):  # as in OpenCV's calibration tutorial
        return "fisheye" if fields.number(key) else "pinhole"
    return ""


def _unsupported(fields: Fields, key: str) -> SplatError:
    return SplatError(
        f"{key} is {fields.text(key)[:40]!r}, a lens model that is not supported. Calibrate as a "
        "pinhole with radtan (plumb_bob), rational_polynomial or equidistant distortion."
    )


def _size(fields: Fields) -> tuple[int, int]:
    if key := fields.find(*_SIZE_KEYS):
        if isinstance(sides := fields.mapping[key], dict) and "width" in sides:
            return _size(
                Fields({name: sides[name] for name in ("width", "height") if name in sides})
            )
        width, height = (whole_number(key, side) for side in fields.numbers(key, 2))
        return width, height
    keys = (
        fields.need("image_width", "width", "cols"),
        fields.need("image_height", "height", "rows"),
    )
    width, height = (whole_number(key, fields.number(key)) for key in keys)
    return width, height


def _as_published(camera: Camera, fields: Fields) -> Camera:
    """A ROS message calibrates the whole sensor, and its pictures may be cropped and binned."""

    def count(fields: Fields, name: str) -> int:
        number = fields.number(key) if (key := fields.find(name)) else 0
        return whole_number(name, number) if number else 0

    region = fields.mapping.get("roi")
    roi = Fields(region if isinstance(region, dict) else {})
    bin_x, bin_y = count(fields, "binning_x") or 1, count(fields, "binning_y") or 1
    return replace(
        camera,
        width=(count(roi, "width") or camera.width) // bin_x,
        height=(count(roi, "height") or camera.height) // bin_y,
        fx=camera.fx / bin_x,
        fy=camera.fy / bin_y,
        cx=(camera.cx - count(roi, "x_offset")) / bin_x,
        cy=(camera.cy - count(roi, "y_offset")) / bin_y,
    )


def _camera_to_body(fields: Fields) -> Array | None:
    if key := fields.find("T_BS", "T_imu_cam", "Tbc", "IMU.T_b_c1"):
        return pose_at(fields, key)
    if key := fields.find("T_cam_imu"):
        return inverse_pose(pose_at(fields, key))
    return None


def pose_at(fields: Fields, key: str) -> Array:
    return rigid_pose(key, np.reshape(fields.numbers(key, 16), (4, 4)))


def _mounted(camera: Camera, camera_to_body: Array | None) -> Camera:
    if camera_to_body is None:
        return camera
    mounted = MountedCamera.__new__(MountedCamera)
    mounted.__setstate__({**camera.__getstate__(), "camera_to_body": camera_to_body})
    return mounted
