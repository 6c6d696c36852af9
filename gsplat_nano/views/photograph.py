"""Scenes predicted from one photograph, which look right only from near its camera."""

from __future__ import annotations

import cmath
import itertools
import math
from typing import Iterator

import numpy as np

from ..arrays import Array, lengths
from ..camera import Camera
from ..scene import Scene
from .geometry import in_camera, share_in_view
from .paths import focus_distance, shifted

_SAMPLES = 20_000
_CELLS = 20  # along each side of the picture
_FEWEST_IN_A_CELL = 5
_UNEVENNESS = 0.4  # of the counts in cells, beyond chance; two layers in half of them give 0.33
_LAYER = 0.05  # a single layer's thickness in a cell, over the scene's size
_HALF_FOVS = np.tan(np.radians([2, 70]))
_WIDTH = 854

# A predictor leaves its camera at the origin. Some tools then turn OpenCV's axes into OpenGL's.
_USUAL_POSES = np.eye(4), np.diag([1.0, -1, -1, 1])


def photograph_camera(scene: Scene, up: Array | None) -> Camera | None:
    """The camera that the whole scene was predicted from: the stored one, or one at the origin."""
    if not len(scene):
        return None
    points = _some_centres(scene)
    if scene.camera is not None:
        is_all_in_view = share_in_view(scene.camera, points, margin=1.2) > 0.9
        return scene.camera if is_all_in_view else None
    for pose in _USUAL_POSES:
        # What lies straight above or below the origin is a site, with heights as z.
        if up is None or abs(up[2]) < math.sqrt(0.5):
            tangents = _field_of_view(in_camera(Camera(1, 1, 1, 1).with_pose(pose), points))
            if tangents is not None:
                focal = _WIDTH / (2 * tangents.max())
                width, height = np.round(2 * focal * tangents).astype(int).tolist()
                return Camera(width, height, focal, focal).with_pose(pose)
    return None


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
    rows = np.random.RandomState(0).randint(len(scene), size=_SAMPLES)
    return scene.origin + scene.local_means[np.unique(rows)]


def _field_of_view(points: Array) -> Array | None:
    """Half of it, as tangents in x and y, if the points are one to a pixel of a centred picture."""
    if np.mean(points[:, 2] > 0) < 0.999:
        return None
    points = points[points[:, 2] > 0]
    spots = points[:, :2] / points[:, 2:]
    low, high = np.percentile(spots, [0.1, 99.9], axis=0)
    tangents = np.maximum(high, -low)
    if (low * high >= 0).any() or (tangents.clip(*_HALF_FOVS) != tangents).any():
        return None

    columns, rows = ((spots / tangents + 1) * _CELLS / 2).clip(0, _CELLS - 1).astype(int).T
    cells = rows * _CELLS + columns
    counts = np.bincount(cells, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    # Sky or a background may have been cut away, so judge the cells inside what is left.
    is_filled = np.pad(counts > 0, 1)
    is_inner = (
        is_filled[2:, 1:-1] & is_filled[:-2, 1:-1] & is_filled[1:-1, 2:] & is_filled[1:-1, :-2]
    )
    inner = counts[is_inner]
    if len(inner) < _CELLS or inner.mean() < _FEWEST_IN_A_CELL:
        return None
    if inner.var() - inner.mean() > (_UNEVENNESS * inner.mean()) ** 2:
        return None
    # An object that happens to lie ahead is not a rectangle, and has a back as well as a front.
    return tangents if counts.all() or _thickness(points, cells) < _LAYER else None


def _thickness(points: Array, cells: Array) -> float:
    """How much the depths of two points in one cell often differ, over the scene's size."""
    order = np.argsort(cells, kind="stable")
    steps = np.abs(np.diff(points[order, 2]))[np.diff(cells[order]) == 0]
    size = 2 * np.median(lengths(points - np.median(points, axis=0)))
    return float(np.percentile(steps, 65) / size)
