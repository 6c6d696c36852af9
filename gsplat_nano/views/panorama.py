"""A level panorama from where a camera stands."""

from __future__ import annotations

import numpy as np

from ..camera import Camera
from ..support.arrays import Array, lengths, unit


def level_panorama(camera: Camera, up: Array, width: int) -> Camera:
    """Its horizon is the middle row, and the camera's heading is the middle column."""
    pose = camera.camera_to_world
    right = np.cross(pose[:3, 2], up)
    if lengths(right) < 1e-6:  # it looks straight up or down
        right = pose[:3, 0] - (pose[:3, 0] @ up) * up
    right = unit(right)
    pose[:3, :3] = np.column_stack([right, -up, np.cross(up, right)])
    return Camera.panorama(width, pose)
