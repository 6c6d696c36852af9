"""Recognises a scene that a network predicted from one photograph, and finds that camera.

Such a scene has one splat for each pixel, so its centres cover the picture uniformly when they are
projected through the right camera. It looks right only from near that camera.
"""

from __future__ import annotations

import cmath
import itertools
import math
from typing import Iterator

import numpy as np

from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, lengths
from ..support.paging import take_rows
from .geometry import share_in_view
from .paths import focus_distance, shifted

# Gives 50 points to each cell of the finest grid.
_SAMPLES = 20_000
# Uniformity is tested on a grid with this many cells a side. A coarser one would prove nothing.
_FEWEST_CELLS, _CELLS = 8, 20
# With fewer points in a cell, the counts are mostly noise.
_FEWEST_IN_A_CELL = 10
# The largest coefficient of variation of the cells' counts, after Poisson noise is subtracted. It
# allows a second layer of splats in half of the cells, which gives 0.33.
_MAX_COUNT_VARIATION = 0.4
# The splats form a single layer if their depths in a cell differ by less than this share of the
# scene's size.
_MAX_LAYER_THICKNESS = 0.1
# A real photograph's field of view is between 4 and 140 degrees.
_TAN_HALF_FOV_RANGE = np.tan(np.radians([2, 70]))
# A relief is a picture whose pixels are displaced along z. This is the range of its height over its
# shorter side. A flatter scene is a floor.
_RELIEF_HEIGHTS = 0.01, 0.25
# How far a relief's median stands out from its rim, over half its height. A landscape goes both up
# and down, so it stands out less.
_MIN_RELIEF_BULGE = 0.2
# A relief implies no lens. A narrow one shows it with little perspective distortion.
_RELIEF_TAN_HALF_FOV = math.tan(math.radians(20))
# The photograph's size is unknown, so the camera gets the default width.
_LONGER_SIDE = 854

# A predictor leaves its camera at the origin. Some tools then turn OpenCV's axes into OpenGL's.
_USUAL_POSES = np.eye(4), np.diag([1.0, -1, -1, 1])


def photograph_camera(scene: Scene, up: Array | None) -> Camera | None:
    """The camera that the whole scene was predicted from: the stored one, or one that fits."""
    if not len(scene):
        return None
    points = _sampled_centres(scene)
    if scene.camera is not None:
        is_all_in_view = share_in_view(scene.camera, points, margin=1.2) > 0.9
        return scene.camera if is_all_in_view else None
    if up is not None and abs(up[2]) > math.sqrt(0.5):
        return None  # a scene straight above or below the origin is an outdoor site
    ahead, behind = (_camera_at_origin(points, pose) for pose in _USUAL_POSES)
    return ahead or behind or _camera_facing_relief(points)


def nearby_views(scene: Scene, camera: Camera, up: Array, close_ups: bool) -> Iterator[Camera]:
    """The camera itself, and then views a small step from it, without end."""
    yield camera
    distance = pivot_distance(scene, camera, up)
    for index in itertools.count(1):
        # A low-discrepancy sequence: irrational steps never repeat, and fill a disc evenly.
        share, angle, advance = (index * np.array([0.7549, 0.5698, 0.6180]) + 0.5) % 1
        step = cmath.rect(math.sqrt(share), math.tau * angle)
        is_close = close_ups and index % 2 == 1
        yield shifted(camera, distance, up, step.real, step.imag, advance + 1.5 * is_close)


def pivot_distance(scene: Scene, camera: Camera, up: Array) -> float:
    """The focus distance, limited so that a small orbit keeps the foreground in view."""
    foreground = np.percentile(lengths(_sampled_centres(scene) - camera.position), 5)
    return min(focus_distance(scene, camera, up), 2 * float(foreground))


def _sampled_centres(scene: Scene) -> Array:
    # At random, because a stride would pick columns of the photograph.
    rows = np.random.default_rng(0).choice(len(scene), min(len(scene), _SAMPLES), replace=False)
    return scene.origin + take_rows(scene.local_means, rows)


def _camera_at_origin(points: Array, pose: Array) -> Camera | None:
    """The camera with this pose whose picture the points fill uniformly, if there is one."""
    points = points @ pose[:3, :3]
    if np.mean(points[:, 2] > 0) < 0.999:
        return None
    points = points[points[:, 2] > 0]
    projected = points[:, :2] / points[:, 2:]
    low, high = np.percentile(projected, [0.1, 99.9], axis=0)
    tan_half_fov = np.maximum(high, -low)
    if low[0] * high[0] >= 0 or (tan_half_fov.clip(*_TAN_HALF_FOV_RANGE) != tan_half_fov).any():
        return None
    return _camera(tan_half_fov, pose) if _is_pixel_grid(projected / tan_half_fov, points) else None


def _camera_facing_relief(points: Array) -> Camera | None:
    """Other tools centre the pixels in x and y, and raise them along z towards the viewer."""
    low, high = np.percentile(points, [0.1, 99.9], axis=0)
    middle, half = (low + high) / 2, (high - low) / 2
    lowest, highest = np.multiply(_RELIEF_HEIGHTS, half[:2].min())
    if not (lowest < half[2] < highest and (np.abs(middle) < 0.02 * half)[:2].all()):
        return None
    offsets = (points - middle) / half
    is_rim = np.abs(offsets[:, :2]).max(axis=1) > 0.99
    bulge = np.median(offsets[:, 2]) - np.median(offsets[is_rim, 2])
    if abs(bulge) < _MIN_RELIEF_BULGE or not _is_pixel_grid(offsets[:, :2], points):
        return None
    side = np.sign(bulge)
    distance = half[:2].max() / _RELIEF_TAN_HALF_FOV
    pose = np.diag([-side, 1.0, -side, 1])
    pose[:3, 3] = middle - (distance + half[2]) * pose[:3, 2]
    return _camera(half[:2] / distance, pose)


def _camera(tan_half_fov: Array, pose: Array) -> Camera:
    focal = _LONGER_SIDE / (2 * tan_half_fov.max())
    width, height = np.maximum(1, np.round(2 * focal * tan_half_fov)).astype(int).tolist()
    return Camera(width, height, focal, focal).with_pose(pose)


def _is_pixel_grid(projected: Array, points: Array) -> bool:
    """Whether the points cover a picture uniformly. `projected` runs from -1 to 1 across it."""
    side = min(_CELLS, math.isqrt(len(projected) // _FEWEST_IN_A_CELL))
    if side < _FEWEST_CELLS:
        return False
    columns, rows = ((projected + 1) * side / 2).clip(0, side - 1).astype(int).T
    cells = rows * side + columns
    counts = np.bincount(cells, minlength=side**2).reshape(side, side)
    # Sky or a background may have been cut away, so judge the cells inside what is left.
    filled = np.pad(counts > 0, 1)
    inner = counts[filled[2:, 1:-1] & filled[:-2, 1:-1] & filled[1:-1, 2:] & filled[1:-1, :-2]]
    if (
        len(inner) < side
        or inner.var() - inner.mean() >= (_MAX_COUNT_VARIATION * inner.mean()) ** 2
    ):
        return False
    # An object that happens to lie ahead is not a rectangle, and has a back as well as a front.
    return bool(counts.all()) or _thickness(points, cells) < _MAX_LAYER_THICKNESS


def _thickness(points: Array, cells: Array) -> float:
    """The typical difference in depth between two points of one cell, over the scene's size."""
    order = np.argsort(cells, kind="stable")
    steps = np.abs(np.diff(points[order, 2]))[np.diff(cells[order]) == 0]
    size = 2 * np.median(lengths(points - np.median(points, axis=0)))
    return float(np.percentile(steps, 65) / size)
