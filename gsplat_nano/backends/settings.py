"""The choices that hold for all of a renderer's frames, on either back end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import spec
from ..arrays import Array, ArrayLike, finite_array, finite_number, positive_number
from ..camera import Camera
from ..errors import SplatError
from ..scene import Scene


@dataclass(frozen=True)
class Settings:
    background: tuple[float, ...]
    near: float
    close: float  # splats between `near` and this depth are kept from smearing the picture
    antialiased: bool
    dilation: float

    @classmethod
    def for_scene(
        cls,
        scene: Scene,
        background: ArrayLike = (0, 0, 0),
        near: float | None = None,
        antialiased: bool | None = None,
        dilation: float | None = None,
    ) -> Settings:
        """Checks the caller's choices, and lets the scene decide the rest."""
        background = finite_array("background", background, (3,), np.float64)
        if background.min() < 0 or background.max() > 1:
            raise SplatError(f"background must be RGB in 0..1, not {background.tolist()}.")
        if near is None:
            close = trainer_near(scene)
            near = spec.DEFAULT_NEAR_SHARE * close
        else:
            close = near = positive_number("near", near)
        dilation = finite_number("dilation", scene.dilation if dilation is None else dilation)
        if dilation < 0:
            raise SplatError(f"dilation must be zero or more, not {dilation}.")
        return cls(
            tuple(background.tolist()),
            near,
            close,
            scene.antialiased if antialiased is None else bool(antialiased),
            dilation,
        )


def trainer_near(scene: Scene) -> float:
    """The near plane that trainers draw with, moved closer for a small scene."""
    return min(spec.TRAINER_NEAR, scene.radius / spec.RADIUS_PER_TRAINER_NEAR or np.inf)


def local_pose(camera: Camera, origin: Array) -> Array:
    """The 3x4 float64 matrix from a scene's `local_means` to camera axes."""
    pose = camera.world_to_camera[:3].copy()
    pose[:, 3] += pose[:, :3] @ origin
    return pose
