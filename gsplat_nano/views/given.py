"""What cameras that came with a scene say about it."""

from __future__ import annotations

import numpy as np

from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced, lengths, unit
from .paths import focus_distances

_ROLL_VARIANCE = 0.002  # radians², of a camera held by hand
_JUDGED = 16
_ONE_SPOT = 0.4  # how far apart the spots that cameras face may lie, over their distance


def up_of(cameras: list[Camera]) -> Array:
    """People tilt a camera freely, but keep it level side to side. It is not a unit vector."""
    rights, downs, _ = np.stack([c.world_to_camera[:3, :3] for c in cameras], axis=1)
    # Square to their sides; where that leaves a choice, towards their tops.
    tilt = rights.T @ rights / len(cameras) + _ROLL_VARIANCE * np.eye(3)
    return np.linalg.solve(tilt, -downs.mean(axis=0) - 1e-3 * downs[0])  # tops may cancel


def is_one_sided(cameras: list[Camera], up: Array) -> bool:
    forwards = np.array([camera.world_to_camera[2, :3] for camera in cameras])
    return bool(lengths(unit(np.cross(forwards, up)).mean(axis=0)) > 0.5)


def face_one_spot(scene: Scene, cameras: list[Camera], up: Array) -> bool:
    """Cameras round the walls of a room face inwards too, but each sees another wall."""
    cameras = evenly_spaced(cameras, _JUDGED)
    distances = focus_distances(scene, cameras, up)
    poses = np.array([camera.camera_to_world for camera in cameras])
    spots = poses[:, :3, 3] + distances[:, None] * poses[:, :3, 2]
    apart = lengths(spots - np.median(spots, axis=0))
    return bool(np.median(apart / distances) < _ONE_SPOT)
