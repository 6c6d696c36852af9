"""Directions, view axes and framing. Without a camera, z is up."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..support.arrays import Array, unit

UP = np.array([0.0, 0, 1])


class Views(NamedTuple):
    eyes: Array
    forwards: Array
    scores: Array  # zero or more; only their ratios matter


def frame_with_up(up: Array) -> Array:
    """A rotation that takes the unit vector `up` to z."""
    across = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    return np.array([across, np.cross(up, across), up])


def directions(turn: Array, rise: Array) -> Array:
    """From degrees about z, and above the horizon."""
    turn, rise = np.radians(turn), np.radians(rise)
    return np.column_stack([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])


def cap_directions(centre: Array, angle: float, count: int) -> Array:
    """Directions spread evenly within `angle` of `centre`."""
    nth = np.arange(count) + 0.5
    z, turn = 1 - (1 - np.cos(angle)) * nth / count, nth * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - z * z)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), z]) @ frame_with_up(centre)


def camera_axes(forward: Array) -> Array:
    """Rows of right, down and forward, for a level camera."""
    right = unit(np.cross(forward, UP))
    return np.stack([right, np.cross(forward, right), forward], axis=-2)


def pixel_rays(forwards: Array, tangents: Array, across: int) -> Array:
    """(views, across², 3) directions. `tangents` are of half the field of view, in x and y."""
    spots = (2 * np.arange(across) + 1) / across - 1
    x, y = (grid.ravel() for grid in np.meshgrid(*np.outer(tangents, spots)))
    return unit(np.column_stack([x, y, np.ones_like(x)])) @ camera_axes(forwards)


def off_centre(camera: Camera, points: Array) -> Array:
    """Zero in the middle of the picture, 1 at its edge, and infinite behind the camera."""
    return camera.projection.off_centre(camera.in_camera_axes(points))


def share_in_view(camera: Camera, points: Array, margin: float = 1) -> float:
    return float(np.mean(off_centre(camera, points) < margin))
