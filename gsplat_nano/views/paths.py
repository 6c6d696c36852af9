"""Camera moves. Each gives the camera for any share of the way, from 0 to 1."""

from __future__ import annotations

import math
from typing import Callable, Sequence

import numpy as np

from ..arrays import Array, lengths, unit
from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene

Move = Callable[[float], Camera]

_SAMPLES = 20_000
_SWAY_ANGLE = math.radians(15)
_SWAY_ADVANCE = 0.15  # of the distance
_NO_STEP = 1e-6


def focus_distance(scene: Scene, camera: Camera, up: Array) -> float:
    """How far ahead the middle of the picture's content lies: the point to turn about."""
    every = slice(None, None, len(scene) // _SAMPLES + 1)
    offsets = scene.local_means[every] + (scene.origin - camera.position)
    x, y, z = camera.world_to_camera[:3, :3] @ offsets.T
    reach = np.maximum(abs(x) * camera.fx / camera.width, abs(y) * camera.fy / camera.height)
    weights = scene.opacities[every] * (reach < z / 3)
    if not weights.any():
        return scene.radius or 1.0
    # Measured almost level, so that an upright subject has one distance from its foot to its top.
    forward = camera.world_to_camera[2, :3]
    level = forward - 0.95 * (forward @ up) * up
    ahead = np.clip(offsets @ level / (forward @ level), z / 2, 2 * z)
    order = np.argsort(ahead)
    totals = weights[order].cumsum(dtype=np.float64)
    return float(ahead[order[totals.searchsorted(totals[-1] / 2)]])


def still(camera: Camera) -> Move:
    return lambda share: camera


def orbit(start: Camera, distance: float, up: Array) -> Move:
    """Once around the point that is `distance` ahead."""
    return lambda share: _turned(start, distance, 2 * math.pi * share * up)


def sway(start: Camera, distance: float, up: Array) -> Move:
    """Looks from side to side, for a room or a one-sided capture that an orbit would leave.

    It moves only along the line of sight, the one way that is known to be clear.
    """

    def camera(share: float) -> Camera:
        pose = start.camera_to_world
        pose[:3, 3] += _SWAY_ADVANCE * distance * math.sin(math.pi * share) ** 2 * pose[:3, 2]
        return _turned(start.with_pose(pose), 0, _SWAY_ANGLE * math.sin(2 * math.pi * share) * up)

    return camera


def through(cameras: Sequence[Camera], distance: float) -> tuple[Move, float]:
    """A spline through cameras of one size, at an even pace, and its length.

    Length is how far the picture moves, in radians, for content that is `distance` away.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator
    from scipy.spatial.transform import Rotation, RotationSpline

    first = cameras[0]
    if len(cameras) == 1:
        return still(first), 0
    poses = np.array([camera.camera_to_world for camera in cameras])
    lenses = np.array([(c.fx, c.fy, c.cx, c.cy) for c in cameras])
    if (np.linalg.det(poses) < 0).any():
        raise SplatError("A smooth path cannot pass through a mirrored camera. Check the axes.")
    turns, places = Rotation.from_matrix(poses[:, :3, :3]), poses[:, :3, 3]
    steps = (
        (turns[:-1].inv() * turns[1:]).magnitude()
        + lengths(np.diff(places, axis=0)) / distance
        + abs(np.diff(np.log(lenses[:, 0])))
    )
    kept = np.flatnonzero(np.append(True, steps > _NO_STEP))
    if len(kept) == 1:
        return still(first), 0
    knots = np.append(0, steps.cumsum())[kept]
    turn_at = RotationSpline(knots, turns[kept])
    place_at = CubicSpline(knots, places[kept], bc_type="natural")
    lens_at = PchipInterpolator(knots, lenses[kept])  # never overshoots to a negative focal length

    def camera(share: float) -> Camera:
        at, pose = share * knots[-1], np.eye(4)
        pose[:3] = np.column_stack([turn_at(at).as_matrix(), place_at(at)])
        return Camera(first.width, first.height, *lens_at(at)).with_pose(pose)

    return camera, float(knots[-1])


def _turned(camera: Camera, distance: float, turn: Array) -> Camera:
    """`turn` is an axis through the point that is `distance` ahead, as long as the angle."""
    from scipy.spatial.transform import Rotation

    pose = camera.camera_to_world
    pivot = pose[:3, 3] + distance * unit(pose[:3, 2])
    pose[:3, 3] -= pivot
    pose[:3] = Rotation.from_rotvec(turn).as_matrix() @ pose[:3]
    pose[:3, 3] += pivot
    return camera.with_pose(pose)
