"""Resamples a photograph into what a plain pinhole at the same place would have seen."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import List, Tuple

import numpy as np
from PIL import Image

from ..camera import Camera
from ..errors import SplatError
from ..lenses import Lens
from ..support.arrays import Array
from .photographs import through_pillow

# As Pillow takes it: boxes of the result, each with its four corners in the photograph.
Mesh = List[Tuple[List[int], List[float]]]

_MESH_CELLS = 32  # along each side; the lens is taken as linear within one
_CORNERS = [[0, 1], [0, 3], [2, 3], [2, 1]]  # of a box (left, top, right, bottom), as Pillow's
_MOST_ERROR = 0.1  # pixels of the view, in a mesh for a wide lens
_ZOOMS = np.geomspace(1, 2, 348)  # in steps of 0.2%
_KEPT_MESHES = 16  # a rig's cameras take turns, and a mesh takes 0.5 MB


def undistorted_view(camera: Camera) -> Camera:
    """Zoomed in until there is no blank border, which would be learned as part of the scene."""
    nodes = np.stack(np.meshgrid(*_grid_lines(camera)), axis=-1)
    for zoom in _ZOOMS:
        view = replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom, distortion=None)
        sources = _sources(camera, view, nodes)
        if (sources >= -0.25).all() and (sources <= np.add(_size(camera), 0.25)).all():
            return view
    raise SplatError(
        f"The lens of {camera.image_path or camera} distorts too much to undo. Calibrate it again, "
        "or use `colmap image_undistorter`."
    )


def mesh_of(camera: Camera, view: Camera) -> Mesh:
    """For a wide lens, cells are split until they are nearly linear.

    At a panorama's seam and poles, that leaves single pixels.
    """
    xs, ys = _grid_lines(view)
    boxes = np.stack([*np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])], axis=-1)
    boxes, mesh = boxes.reshape(-1, 4), []
    while len(boxes):
        corners = _sources(camera, view, boxes[:, _CORNERS])
        is_done = np.ones(len(boxes), bool)
        if camera.projection.is_radial:
            is_done = _is_linear(camera, view, boxes[:, _CORNERS], corners)
            is_pixel = ~is_done & (boxes[:, 2:] - boxes[:, :2] == 1).all(axis=1)
            centres = _sources(camera, view, boxes[is_pixel, None, :2] + 0.5)
            corners[is_pixel] = np.clip(centres, 0.5, np.subtract(_size(camera), 0.5))
            is_done |= is_pixel
        mesh += list(zip(boxes[is_done].tolist(), corners[is_done].reshape(-1, 8).tolist()))
        boxes = _quartered(boxes[~is_done])
    return mesh


def resampled(plane: Array, view: Camera, mesh: Mesh) -> Array:
    """An RGB picture, an alpha or a mask."""
    method = Image.Resampling.BILINEAR if plane.dtype == bool else Image.Resampling.BICUBIC
    return through_pillow(
        plane, lambda picture: picture.transform(_size(view), Image.Transform.MESH, mesh, method)
    )


class Undistorter:
    """Works out the view and the mesh once for each lens, and keeps those of the last few."""

    def __init__(self) -> None:
        self._by_lens: dict[Lens, tuple[Camera, Mesh]] = {}
        self._lock = threading.Lock()

    def __call__(self, camera: Camera) -> tuple[Camera, Mesh]:
        with self._lock:
            if camera.projection not in self._by_lens:
                if len(self._by_lens) == _KEPT_MESHES:
                    self._by_lens.clear()
                view = undistorted_view(camera)
                self._by_lens[camera.projection] = view, mesh_of(camera, view)
            view, mesh = self._by_lens[camera.projection]
        return replace(camera, fx=view.fx, fy=view.fy, distortion=None), mesh


def _size(camera: Camera) -> tuple[int, int]:
    return camera.width, camera.height


def _grid_lines(view: Camera) -> list[Array]:
    return [np.unique(np.linspace(0, side, _MESH_CELLS + 1).astype(int)) for side in _size(view)]


def _turn(camera: Camera, view: Camera) -> Array:
    """From the view's axes to the camera's."""
    if np.array_equal(camera.world_to_camera, view.world_to_camera):
        return np.eye(3)
    return camera.world_to_camera[:3, :3] @ view.camera_to_world[:3, :3]


def _sources(camera: Camera, view: Camera, pixels: Array) -> Array:
    """Where (..., 2) points of the view lie in the photograph. NaN beyond what the lens sees."""
    lens, rays = camera.projection, view.projection.rays(pixels.reshape(-1, 2).T)
    rays = _turn(camera, view) @ rays
    return np.where(lens.sees(rays), lens.project(rays), np.nan).T.reshape(pixels.shape)


def _is_linear(camera: Camera, view: Camera, corners: Array, sources: Array) -> Array:
    """Whether interpolation puts the middle of each cell's edges where it belongs."""
    wanted, found = ((each + np.roll(each, 1, axis=1)) / 2 for each in (corners, sources))
    rays = _turn(camera, view).T @ camera.projection.rays(found.reshape(-1, 2).T)
    with np.errstate(all="ignore"):
        errors = np.abs(view.projection.project(rays).T.reshape(wanted.shape) - wanted)
    is_ahead = (rays[2] > 0).reshape(-1, 4).all(axis=1)
    return is_ahead & (errors < _MOST_ERROR).all(axis=(1, 2))


def _quartered(boxes: Array) -> Array:
    left, top, right, bottom = boxes.T
    x, y = (left + right) // 2, (top + bottom) // 2
    parts = np.hstack(
        [[left, top, x, y], [x, top, right, y], [left, y, x, bottom], [x, y, right, bottom]]
    ).T
    return parts[(parts[:, 2:] > parts[:, :2]).all(axis=1)]
