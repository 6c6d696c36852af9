"""Draws the views of the map that are searched when there is no guess."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..camera import Camera
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced
from ..views import find_viewpoints
from ..views.fine_splats import poses_facing_fine_splats
from .faces import FOCAL, face_poses
from .proposals import MapView, draw_views

_FOUND_VIEWS, _FINE_VIEWS, _MOST_VIEWS = 120, 80, 400
_VIEW = Camera(448, 336, FOCAL, FOCAL)  # 77 by 62 degrees


def draw_index(
    renderer: Renderer,
    scene: Scene,
    cameras: list[Camera] | None,
    time: float | None,
    progress: Callable[[int, int], object] | None,
) -> list[MapView]:
    poses = _found_poses(scene) if cameras is None else _poses_of(cameras)
    views = []
    for view in draw_views(renderer, map(_VIEW.with_pose, poses), time):
        views.append(view)
        if progress:
            progress(len(views), len(poses))
    return views


def _found_poses(scene: Scene) -> list[Array]:
    found = find_viewpoints(scene, _FOUND_VIEWS, close_ups=True)
    return [*_poses_of(found.cameras), *poses_facing_fine_splats(scene, _FINE_VIEWS, found.up)]


def _poses_of(cameras: list[Camera]) -> list[Array]:
    poses = [
        camera.camera_to_world @ face
        for camera in evenly_spaced(cameras, _MOST_VIEWS)
        for face in face_poses(camera.projection)
    ]
    # At random, because a stride could pick the same face of every panorama.
    return [*np.random.default_rng(0).permutation(poses)[:_MOST_VIEWS]]
