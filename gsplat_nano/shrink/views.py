"""Chooses the training views and the held-out views for `simplify`."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import lru_cache
from typing import Iterable, NamedTuple

import numpy as np

from ..backends.cuda import device
from ..camera import Camera, camera_list
from ..errors import CudaUnavailableError, SplatWarning
from ..io.photographs import shrunk, side_for_views
from ..lenses import OpenCV
from ..scene import Scene
from ..support.arrays import ArrayLike, evenly_spaced
from ..support.memory import free_bytes
from ..training.cube_faces import cube_faces, placed
from ..views import find_cameras
from .visibility import estimated_weights

# How many views to find. More views leave fewer parts of the scene unseen.
_FEW_VIEWS, _MANY_VIEWS = 208, 624
_ROOM_FOR_MANY = 4e9  # bytes; their pictures take 0.8 GB of the GPU
_MOST, _HELD_OUT = 256, 8
_FEWEST = 16  # a scene overfits to fewer views, so found views are added
_FOUND_BESIDE_FEW = 48
_LONGEST_SIDE = 854
_MIN_COVERAGE = 0.001
_STEEPEST_SLOPE = 2  # of a pinhole that stands for a distorted one
_TELEPHOTO_DISTANCE = 20  # of one that stands for an orthographic camera, in widths of its view


class ChosenViews(NamedTuple):
    fitted: list[Camera]
    held_out: list[Camera]


def choose_views(
    scene: Scene, cameras: Iterable[Camera] | None = None, up: ArrayLike = None
) -> ChosenViews:
    """From the user's cameras, or else from views found for the scene."""
    given = [] if cameras is None else evenly_spaced(camera_list(cameras), _MOST)
    given = [shrunk(camera, side_for_views(camera, _LONGEST_SIDE)) for camera in given]
    if given and estimated_weights(scene, evenly_spaced(given, _HELD_OUT)).sum() < _MIN_COVERAGE:
        message = "The cameras see almost nothing of this scene. Using views found for it instead."
        warnings.warn(message, SplatWarning, stacklevel=3)
        given = []
    if len(given) >= _FEWEST:
        return _split(given)
    count = _FOUND_BESIDE_FEW if given else _found_count()
    cameras = find_cameras(scene, count, up=up, close_ups=True)
    found = _split([shrunk(camera, _LONGEST_SIDE) for camera in cameras])
    repeats = len(found.fitted) // len(given) if given else 0  # half of the steps use them
    return found._replace(fitted=given * repeats + found.fitted)


def as_pinholes(cameras: list[Camera]) -> list[Camera]:
    """Plain pinholes that see what the cameras see, since the backward pass takes no others."""
    faces = lru_cache(maxsize=None)(cube_faces)
    views = []
    for camera in cameras:
        lens = camera.projection
        if lens.is_radial:
            views += [placed(face, camera) for face in faces(lens)]
        elif isinstance(lens, OpenCV):
            views.append(_enclosing(camera, lens))
        else:
            views.append(_telephoto(camera) if lens.is_parallel else camera)
    # At random, because a stride could pick the same face of every cube.
    kept = np.random.default_rng(0).permutation(len(views))[: max(len(cameras), _MOST)]
    return [shrunk(views[index], _LONGEST_SIDE) for index in np.sort(kept)]


def _enclosing(camera: Camera, lens: OpenCV) -> Camera:
    least, most = np.clip(lens.seen_slopes, -_STEEPEST_SLOPE, _STEEPEST_SLOPE) * lens.focal
    (width, height), (cx, cy) = np.maximum(np.ceil(most - least), 1).ravel(), -least.ravel()
    return replace(camera, width=width, height=height, cx=cx, cy=cy, distortion=None)


def _telephoto(camera: Camera) -> Camera:
    distance = _TELEPHOTO_DISTANCE * max(camera.width / camera.fx, camera.height / camera.fy)
    pose = camera.camera_to_world
    pose[:3, 3] -= distance * pose[:3, 2]
    far = replace(camera, fx=camera.fx * distance, fy=camera.fy * distance, lens="pinhole")
    return far.with_pose(pose)


def _found_count() -> int:
    try:
        gpu = device.Device()
    except CudaUnavailableError:
        return _FEW_VIEWS
    with gpu:
        return _MANY_VIEWS if min(gpu.free_memory(), free_bytes()) > _ROOM_FOR_MANY else _FEW_VIEWS


def _split(cameras: list[Camera]) -> ChosenViews:
    # An odd step, because found views alternate between wide and close.
    held_out = evenly_spaced(range(3, len(cameras), 7), _HELD_OUT)
    fitted = [camera for index, camera in enumerate(cameras) if index not in held_out]
    return ChosenViews(fitted, [cameras[index] for index in held_out])
