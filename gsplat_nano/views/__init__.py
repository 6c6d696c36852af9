"""Finds viewpoints for a scene that has no cameras, and classifies the cameras that a scene has.

`search` proposes many views, around an object (`orbit`) or inside a place (`interior`), and scores
them by casting rays through a `voxel_grid`. A scene that was predicted from one photograph is
handled by `photograph` instead. The thresholds in this package are heuristics: each comment says
what a value is for, and the value itself is tuned, not derived.
"""

from __future__ import annotations

import math
import numbers
from itertools import islice
from typing import NamedTuple

import numpy as np

from .. import spec
from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene, check_scene
from ..support.arrays import (
    Array,
    ArrayLike,
    direction,
    finite_number,
    lengths,
    positive_number,
    unit,
)
from .camera_layout import face_one_point, is_one_sided, up_from_cameras
from .geometry import off_centre, with_fov
from .photograph import nearby_views, photograph_camera
from .search import object_outline, search

MAX_COUNT = 2000
# The default picture is 480p, the size that a Jetson Nano is meant to draw.
_WIDTH, _ASPECT = 854, 16 / 9
# A stored camera has its photograph's size, which can be too large to draw quickly.
_LONGEST_STORED_SIDE = 1920
# Up to this many cameras are views that someone chose. They do not show how the scene was captured.
FEW_CAMERAS = 4


class Viewpoints(NamedTuple):
    cameras: list[Camera]
    up: Array
    is_around: bool  # the cameras surround a subject, so an orbit shows the scene well
    is_photograph: bool = False  # the scene looks right only from near the first camera
    subject: Array | None = (
        None  # the subject's outline in world points, if found views surround it
    )
    holds_fov: bool = False  # the user chose the field of view, so a path should not zoom


def find_cameras(
    scene: Scene,
    count: int = 8,
    *,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
    close_ups: bool = False,
    fov: float | None = None,
) -> list[Camera]:
    """Upright, varied views, the best first: around an object, or inside a room or a site.

    A sky dome or other backdrop is ignored. The scene's own camera comes first, and
    a scene predicted from one photograph is seen from near that photograph's camera.
    `up` defaults to the scene's own, and is otherwise estimated. The size defaults to 854x480; one
    side alone gives 16:9. The same scene gives the same views, and a larger count only adds more.
    With `close_ups`, every other view steps closer to something that the one before it shows.
    `fov` is in degrees across the longer side, 60 by default. Views move to keep the subject.
    """
    return find_viewpoints(scene, count, up, width, height, close_ups, fov).cameras


def find_viewpoints(
    scene: Scene,
    count: int,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
    close_ups: bool = False,
    fov: float | None = None,
) -> Viewpoints:
    """Like `find_cameras`, but also returns the up direction and the kind of scene."""
    check_scene(scene)
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MAX_COUNT):
        raise SplatError(f"count must be a whole number from 1 to {MAX_COUNT}, not {count!r}.")
    low, high = spec.FOV_RANGE
    if not (fov is None or low <= finite_number("fov", fov) <= high):
        raise SplatError(f"fov must be from {low} to {high} degrees, not {fov}.")
    lens = _lens(width, height)
    scene, given_up = scene.at(0), None if up is None else unit_up(up)
    up = unit_up(scene.up) if up is None and scene.up is not None else given_up

    photograph = photograph_camera(scene, up)
    if (first := photograph or (None if fov else scene.camera)) is None:
        cameras, up, subject = search(scene, int(count), up, lens, close_ups, fov)
        return Viewpoints(
            cameras, up, is_around=subject is not None, subject=subject, holds_fov=bool(fov)
        )
    if width is None and height is None:
        shrink = min(1, _LONGEST_STORED_SIDE / max(first.width, first.height))
        width = max(1, round(first.width * shrink))
    first = _levelled(first.fitted(width, height), given_up)
    if photograph is None:
        cameras, up, subject = search(scene, int(count) - 1, up, lens, close_ups)
        return Viewpoints([first, *cameras], up, is_around=subject is not None)
    up = unit_up(up_from_cameras([first])) if up is None else up
    first = with_fov(first, fov) if fov else first  # it cannot step back, so it only zooms
    cameras = list(islice(nearby_views(scene, first, up, close_ups), int(count)))
    return Viewpoints(cameras, up, is_around=False, is_photograph=True)


def viewpoints_of(scene: Scene, cameras: list[Camera], up: ArrayLike = None) -> Viewpoints:
    """Finds the up direction and the kind of scene for cameras that the user gave."""
    up = scene.up if up is None else up
    up = unit_up(up_from_cameras(cameras) if up is None else up)
    scene = scene.at(0)
    if not scene.opacities.any():
        return Viewpoints(cameras, up, is_around=False)
    if len(cameras) > FEW_CAMERAS:
        is_around = not is_one_sided(cameras, up) and face_one_point(scene, cameras, up)
        return Viewpoints(cameras, up, is_around)
    if photograph_camera(scene, up):
        return Viewpoints(cameras, up, is_around=False, is_photograph=True)
    if (subject := object_outline(scene, up, _lens(None, None))) is None:
        return Viewpoints(cameras, up, is_around=False)
    is_around = any(off_centre(camera, subject.mean(axis=0)[None]) < 1 for camera in cameras)
    return Viewpoints(cameras, up, is_around)


def _levelled(camera: Camera, up: Array | None) -> Camera:
    """The camera with its roll removed. One that looks straight up or down is unchanged."""
    pose = camera.camera_to_world
    if up is None or lengths(right := np.cross(pose[:3, 2], up)) < 1e-6:
        return camera
    pose[:3, :2] = np.column_stack([unit(right), np.cross(pose[:3, 2], unit(right))])
    return camera.with_pose(pose)


def _lens(width: int | None, height: int | None) -> Camera:
    if width is None:
        width = _WIDTH if height is None else math.ceil(positive_number("height", height) * _ASPECT)
    if height is None:
        height = max(1, round(positive_number("width", width) / _ASPECT))
    return with_fov(Camera(width, height, 1, 1), spec.FOV)


def unit_up(up: ArrayLike) -> Array:
    up = direction("up", up)
    return unit(up / np.abs(up).max())
