"""Turns a scene so that it stands upright in other programs."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene, check_scene
from ..spec import USUAL_UP
from ..support.arrays import Array, ArrayLike, unit
from . import FEW_CAMERAS, unit_up
from .camera_layout import up_from_cameras
from .photograph import photograph_camera
from .samples import Sampler
from .search import SAMPLES
from .up import find_up


def upright(scene: Scene, up: ArrayLike = None) -> Scene:
    """The scene turned about the origin, by the smallest angle, so that up is -y.

    That is the usual up of scene files. `up` is the direction that is up now: by default the
    scene's own, or else an estimate. SH, motion, normals and `camera` turn too.
    """
    check_scene(scene)
    matrix = upright_matrix(up_of(scene) if up is None else up)
    turned = scene if np.array_equal(matrix, np.eye(4)) else scene.transformed(matrix)
    return turned.with_up(USUAL_UP)


def upright_matrix(up: ArrayLike) -> Array:
    """The 4x4 rotation that `upright` applies for this `up`."""
    from scipy.spatial.transform import Rotation

    up, matrix = unit_up(up), np.eye(4)
    axis = np.cross(up, USUAL_UP)
    angle = np.arctan2(np.linalg.norm(axis), up @ USUAL_UP)
    # Any level axis turns +y over. The x axis takes OpenGL's axes to those of PLY files.
    axis = unit(axis) if np.abs(axis).max() > 1e-12 else np.array([1.0, 0, 0])
    # Rounded, so that quarter turns are exact.
    matrix[:3, :3] = Rotation.from_rotvec(angle * axis).as_matrix().round(15)
    return matrix


def up_of(scene: Scene, cameras: Sequence[Camera] = ()) -> Array:
    """The unit vector that found views and videos take for up.

    It is the scene's own `up`. Otherwise it is estimated from the `cameras` that captured the
    scene, if there are more than a few, or else from its splats.
    """
    check_scene(scene)
    if scene.up is not None:
        return unit_up(scene.up)
    return unit_up(_estimated_up(scene.at(0), list(cameras))) + 0.0  # no negative zeros


def _estimated_up(scene: Scene, cameras: list[Camera]) -> Array:
    if len(cameras) > FEW_CAMERAS:
        return up_from_cameras(cameras)
    if not scene.opacities.any():
        raise SplatError("The scene has no visible splats that show which way is up. Give `up`.")
    if photograph := photograph_camera(scene, None):
        return up_from_cameras([photograph])
    return find_up(Sampler(scene).samples(SAMPLES))
