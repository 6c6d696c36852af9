"""Geometry for the view search: directions, camera axes and rays. Here z is up."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..camera import Camera, focal_length, with_stored_pose
from ..support.arrays import Array, unit

UP = np.array([0.0, 0, 1])
# Of a pinhole that takes the place of another kind of lens: degrees across, and pixels.
_PINHOLE_FOVS, _PINHOLE_SIZE = (30, 90), (1280, 960)


class Candidates(NamedTuple):
    """Proposed views, one in each row."""

    eyes: Array
    forwards: Array
    scores: Array  # zero or more; only their ratios matter


def frame_with_up(up: Array) -> Array:
    """A rotation that takes the unit vector `up` to z."""
    across = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    return np.array([across, np.cross(up, across), up])


def directions(azimuth: Array, elevation: Array) -> Array:
    """Unit vectors from azimuths (about z) and elevations (above the horizon), in degrees."""
    azimuth, elevation = np.radians(azimuth), np.radians(elevation)
    return np.column_stack(
        [
            np.cos(elevation) * np.cos(azimuth),
            np.cos(elevation) * np.sin(azimuth),
            np.sin(elevation),
        ]
    )


def cap_directions(centre: Array, angle: float, count: int) -> Array:
    """Evenly spaced directions within `angle` radians of `centre`, on a Fibonacci spiral."""
    index = np.arange(count) + 0.5
    z, azimuth = 1 - (1 - np.cos(angle)) * index / count, index * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - z * z)
    return np.column_stack([ring * np.cos(azimuth), ring * np.sin(azimuth), z]) @ frame_with_up(
        centre
    )


def camera_axes(forward: Array) -> Array:
    """Rows of right, down and forward, for a level camera."""
    right = unit(np.cross(forward, UP))
    return np.stack([right, np.cross(forward, right), forward], axis=-2)


def pixel_rays(forwards: Array, tan_half_fov: Array, across: int) -> Array:
    """Ray directions of shape (views, across², 3), through a grid of pixels in each view.

    `tan_half_fov` is the tangent of half the field of view, in x and in y.
    """
    offsets = (2 * np.arange(across) + 1) / across - 1
    x, y = (grid.ravel() for grid in np.meshgrid(*np.outer(tan_half_fov, offsets)))
    return unit(np.column_stack([x, y, np.ones_like(x)])) @ camera_axes(forwards)


def ordinary_view(camera: Camera, distance: float = 1) -> Camera:
    """A plain pinhole at the same pose, which shows about what is in the middle of the picture.

    An orthographic camera's picture is matched at `distance`.
    """
    if camera.lens == "pinhole":
        return camera.undistorted()
    across = camera.width / camera.fx
    angle = 2 * np.arctan(across / (2 * distance)) if camera.projection.is_parallel else across
    width, height = _PINHOLE_SIZE
    focal = focal_length("the field of view", np.clip(np.degrees(angle), *_PINHOLE_FOVS), width)
    return with_stored_pose(Camera(width, height, focal, focal), camera.world_to_camera)


def with_fov(camera: Camera, degrees: float) -> Camera:
    """The pinhole camera zoomed, to see that much across its longer side."""
    side, focal = max((camera.width, camera.fx), (camera.height, camera.fy))
    new_focal = focal_length("fov", degrees, side)
    return replace(camera, fx=camera.fx / focal * new_focal, fy=camera.fy / focal * new_focal)


def off_centre(camera: Camera, points: Array) -> Array:
    """Zero in the middle of the picture, 1 at its edge, and infinite where the lens cannot see."""
    return camera.projection.off_centre(camera.in_camera_axes(points))


def share_in_view(camera: Camera, points: Array, margin: float = 1) -> float:
    """The fraction of the points that project into the picture, enlarged by `margin`."""
    return float(np.mean(off_centre(camera, points) < margin))
