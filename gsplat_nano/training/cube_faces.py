"""Covers what a fisheye or a panorama shows with a few pinhole views, none of which shows more.

The views are rectangles on the faces of a cube round the camera. They are chosen by greedy set
cover, for a few layouts of the faces, and the layout that covers most with fewest wins.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..camera import Camera, with_stored_pose
from ..errors import SplatError
from ..io.surround import is_inside
from ..lenses import Lens
from ..support.arrays import Array

_CELLS = 64  # along a face's side
# One more view takes its share of the steps, so it must add this share of the solid angle.
_LEAST_GAIN = 0.01
_MOST_REACH = 1.5  # of a single face, for a lens that is not much wider than a pinhole


class _Layout(NamedTuple):
    faces: list[tuple[int, int]]  # each one's azimuth and elevation, in degrees
    reach: float  # the largest slope on a face


_CUBES = (
    _Layout([(0, 0), (90, 0), (-90, 0), (0, 90), (0, -90), (180, 0)], 1),
    _Layout([(45, 0), (-45, 0), (45, 90), (45, -90), (135, 0), (-135, 0)], 1),
)


class _Cover(NamedTuple):
    views: list[Camera]
    solid_angle: float


def cube_faces(lens: Lens, mask: Array | None = None) -> list[Camera]:
    """Views for the lens at the origin, as sharp as it is. They stay inside `mask`."""
    half_angle = min(float((lens.size / lens.focal).max()) / 2, np.arctan(_MOST_REACH))
    layouts = _Layout([(0, 0)], np.tan(half_angle)), *_CUBES
    covers = [_cover(lens, mask, layout) for layout in layouts]
    price = _LEAST_GAIN * max(cover.solid_angle for cover in covers)
    if not price:
        raise SplatError("A wide camera's picture shows almost nothing. Check its calibration.")
    return max(covers, key=lambda cover: cover.solid_angle - price * len(cover.views)).views


def placed(face: Camera, camera: Camera) -> Camera:
    """One of the `cube_faces` of the camera's lens, at the camera's pose."""
    named = replace(face, name=camera.name, time=camera.time)
    return with_stored_pose(named, face.world_to_camera @ camera.world_to_camera)


def _cover(lens: Lens, mask: Array | None, layout: _Layout) -> _Cover:
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_euler("YX", layout.faces, degrees=True).as_matrix()
    slopes = np.linspace(-layout.reach, layout.reach, _CELLS + 1)
    x, y = np.meshgrid(slopes, slopes)
    nodes = np.stack([x, y, np.ones_like(x)]).reshape(3, -1)
    is_shown = np.array([_is_shown(lens, mask, turn @ nodes).reshape(x.shape) for turn in turns])
    is_shown = is_shown[:, 1:] & is_shown[:, :-1]
    is_shown = is_shown[..., 1:] & is_shown[..., :-1]  # a cell, at all four of its corners
    middles, step = (slopes[1:] + slopes[:-1]) / 2, slopes[1] - slopes[0]
    uncovered = is_shown * step**2 * (1 + middles**2 + middles[:, None] ** 2) ** -1.5

    rectangles, whole = _largest_rectangles(is_shown), uncovered.sum()
    views: list[Camera] = []
    while (gains := _sums(uncovered, rectangles)).max(initial=0) > _LEAST_GAIN * whole:
        face, top, bottom, left, right = rectangles[:, gains.argmax()]
        uncovered[face, top:bottom, left:right] = 0
        views.append(_view(lens, turns[face], slopes[[left, top]], slopes[[right, bottom]]))
    return _Cover(views, whole - uncovered.sum())


def _is_shown(lens: Lens, mask: Array | None, rays: Array) -> Array:
    is_shown = lens.off_centre(rays) <= 1 + 1e-6  # a panorama's seam and poles lie on its edge
    return is_shown if mask is None else is_shown & is_inside(mask, lens, lens.project(rays))


def _largest_rectangles(is_shown: Array) -> Array:
    """Rows of face, top, bottom, left and right. They include all that cannot be made larger.

    From each shown cell, one goes up as far as it can, and then as far to each side.
    """
    columns, found = np.arange(_CELLS), []
    top = left = np.zeros_like(is_shown[:, 0], int)
    right = left + _CELLS
    for row, shown in enumerate(is_shown.swapaxes(0, 1)):
        run_start = np.maximum.accumulate(np.where(shown, 0, columns + 1), axis=1)
        run_end = np.minimum.accumulate(np.where(shown, _CELLS, columns)[:, ::-1], axis=1)[:, ::-1]
        top = np.where(shown, top, row + 1)
        left = np.where(shown, np.maximum(left, run_start), 0)
        right = np.where(shown, np.minimum(right, run_end), _CELLS)
        faces, _ = np.nonzero(shown)
        found.append([faces, top[shown], np.full_like(faces, row + 1), left[shown], right[shown]])
    return np.hstack(found)


def _sums(values: Array, rectangles: Array) -> Array:
    """By a summed-area table."""
    face, top, bottom, left, right = rectangles
    table = np.pad(values, [(0, 0), (1, 0), (1, 0)]).cumsum(axis=1).cumsum(axis=2)
    up_to_right = table[face, bottom, right] - table[face, top, right]
    return up_to_right - table[face, bottom, left] + table[face, top, left]


def _view(lens: Lens, turn: Array, least: Array, most: Array) -> Camera:
    size = np.ceil(max(lens.fx, lens.fy) * (most - least) - 1e-9)
    focal, pose = size / (most - least), np.eye(4)
    pose[:3, :3] = turn.T
    (width, height), (fx, fy), (cx, cy) = size, focal, -least * focal
    return Camera(width, height, fx, fy, cx, cy, pose)
