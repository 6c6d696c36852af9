"""Camera paths. A path, or `Move`, is a function from progress (0 to 1) to a camera."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene
from ..support.arrays import Array, lengths
from ..support.paging import every_nth
from .backdrop import find_backdrop
from .geometry import frame_with_up, off_centre, ordinary_view

Move = Callable[[float], Camera]

# The focus distance is a median, so a subsample of the splats is enough.
_SAMPLES = 20_000
# A sway is small, so that it stays near the view that is known to be good. It pans by this angle,
# and advances by this share of the focus distance.
_SWAY_ANGLE = math.radians(15)
_SWAY_ADVANCE = 0.15
# How far a camera may leave a single photograph's viewpoint before holes show: in radians about the
# subject, or as a share of the distance to it.
_SMALL_STEP = 0.06
# Across a wider gap in azimuth, a spline would cut through the subject.
_WIDEST_GAP = math.radians(60)
# Framing is checked every 5 degrees of an orbit.
_CHECKED_FRAMES = 72
# The border kept around the subject, and the largest factor by which a path zooms out.
_MARGIN, _MOST_ZOOM = 1.08, 4
# Cameras closer than this are duplicates. A spline needs strictly increasing knots.
_NO_STEP = 1e-6


def focus_distance(scene: Scene, camera: Camera, up: Array) -> float:
    """The median distance to the splats in the middle of the picture: where an orbit's pivot is."""
    return float(focus_distances(scene, [camera], up)[0])


def focus_distances(scene: Scene, cameras: Sequence[Camera], up: Array) -> Array:
    step = len(scene) // _SAMPLES + 1
    means, opacities = every_nth(scene.local_means, step), every_nth(scene.opacities, step)
    points, weights = scene.origin + means, opacities * ~find_backdrop(scene).contains(means)
    return np.array([_focus_distance(points, weights, camera, up) for camera in cameras])


def _focus_distance(points: Array, weights: Array, camera: Camera, up: Array) -> float:
    offsets = points - camera.position
    ahead_only = ordinary_view(camera) if camera.projection.is_radial else camera
    is_central = (off_centre(ahead_only, points) < 2 / 3) & (weights > 0)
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
    return lambda progress: camera


def orbit(start: Camera, distance: float, up: Array) -> Move:
    """Once around the point that is `distance` ahead."""
    return circle(start, start.position + distance * start.world_to_camera[2, :3], up)


def circle(start: Camera, pivot: Array, up: Array) -> Move:
    """Once around the vertical line through `pivot`."""
    return lambda progress: _rotated(start, pivot, math.tau * progress * up)


def stepped_back(move: Move, points: Array) -> Move:
    """Moves every camera, a centred pinhole, back by one distance that keeps `points` in view."""
    step = 0.0
    for camera in checked_cameras(move):
        x, y, z = camera.in_camera_axes(points)
        depths = np.maximum(abs(x) * camera.fx / camera.cx, abs(y) * camera.fy / camera.cy)
        step = max(step, (_MARGIN * depths - z).max(initial=0))

    def moved(progress: float) -> Camera:
        camera = move(progress)
        pose = camera.camera_to_world
        pose[:3, 3] -= step * pose[:3, 2]
        return camera.with_pose(pose)

    return moved


def checked_cameras(move: Move) -> list[Camera]:
    return [move(progress) for progress in np.linspace(0, 1, _CHECKED_FRAMES + 1)]


def keeping_in_frame(move: Move, points: Array, most_zoom: float = math.inf) -> Move:
    """Zooms out after the start and back in before the end, enough to keep `points` in view.

    Stepping back instead could lead through a wall or a sky dome. A curved lens is not zoomed:
    its calibration holds only for its own picture.
    """
    if move(0).projection.is_curved:
        return move
    checked = np.linspace(0, 1, _CHECKED_FRAMES + 1)[1:-1]
    needed_zooms = np.array(
        [_MARGIN * off_centre(move(progress), points).max(initial=0) for progress in checked]
    )
    max_zoom = min(needed_zooms.max(), _MOST_ZOOM, most_zoom)
    if max_zoom <= 1:
        return move

    def zoom(progress: Array | float, ease: float) -> Array:
        ramp = np.minimum(np.minimum(progress, 1 - progress) / ease, 1)
        return 1 + (max_zoom - 1) * np.sin(ramp * np.pi / 2) ** 2

    # Find the slowest zoom that keeps the points in view. It may use up part of the margin.
    ease = 0.5
    while ease > checked[0] and (zoom(checked, ease) * math.sqrt(_MARGIN) < needed_zooms).any():
        ease *= 0.8

    def camera(progress: float) -> Camera:
        each, factor = move(progress), float(zoom(progress, ease))
        return replace(each, fx=each.fx / factor, fy=each.fy / factor)

    return camera


def sway(start: Camera, distance: float, up: Array) -> Move:
    """Looks from side to side, for a room or a one-sided capture that an orbit would leave.

    It moves only along the line of sight, the one way that is known to be clear.
    """

    def camera(progress: float) -> Camera:
        pose = start.camera_to_world
        pose[:3, 3] += _SWAY_ADVANCE * distance * math.sin(math.pi * progress) ** 2 * pose[:3, 2]
        rotation_vector = _SWAY_ANGLE * math.sin(math.tau * progress) * up
        return _rotated(start.with_pose(pose), pose[:3, 3], rotation_vector)

    return camera


def parallax(start: Camera, distance: float, up: Array) -> Move:
    """A small loop that shows the depth of a scene predicted from one photograph."""

    def camera(progress: float) -> Camera:
        right, down = math.sin(math.tau * progress), math.sin(2 * math.tau * progress) / 4
        return shifted(start, distance, up, right, down, math.sin(math.pi * progress) ** 2)

    return camera


def shifted(
    start: Camera, distance: float, up: Array, right: float, down: float, ahead: float
) -> Camera:
    """`start`, moved in units of `_SMALL_STEP`. It still faces the point `distance` ahead."""
    axes = start.world_to_camera[:3, :3]
    pose, pivot = start.camera_to_world, start.position + distance * axes[2]
    pose[:3, 3] += _SMALL_STEP * distance * ahead * axes[2]
    raised = _rotated(start.with_pose(pose), pivot, _SMALL_STEP * down * axes[0])
    return _rotated(raised, pivot, -_SMALL_STEP * right * up)


def round_about(cameras: Sequence[Camera], pivot: Array, up: Array) -> list[Camera]:
    """The cameras in their order around `pivot`, from the first, with more in any wide gap."""
    x, y, _ = frame_with_up(up) @ np.array([camera.position - pivot for camera in cameras]).T
    azimuths = (np.arctan2(y, x) - np.arctan2(y[0], x[0])) % math.tau
    order = np.argsort(azimuths, kind="stable")
    stops = []
    for index, gap in zip(order, np.append(np.diff(azimuths[order]), 0)):
        angles = np.linspace(0, gap, int(gap / _WIDEST_GAP) + 1, endpoint=False)
        stops += [_rotated(cameras[index], pivot, angle * up) for angle in angles]
    return stops


def through(cameras: Sequence[Camera], distance: float) -> tuple[Move, float]:
    """A spline through cameras of one size, at an even speed, and its length.

    Positions follow a natural cubic spline, and rotations a cubic rotation spline.
    The length is how far the picture moves, in radians, for content that is `distance` away.
    Plain pinholes zoom from one to the next, as do orthographic cameras. Otherwise the path keeps
    the first camera's lens.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator
    from scipy.spatial.transform import Rotation, RotationSpline

    first = cameras[0]
    if len(cameras) == 1:
        return still(first), 0
    poses = np.array([camera.camera_to_world for camera in cameras])
    zooms = all(c.lens == first.lens and not c.projection.is_curved for c in cameras)
    lenses = cameras if zooms else [first] * len(cameras)
    intrinsics = np.array([(c.fx, c.fy, c.cx, c.cy) for c in lenses])
    if (np.linalg.det(poses) < 0).any():
        raise SplatError("A smooth path cannot pass through a mirrored camera. Check the axes.")
    rotations, positions = Rotation.from_matrix(poses[:, :3, :3]), poses[:, :3, 3]
    steps = (
        (rotations[:-1].inv() * rotations[1:]).magnitude()
        + lengths(np.diff(positions, axis=0)) / distance
        + abs(np.diff(np.log(intrinsics[:, 0])))
    )
    kept = np.flatnonzero(np.append(True, steps > _NO_STEP))
    if len(kept) == 1:
        return still(first), 0
    knots = np.append(0, steps.cumsum())[kept]
    rotation_at = RotationSpline(knots, rotations[kept])
    position_at = CubicSpline(knots, positions[kept], bc_type="natural")
    # PCHIP does not overshoot, so the focal length stays positive.
    intrinsics_at = PchipInterpolator(knots, intrinsics[kept])

    def camera(progress: float) -> Camera:
        at, pose = progress * knots[-1], np.eye(4)
        pose[:3] = np.column_stack([rotation_at(at).as_matrix(), position_at(at)])
        size, lens = (first.width, first.height), first.lens
        unposed = Camera(*size, *intrinsics_at(at), distortion=first.distortion, lens=lens)
        return unposed.with_pose(pose)

    return camera, float(knots[-1])


def _rotated(camera: Camera, pivot: Array, rotation_vector: Array) -> Camera:
    """The camera rotated about `pivot`. `rotation_vector` is the axis times the angle."""
    from scipy.spatial.transform import Rotation

    pose = camera.camera_to_world
    pose[:3, 3] -= pivot
    pose[:3] = Rotation.from_rotvec(rotation_vector).as_matrix() @ pose[:3]
    pose[:3, 3] += pivot
    return camera.with_pose(pose)
