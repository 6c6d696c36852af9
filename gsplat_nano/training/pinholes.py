"""Turns photographs through any lens into the plain pinhole views that the backward pass takes."""

from __future__ import annotations

from dataclasses import astuple
from functools import lru_cache
from typing import Iterator

import numpy as np
from PIL import Image

from ..backends.cuda.constants import MAX_PANEL
from ..camera import Camera
from ..errors import SplatError
from ..io.datasets import Dataset
from ..io.photographs import shrunk
from ..io.resampling import mesh_of, resampled, undistorted_view
from ..support.arrays import Array
from .cube_faces import cube_faces, placed


def pinhole_views(dataset: Dataset) -> tuple[list[Camera], Iterator[Array]]:
    """The pictures are made one by one, so that the host never holds them all."""
    by_lens: dict[object, tuple[Camera, list[Camera]]] = {}
    plans = []  # for each photograph, its camera and its views, with the camera at the origin
    for camera, mask in zip(dataset.cameras, dataset.masks):
        key = camera.lens, astuple(camera.projection)
        if key not in by_lens:
            unposed = camera.with_pose(np.eye(4))
            by_lens[key] = unposed, _views_of(unposed, mask)
        plans.append(by_lens[key])

    def pictures() -> Iterator[Array]:
        cached_mesh = lru_cache(maxsize=16)(mesh_of)
        for image, (camera, views) in zip(dataset.images, plans):
            if not camera.projection.is_curved:
                yield image
                continue
            picture = Image.fromarray(image)
            for view in views:
                sharp = resampled(picture, view, cached_mesh(camera, view))
                yield _resized(sharp, shrunk(view, MAX_PANEL))

    cameras = [
        placed(shrunk(view, MAX_PANEL), camera) if camera.projection.is_curved else camera
        for camera, (_, views) in zip(dataset.cameras, plans)
        for view in views
    ]
    return cameras, pictures()


def _views_of(camera: Camera, mask: Array | None) -> list[Camera]:
    lens = camera.projection
    if lens.is_parallel:
        raise SplatError("Training takes no orthographic cameras.")
    if lens.is_radial:
        return cube_faces(lens, mask)
    return [undistorted_view(camera) if lens.is_curved else camera]


def _resized(image: Array, camera: Camera) -> Array:
    size = camera.width, camera.height
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS))
