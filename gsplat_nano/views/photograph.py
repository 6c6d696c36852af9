"""Scenes predicted from one photograph, which look right only from near its camera."""

from __future__ import annotations

import cmath
import itertools
import math
from typing import Iterator

import numpy as np

from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, lengths
from .geometry import share_in_view
from .paths import focus_distance, shifted

_SAMPLES = 20_000
_FEWEST_CELLS, _CELLS = 8, 20  # along each side of the picture
_FEWEST_IN_A_CELL = 10
_UNEVENNESS = 0.4  # of the counts in cells, beyond chance; two layers in half of them give 0.33
_LAYER = 0.1  # a single layer's thickness in a cell, over the scene's size
_HALF_FOVS = np.tan(np.radians([2, 70]))
_RELIEF_HEIGHTS = 0.01, 0.25  # over its shorter side; what is flatter is a floor
_RELIEF_RISE = 0.2  # above its rim, over half its height; a landscape goes up and down
_RELIEF_HALF_FOV = math.tan(math.radians(20))
_LONGER_SIDE = 854

# A predictor leaves its camera at the origin. Some tools then turn OpenCV's axes into OpenGL's.
_USUAL_POSES = np.eye(4), np.diag([1.0, -1, -1, 1])


def photograph_camera(scene: Scene, up: Array | None) -> Camera | None:
    """The camera that the whole scene was predicted from: the stored one, or one that fits."""
    if not len(scene):
        return None
    points = _some_centres(scene)
    if scene.camera is not None:
        is_all_in_view = share_in_view(scene.camera, points, margin=1.2) > 0.9
        return scene.camera if is_all_in_view else None
    if up is not None and abs(up[2]) > math.sqrt(0.5):
        return None  # what lies straight above or below the origin is a site
    ahead, behind = (_at_the_origin(points, pose) for pose in _USUAL_POSES)
    return ahead or behind or _before_a_relief(points)


def nearby_views(scene: Scene, camera: Camera, up: Array, close_ups: bool) -> Iterator[Camera]:
    """The camera itself, and then views a small step from it, without end."""
    yield camera
    distance = pivot_distance(scene, camera, up)
    for nth in itertools.count(1):
        # Irrational steps never repeat, and fill a disc evenly.
        share, turn, advance = (nth * np.array([0.7549, 0.5698, 0.6180]) + 0.5) % 1
        step = cmath.rect(math.sqrt(share), math.tau * turn)
        is_close = close_ups and nth % 2 == 1
        yield shifted(camera, distance, up, step.real, step.imag, advance + 1.5 * is_close)


def pivot_distance(scene: Scene, camera: Camera, up: Array) -> float:
    """What the camera faces, but near enough that steps about it keep the foreground in view."""
    foreground = np.percentile(lengths(_some_centres(scene) - camera.position), 5)
    return min(focus_distance(scene, camera, up), 2 * float(foreground))


def _some_centres(scene: Scene) -> Array:
    # At random, because a stride would pick columns of the photograph.
    rows = np.random.default_rng(0).choice(len(scene), min(len(scene), _SAMPLES), replace=False)
    return scene.origin + scene.local_means[rows]


def _at_the_origin(points: Array, pose: Array) -> Camera | None:
    points = points @ pose[:3, :3]
    if np.mean(points[:, 2] > 0) < 0.999:
        return None
    points = points[points[:, 2] > 0]
    spots = points[:, :2] / points[:, 2:]
    low, high = np.percentile(spots, [0.1, 99.9], axis=0)
    tangents = np.maximum(high, -low)
    if low[0] * high[0] >= 0 or (tangents.clip(*_HALF_FOVS) != tangents).any():
        return None
    return _camera(tangents, pose) if _are_pixels(spots / tangents, points) else None


def _before_a_relief(points: Array) -> Camera | None:
    """Other tools centre the pixels in x and y, and raise them along z towards the viewer."""
    low, high = np.percentile(points, [0.1, 99.9], axis=0)
    middle, half = (low + high) / 2, (high - low) / 2
    lowest, highest = np.multiply(_RELIEF_HEIGHTS, half[:2].min())
    if not (lowest < half[2] < highest and (np.abs(middle) < 0.02 * half)[:2].all()):
        return None
    offsets = (points - middle) / half
    is_rim = np.abs(offsets[:, :2]).max(axis=1) > 0.99
    rise = np.median(offsets[:, 2]) - np.median(offsets[is_rim, 2])
    if abs(rise) < _RELIEF_RISE or not _are_pixels(offsets[:, :2], points):
        return None
    side = np.sign(rise)
    distance = half[:2].max() / _RELIEF_HALF_FOV
    pose = np.diag([-side, 1.0, -side, 1])
    pose[:3, 3] = middle - (distance + half[2]) * pose[:3, 2]
    return _camera(half[:2] / distance, pose)


def _camera(tangents: Array, pose: Array) -> Camera:
    focal = _LONGER_SIDE / (2 * tangents.max())
    width, height = np.maximum(1, np.round(2 * focal * tangents)).astype(int).tolist()
    return Camera(width, height, focal, focal).with_pose(pose)


def _are_pixels(spots: Array, points: Array) -> bool:
    """Whether the points lie evenly over a picture, where `spots` run from -1 to 1."""
    side = min(_CELLS, math.isqrt(len(spots) // _FEWEST_IN_A_CELL))
    if side < _FEWEST_CELLS:
        return False
    columns, rows = ((spots + 1) * side / 2).clip(0, side - 1).astype(int).T
    cells = rows * side + columns
    counts = np.bincount(cells, minlength=side**2).reshape(side, side)
    # Sky or a background may have been cut away, so judge the cells inside what is left.
    filled = np.pad(counts > 0, 1)
    inner = counts[filled[2:, 1:-1] & filled[:-2, 1:-1] & filled[1:-1, 2:] & filled[1:-1, :-2]]
    if len(inner) < side or inner.var() - inner.mean() >= (_UNEVENNESS * inner.mean()) ** 2:
        return False
    # An object that happens to lie ahead is not a rectangle, and has a back as well as a front.
    return bool(counts.all()) or _thickness(points, cells) < _LAYER


def _thickness(points: Array, cells: Array) -> float:
    """How much the depths of two points in one cell often differ, over the scene's size."""
    order = np.argsort(cells, kind="stable")
    steps = np.abs(np.diff(points[order, 2]))[np.diff(cells[order]) == 0]
    size = 2 * np.median(lengths(points - np.median(points, axis=0)))
    return float(np.percentile(steps, 65) / size)
