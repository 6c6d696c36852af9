"""A camera: a lens and a pose, in OpenCV axes: x right, y down, z forward."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Iterable

import numpy as np

from . import spec
from .errors import SplatError
from .geometry.poses import inverse_pose, rigid_pose
from .lenses import LENSES, Lens, make_lens
from .motion import checked_time
from .support.arrays import (
    Array,
    ArrayLike,
    finite_array,
    finite_number,
    number_array,
    positive_number,
    read_only,
)


@dataclass(frozen=True, init=False, eq=False)
class Camera:
    """Pixel (column i, row j) is sampled at (i + 0.5, j + 0.5). Centred by default.

    | `lens` | `fx` and `fy` are pixels for | `distortion` |
    |---|---|---|
    | "pinhole" | a unit at depth 1 | OpenCV's 4, 5, 8, 12 or 14 coefficients |
    | "fisheye" | a radian | cv2.fisheye's 4 |
    | "equirectangular" | a radian | |
    | "orthographic" | a unit | |
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    world_to_camera: Array
    name: str | None
    distortion: tuple[float, ...] | None  # in OpenCV's order
    lens: str
    image_path: Path | None
    time: float | None  # the instant of a dynamic scene that it shows; a clip runs from 0 to 1

    def __init__(
        self,
        width: int,
        height: int,
        fx: float,
        fy: float,
        cx: float | None = None,
        cy: float | None = None,
        world_to_camera: ArrayLike = None,
        *,
        name: str | None = None,
        distortion: ArrayLike = None,
        lens: str = "pinhole",
        image_path: str | Path | None = None,
        time: float | None = None,
    ) -> None:
        width, height = _image_side("width", width), _image_side("height", height)
        if width * height > spec.MAX_IMAGE_PIXELS:
            raise SplatError(
                f"A {width}x{height} image is over the limit of {spec.MAX_IMAGE_PIXELS:,} pixels."
            )
        if not (name is None or isinstance(name, str)):
            raise SplatError(f"name must be text, not {name!r}.")
        if not (isinstance(lens, str) and lens in LENSES):
            raise SplatError(f"lens must be one of {', '.join(map(repr, LENSES))}, not {lens!r}.")
        pose = np.eye(4) if world_to_camera is None else world_to_camera
        self.__setstate__(
            {
                "width": width,
                "height": height,
                "fx": positive_number("fx", fx),
                "fy": positive_number("fy", fy),
                "cx": width / 2 if cx is None else finite_number("cx", cx),
                "cy": height / 2 if cy is None else finite_number("cy", cy),
                "world_to_camera": rigid_pose("world_to_camera", pose),
                "name": name,
                "distortion": None if distortion is None else _coefficients(distortion, lens),
                "lens": lens,
                "image_path": None if image_path is None else Path(image_path),
                "time": None if time is None else min(max(checked_time(time, True), 0.0), 1.0),
            }
        )
        if lens == "equirectangular":
            self._check_longitudes()

    def _check_longitudes(self) -> None:
        half_turn = math.pi * self.fx + 1
        if self.width <= 2 * half_turn and max(self.cx, self.width - self.cx) > half_turn:
            raise SplatError(
                "An equirectangular lens ends half a turn to each side of cx, and this picture "
                "reaches further. Put cx in its middle, and turn the pose instead."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "projection"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"time": None, "lens": "pinhole", **state})  # 0.2.1 had neither
        read_only(self.world_to_camera)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" {self.name!r}"
        lens = "" if self.lens == "pinhole" else f" {self.lens}"
        position = ", ".join(f"{value:.4g}" for value in self.position)
        return (
            f"<Camera{name}: {self.width}x{self.height}{lens}, fx {self.fx:.4g}, at ({position})>"
        )

    @classmethod
    def look_at(
        cls, eye: ArrayLike, target: ArrayLike, up: ArrayLike, width: int, height: int, fov_x: float
    ) -> Camera:
        """A camera at `eye` that faces `target`, `fov_x` degrees wide."""
        focal = focal_length("fov_x", fov_x, _image_side("width", width))
        eye = finite_array("eye", eye, (3,), np.float64)
        forward = finite_array("target", target, (3,), np.float64) - eye
        up = finite_array("up", up, (3,), np.float64)
        right = np.cross(forward, up)
        # Nearer to parallel than this, rounding would choose the roll.
        if np.linalg.norm(right) <= 1e-12 * np.linalg.norm(forward) * np.linalg.norm(up):
            raise SplatError("look_at needs a target away from the eye, and an up off that line.")
        axes = np.stack([right, np.cross(forward, right), forward], axis=1)
        camera_to_world = np.eye(4)
        camera_to_world[:3] = np.column_stack([axes / np.linalg.norm(axes, axis=0), eye])
        return cls(width, height, focal, focal).with_pose(camera_to_world)

    @classmethod
    def from_opencv(
        cls,
        K: ArrayLike,
        width: int,
        height: int,
        camera_to_world: ArrayLike,
        distortion: ArrayLike = None,
        lens: str = "pinhole",
    ) -> Camera:
        """From an OpenCV or ROS calibration, which puts the first pixel's centre at (0, 0)."""
        is_flat = np.array(K, object).shape == (9,)  # as in ROS's CameraInfo
        matrix = finite_array("K", K, (9,) if is_flat else (3, 3), np.float64).reshape(3, 3)
        (fx, skew, cx), (_, fy, cy), last_row = matrix
        if skew or not np.allclose(last_row, (0, 0, 1)):
            raise SplatError("K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]].")
        camera = cls(width, height, fx, fy, cx + 0.5, cy + 0.5, distortion=distortion, lens=lens)
        return camera.with_pose(camera_to_world)

    @classmethod
    def panorama(cls, width: int, camera_to_world: ArrayLike) -> Camera:
        """All directions, in a picture half as high as it is wide. +z is its middle."""
        width = _image_side("width", width)
        height = max(1, width // 2)
        camera = cls(width, height, width / (2 * math.pi), height / math.pi, lens="equirectangular")
        return camera.with_pose(camera_to_world)

    @property
    def K(self) -> Array:
        """The 3x3 matrix as `from_opencv` takes it."""
        return np.array([[self.fx, 0, self.cx - 0.5], [0, self.fy, self.cy - 0.5], [0, 0, 1]])

    def undistorted(self) -> Camera:
        """The plain pinhole with the same K and pose."""
        return self._with_lens(lens="pinhole", distortion=None)

    @property
    def camera_to_world(self) -> Array:
        return inverse_pose(self.world_to_camera)

    @property
    def position(self) -> Array:
        return self.camera_to_world[:3, 3]

    @cached_property
    def projection(self) -> Lens:
        """The lens alone, for points in camera axes."""
        return make_lens(
            self.lens, self.distortion, self.width, self.height, self.fx, self.fy, self.cx, self.cy
        )

    def in_camera_axes(self, points: Array) -> Array:
        """(N, 3) points of the world as the (3, N) columns that a lens takes."""
        return self.world_to_camera[:3, :3] @ points.T + self.world_to_camera[:3, 3:]

    def project(self, points: ArrayLike) -> Array:
        """The (N, 2) pixel coordinates of (N, 3) points of the world. NaN where there are none."""
        with np.errstate(all="ignore"):
            seen = self.in_camera_axes(number_array("points", points, (None, 3), np.float64))
            return np.where(self.projection.sees(seen), self.projection.project(seen), np.nan).T

    def unproject(self, depth: ArrayLike) -> Array:
        """The (height, width, 3) points of the world in a depth image. NaN where it has none."""
        depths = number_array("depth", depth, (self.height, self.width), np.float64).ravel()
        depths[~(np.isfinite(depths) & (depths > 0))] = np.nan
        seen, pose = (
            self.projection.unproject(self.projection.pixel_centres(), depths),
            self.camera_to_world,
        )
        return (seen.T @ pose[:3, :3].T + pose[:3, 3]).reshape(self.height, self.width, 3)

    def with_pose(self, camera_to_world: ArrayLike) -> Camera:
        pose = rigid_pose("camera_to_world", camera_to_world)
        return with_stored_pose(self, inverse_pose(pose))

    def resized(self, width: int | None = None, height: int | None = None) -> Camera:
        """The same view at another size. One size alone keeps the aspect."""
        scale = 1.0
        if width is not None:
            scale = _image_side("width", width) / self.width
        elif height is not None:
            scale = _image_side("height", height) / self.height
        width = max(1, round(self.width * scale)) if width is None else width
        height = max(1, round(self.height * scale)) if height is None else height
        sx, sy = width / self.width, _image_side("height", height) / self.height
        fx, fy, cx, cy = self.fx * sx, self.fy * sy, self.cx * sx, self.cy * sy
        return self._with_lens(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def fitted(self, width: int | None = None, height: int | None = None) -> Camera:
        """Like `resized`, but another aspect shows more at the edges instead of stretching.

        A panorama that goes all round has no more to show, so it fills the picture at any aspect.
        """
        is_all_round = self.lens == "equirectangular" and self.width + 1 > math.tau * self.fx
        if width is None or height is None or is_all_round:
            return self.resized(width, height)
        width, height = _image_side("width", width), _image_side("height", height)
        scale = min(width / self.width, height / self.height)
        fx, fy = self.fx * scale, self.fy * scale
        cx = width / 2 + (self.cx - self.width / 2) * scale
        cy = height / 2 + (self.cy - self.height / 2) * scale
        return self._with_lens(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def _with_lens(self, **lens: Any) -> Camera:
        unposed: dict[str, Any] = {**lens, "world_to_camera": None}
        return with_stored_pose(replace(self, **unposed), self.world_to_camera)


def with_stored_pose(camera: Camera, world_to_camera: Array) -> Camera:
    """Does not check the pose: what 0.2.1 saved or pickled may be mirrored, and must still open."""
    posed = Camera.__new__(Camera)
    posed.__setstate__({**camera.__getstate__(), "world_to_camera": world_to_camera})
    return posed


def focal_length(name: str, degrees: float, side: float) -> float:
    """In pixels, for a field of view that spans `side` pixels."""
    if not 1e-9 < finite_number(name, degrees) < 180:
        raise SplatError(f"{name} must be between 0 and 180 degrees, not {degrees}.")
    return side / (2 * math.tan(math.radians(degrees) / 2))


def camera_list(cameras: Iterable[Camera]) -> list[Camera]:
    listed = list(cameras) if isinstance(cameras, Iterable) else [cameras]
    if not listed or not all(isinstance(camera, Camera) for camera in listed):
        raise SplatError("cameras must be a list of one Camera or more. See `load_cameras`.")
    return listed


def check_image(camera: Camera, image: Array) -> None:
    if image.shape != (camera.height, camera.width, 3) or image.dtype != np.uint8:
        raise SplatError(
            f"{camera} needs a uint8 RGB image of its own size, not {image.dtype} of {image.shape}."
        )


def _coefficients(distortion: ArrayLike, lens: str) -> tuple[float, ...] | None:
    """Padded to the shortest length that OpenCV takes, and None for a lens with no distortion."""
    given = np.array(distortion, object)
    if given.ndim == 2 and 1 in given.shape:  # OpenCV gives a row or a column
        given = given.ravel()
    values = np.trim_zeros(finite_array("distortion", given, (None,), np.float64), "b")
    lengths = (0, *LENSES[lens][1])
    if len(values) > lengths[-1]:
        takes = f"at most OpenCV's {lengths[-1]} values" if lengths[-1] else "no values"
        raise SplatError(f'distortion holds {takes} for lens="{lens}", not {len(values)}.')
    length = next(length for length in lengths if length >= len(values))
    return (*values.tolist(), *[0.0] * (length - len(values))) if len(values) else None


def _image_side(name: str, value: object) -> int:
    side = finite_number(name, value)
    if not (side.is_integer() and 1 <= side <= spec.MAX_IMAGE_SIDE):
        raise SplatError(
            f"{name} must be a whole number from 1 to {spec.MAX_IMAGE_SIDE}, not {value!r}."
        )
    return int(side)
