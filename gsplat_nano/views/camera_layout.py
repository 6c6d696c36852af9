"""Infers from a scene's own cameras which way is up, and whether they surround a subject."""

from __future__ import annotations

import numpy as np

from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced, lengths, unit
from .paths import focus_distances

# The variance of a hand-held camera's roll, in radians². It regularises the estimate of up.
_ROLL_VARIANCE = 0.002
# A median needs only a few cameras, and each one costs a pass over the splats.
_MAX_CAMERAS = 16
# Cameras face one point if their focus points are this close together, relative to their distance.
_MAX_FOCUS_SCATTER = 0.4


def up_from_cameras(cameras: list[Camera]) -> Array:
    """Estimates up, not normalised. People pitch a camera freely, but seldom roll it."""
    rights, downs, _ = np.stack([c.world_to_camera[:3, :3] for c in cameras], axis=1)
    # Least squares: up is perpendicular to the cameras' x axes. Where that leaves it ambiguous, the
    # cameras' mean up vector decides. If that mean is zero, the first camera decides.
    normal_matrix = rights.T @ rights / len(cameras) + _ROLL_VARIANCE * np.eye(3)
    return np.linalg.solve(normal_matrix, -downs.mean(axis=0) - 1e-3 * downs[0])


def is_one_sided(cameras: list[Camera], up: Array) -> bool:
    """Whether the cameras face mostly one horizontal direction."""
    forwards = np.array([camera.world_to_camera[2, :3] for camera in cameras])
    return bool(lengths(unit(np.cross(forwards, up)).mean(axis=0)) > 0.5)


def face_one_point(scene: Scene, cameras: list[Camera], up: Array) -> bool:
    """Whether the cameras look at the same point.

    Facing inwards is not enough: cameras along the walls of a room do, but each sees another wall.
    """
    cameras = evenly_spaced(cameras, _MAX_CAMERAS)
    distances = focus_distances(scene, cameras, up)
    poses = np.array([camera.camera_to_world for camera in cameras])
    focus_points = poses[:, :3, 3] + distances[:, None] * poses[:, :3, 2]
    apart = lengths(focus_points - np.median(focus_points, axis=0))
    return bool(np.median(apart / distances) < _MAX_FOCUS_SCATTER)
