"""Camera moves. Each gives the camera for any share of the way, from 0 to 1."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene
from ..support.arrays import Array, lengths
from .backdrop import find_backdrop
from .geometry import frame_with_up, off_centre

Move = Callable[[float], Camera]

_SAMPLES = 20_000
_SWAY_ANGLE = math.radians(15)
_SWAY_ADVANCE = 0.15  # of the distance
_SMALL_STEP = 0.06  # radians about the subject, or a share of the way to it
_WIDEST_GAP = math.radians(60)
_CHECKED_FRAMES = 72
_MARGIN, _MOST_ZOOM = 1.08, 4
_NO_STEP = 1e-6


def focus_distance(scene: Scene, camera: Camera, up: Array) -> float:
    """How far ahead the subject lies in the middle of the picture: the point to turn about."""
    return float(focus_distances(scene, [camera], up)[0])


def focus_distances(scene: Scene, cameras: Sequence[Camera], up: Array) -> Array:
    every = slice(None, None, len(scene) // _SAMPLES + 1)
    is_subject = ~find_backdrop(scene).holds(scene.local_means[every])
    points, weights = scene.origin + scene.local_means[every], scene.opacities[every] * is_subject
    return np.array([_focus_distance(points, weights, camera, up) for camera in cameras])


def _focus_distance(points: Array, weights: Array, camera: Camera, up: Array) -> float:
    offsets = points - camera.position
    is_central = (off_centre(camera, points) < 2 / 3) & (weights > 0)
    if is_central.any():
        offsets, weights = offsets[is_central], weights[is_central]
        # Measured almost level, so that an upright subject has one distance from foot to top.
        forward = camera.world_to_camera[2, :3]
        level, depths = forward - 0.95 * (forward @ up) * up, offsets @ forward
        ahead = np.clip(offsets @ level / (forward @ level), depths / 2, 2 * depths)
    else:
        ahead = lengths(offsets)
    if not weights.any():
        return 1.0
    order = np.argsort(ahead)
    totals = weights[order].cumsum(dtype=np.float64)
    return max(float(ahead[order[totals.searchsorted(totals[-1] / 2)]]), 0) or 1.0


def still(camera: Camera) -> Move:
    return lambda share: camera


def orbit(start: Camera, distance: float, up: Array) -> Move:
    """Once around the point that is `distance` ahead."""
    return circle(start, start.position + distance * start.world_to_camera[2, :3], up)


def circle(start: Camera, pivot: Array, up: Array) -> Move:
    """Once around the vertical line through `pivot`."""
    return lambda share: _turned(start, pivot, math.tau * share * up)


def keeping_in_frame(move: Move, points: Array) -> Move:
    """Zooms out after the start and back in before the end, so far as `points` need it.

    Stepping back instead could lead through a wall or a sky dome.
    """
    shares = np.linspace(0, 1, _CHECKED_FRAMES + 1)[1:-1]
    needs = np.array([_MARGIN * off_centre(move(share), points).max(initial=0) for share in shares])
    most = min(needs.max(), _MOST_ZOOM)
    if most <= 1:
        return move

    def zoom(share: Array | float, ease: float) -> Array:
        progress = np.minimum(np.minimum(share, 1 - share) / ease, 1)
        return 1 + (most - 1) * np.sin(progress * np.pi / 2) ** 2

    # The gentlest that is quick enough. The margin is not kept while the zoom is on its way.
    ease = 0.5
    while ease > shares[0] and (zoom(shares, ease) * math.sqrt(_MARGIN) < needs).any():
        ease *= 0.8

    def camera(share: float) -> Camera:
        each, factor = move(share), float(zoom(share, ease))
        return replace(each, fx=each.fx / factor, fy=each.fy / factor)

    return camera


def sway(start: Camera, distance: float, up: Array) -> Move:
    """Looks from side to side, for a room or a one-sided capture that an orbit would leave.

    It moves only along the line of sight, the one way that is known to be clear.
    """

    def camera(share: float) -> Camera:
        pose = start.camera_to_world
        pose[:3, 3] += _SWAY_ADVANCE * distance * math.sin(math.pi * share) ** 2 * pose[:3, 2]
        turn = _SWAY_ANGLE * math.sin(math.tau * share) * up
        return _turned(start.with_pose(pose), pose[:3, 3], turn)

    return camera


def parallax(start: Camera, distance: float, up: Array) -> Move:
    """A small loop that shows the depth of a scene predicted from one photograph."""

    def camera(share: float) -> Camera:
        right, down = math.sin(math.tau * share), math.sin(2 * math.tau * share) / 4
        return shifted(start, distance, up, right, down, math.sin(math.pi * share) ** 2)

    return camera


def shifted(
    start: Camera, distance: float, up: Array, right: float, down: float, ahead: float
) -> Camera:
    """Moved by small steps, and still facing the point that is `distance` ahead, as upright."""
    axes = start.world_to_camera[:3, :3]
    pose, pivot = start.camera_to_world, start.position + distance * axes[2]
    pose[:3, 3] += _SMALL_STEP * distance * ahead * axes[2]
    raised = _turned(start.with_pose(pose), pivot, _SMALL_STEP * down * axes[0])
    return _turned(raised, pivot, -_SMALL_STEP * right * up)


def round_about(cameras: Sequence[Camera], pivot: Array, up: Array) -> list[Camera]:
    """The cameras in their order around `pivot`, from the first, with more in any wide gap."""
    x, y, _ = frame_with_up(up) @ np.array([camera.position - pivot for camera in cameras]).T
    azimuths = (np.arctan2(y, x) - np.arctan2(y[0], x[0])) % math.tau
    order = np.argsort(azimuths, kind="stable")
    stops = []
    for index, gap in zip(order, np.append(np.diff(azimuths[order]), 0)):
        turns = np.linspace(0, gap, int(gap / _WIDEST_GAP) + 1, endpoint=False)
        stops += [_turned(cameras[index], pivot, turn * up) for turn in turns]
    return stops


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


def _turned(camera: Camera, pivot: Array, turn: Array) -> Camera:
    """`turn` is an axis through `pivot`, as long as the angle."""
    from scipy.spatial.transform import Rotation

    pose = camera.camera_to_world
    pose[:3, 3] -= pivot
    pose[:3] = Rotation.from_rotvec(turn).as_matrix() @ pose[:3]
    pose[:3, 3] += pivot
    return camera.with_pose(pose)
