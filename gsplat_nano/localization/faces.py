"""Turns a photograph through any lens into plain views of one scale, which features can match."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..camera import Camera
from ..geometry.transforms import transform_matrix
from ..lenses import Lens
from ..support.arrays import Array
from .features import Features, dense_features, sift_features
from .opencv import cv2

FOCAL = 280  # pixels a radian
_SMALLEST_SIDE = 256  # of the longer side: a telephoto's face is enlarged to it
_ORTHOGRAPHIC_SIDE = 384
_WIDEST = math.radians(90)
_CUBE = (0, 0, 0), (0, 90, 0), (0, -90, 0), (0, 180, 0), (90, 0, 0), (-90, 0, 0)


class Face:
    """A part of the photograph, as a pinhole or orthographic `camera` in the lens's axes saw it."""

    def __init__(self, photograph: Array, lens: Camera, camera: Camera) -> None:
        self.camera, self._photograph, self._lens = camera, photograph, lens
        points = camera.unproject(np.ones((camera.height, camera.width))).reshape(-1, 3)
        sources = lens.project(points).reshape(camera.height, camera.width, 2)
        x, y = sources.transpose(2, 0, 1)
        self._is_shown = (x >= 0) & (y >= 0) & (x <= lens.width) & (y <= lens.height)
        places = np.nan_to_num(sources - 0.5).astype(np.float32)
        self._picture = cv2.remap(
            photograph, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )

    @cached_property
    def sift(self) -> Features:
        return sift_features(self._picture).where(self._is_shown)

    @cached_property
    def dense(self) -> Features:
        return dense_features(self._picture).where(self._is_shown)

    def varied(self, roll: float, zoom: float) -> Face:
        """The same face, turned by `roll` degrees about its axis, and enlarged."""
        face, turn = self.camera, transform_matrix(rotate=(0, 0, roll))
        width, height = np.rint(zoom * np.abs(turn[:2, :2]) @ (face.width, face.height))
        camera = Camera(width, height, zoom * face.fx, zoom * face.fy, lens=face.lens)
        return Face(self._photograph, self._lens, camera.with_pose(face.camera_to_world @ turn))


def faces_of(photograph: Array, camera: Camera) -> list[Face]:
    lens = camera.projection
    extent = (lens.size / lens.focal).ravel()
    if lens.is_parallel:
        focal, kind = _ORTHOGRAPHIC_SIDE / extent.max(), "orthographic"
    else:
        angles = extent if lens.is_radial else 2 * np.arctan(extent / 2)
        extent = 2 * np.tan(np.minimum(angles, _WIDEST) / 2)
        focal, kind = max(FOCAL, _SMALLEST_SIDE / extent.max()), "pinhole"
    width, height = np.ceil(np.maximum(focal * extent, _SMALLEST_SIDE / 4))
    face, unposed = Camera(width, height, focal, focal, lens=kind), camera.with_pose(np.eye(4))

    if (shrink := focal / min(lens.fx, lens.fy)) < 1:  # `remap` alone would alias
        unposed = unposed.resized(math.ceil(shrink * lens.width))
        size = unposed.width, unposed.height
        photograph = cv2.resize(photograph, size, interpolation=cv2.INTER_AREA)
    if photograph.shape[2:] != (3,):
        photograph = cv2.cvtColor(photograph, cv2.COLOR_GRAY2RGB)
    return [Face(photograph, unposed, face.with_pose(pose)) for pose in face_poses(lens)]


def face_poses(lens: Lens) -> list[Array]:
    """One that faces the middle of the picture, or for a wide lens the sides of a cube."""
    x, y, _ = np.nan_to_num(lens.rays(lens.size / 2)[:, 0])
    if lens.is_parallel:
        return [transform_matrix(translate=(x, y, 0))]
    if lens.is_radial:
        sides = [transform_matrix(rotate=angles) for angles in _CUBE]
        if seen := [pose for pose in sides if lens.off_centre(pose[:3, 2:3])[0] <= 1 + 1e-6]:
            return seen
    return [transform_matrix(rotate=np.degrees(np.arctan([-y, x, 0])))]


def widened(face: Camera, margin: float) -> Camera:
    """With more on every side, by this share of its longer side."""
    more = 2 * round(margin * max(face.width, face.height))
    return Camera(face.width + more, face.height + more, face.fx, face.fy, lens=face.lens)
