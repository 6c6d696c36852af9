"""Turns photographs through any lens into the plain pinhole views that the backward pass takes."""

from __future__ import annotations

from dataclasses import astuple
from functools import lru_cache, partial
from typing import Iterator, NamedTuple

import numpy as np

from ..backends.cuda.constants import MAX_PANEL
from ..backends.cuda.optimizer import Target
from ..camera import Camera, check_image
from ..errors import SplatError
from ..io.datasets import Dataset, dataset_views
from ..io.photographs import resized, shrunk
from ..io.resampling import mesh_of, resampled, undistorted_view
from ..support.arrays import Array
from .cube_faces import cube_faces, placed


class PinholeViews(NamedTuple):
    cameras: list[Camera]
    targets: Iterator[Target]  # made one by one, so that the host never holds them all
    photographs: list[int]  # the one that each view is from


def pinhole_views(dataset: Dataset) -> PinholeViews:
    by_lens: dict[object, tuple[Camera, list[Camera]]] = {}
    plans = []  # for each photograph, its camera and its views, with the camera at the origin
    for photograph, surround in zip(dataset_views(dataset), dataset.surrounds):
        camera = photograph.camera
        check_image(camera, photograph.image)
        key = camera.lens, astuple(camera.projection)
        if key not in by_lens:
            unposed = camera.with_pose(np.eye(4))
            by_lens[key] = unposed, _views_of(unposed, surround)
        plans.append(by_lens[key])

    def targets() -> Iterator[Target]:
        cached_mesh = lru_cache(maxsize=16)(mesh_of)
        for photograph, (camera, views) in zip(dataset_views(dataset), plans):
            for view in views:
                if not camera.projection.is_curved:
                    yield Target(*photograph[1:])
                    continue
                mesh, small = cached_mesh(camera, view), shrunk(view, MAX_PANEL)
                sharp = photograph.changed(view, partial(resampled, view=view, mesh=mesh))
                yield Target(*sharp.changed(small, partial(resized, camera=small))[1:])

    cameras = [
        placed(shrunk(view, MAX_PANEL), camera) if camera.projection.is_curved else camera
        for camera, (_, views) in zip(dataset.cameras, plans)
        for view in views
    ]
    photographs = [index for index, (_, views) in enumerate(plans) for _ in views]
    return PinholeViews(cameras, targets(), photographs)


def _views_of(camera: Camera, mask: Array | None) -> list[Camera]:
    lens = camera.projection
    if lens.is_parallel:
        raise SplatError("Training takes no orthographic cameras.")
    if lens.is_radial:
        return cube_faces(lens, mask)
    return [undistorted_view(camera) if lens.is_curved else camera]
