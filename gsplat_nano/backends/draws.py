"""A frame is a list of draws: one for each object in each view, or two in a panorama.

Only preprocess reads draws. It gives each splat of each draw a slot, in the order of the list, and
the later stages see only slots. kernels/forward/start_frame.cu makes the same list on the GPU.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple, Sequence

import numpy as np

from .. import spec
from ..errors import SplatError
from ..hierarchy import Hierarchy
from ..lenses import Lens
from ..scene import Scene
from ..support.arrays import Array, finite_number
from .request import Request
from .settings import Settings, trainer_near


class SceneObject(NamedTuple):
    """One entry of a renderer's list of scenes, with the filter that it is drawn with."""

    scene: Scene
    antialiased: bool
    dilation: float
    radius: float  # of the whole scene; only the default near plane needs it
    hierarchy: Hierarchy | None = None  # only if it is drawn by cuts

    @classmethod
    def of(
        cls,
        scene: Scene,
        antialiased: bool | None = None,
        dilation: float | None = None,
        near: float | None = None,
    ) -> SceneObject:
        """What is not given follows the scene."""
        dilation = finite_number("dilation", scene.dilation if dilation is None else dilation)
        if dilation < 0:
            raise SplatError(f"dilation must be zero or more, not {dilation}.")
        return cls(
            scene,
            scene.antialiased if antialiased is None else bool(antialiased),
            dilation,
            scene.radius if near is None else 0,
        )


class Draw(NamedTuple):
    scene: Scene  # static
    model_to_camera: Array  # 3x4 float64, for the scene's `local_means`
    lens: Lens
    antialiased: bool
    dilation: float
    near: float
    close: float  # splats between `near` and this depth are kept from smearing the picture
    first_slot: int


def draws_of(objects: Sequence[SceneObject], request: Request, settings: Settings) -> list[Draw]:
    """For a request of one view."""
    camera, draws, slot = request.camera, [], 0
    near, close = _near_and_close(objects, request.poses, settings)
    instants = {scene: scene.at(request.time) for scene in {each.scene for each in objects}}
    for lens, (index, each) in product(camera.projection.copies, enumerate(objects)):
        pose = camera.world_to_camera
        if request.poses is not None:
            pose = pose @ request.poses[index]
        scene, local = instants[each.scene], from_origin(pose, each.scene.origin)
        draws.append(Draw(scene, local, lens, each.antialiased, each.dilation, near, close, slot))
        slot += len(scene)
    return draws


def _near_and_close(
    objects: Sequence[SceneObject], poses: Array | None, settings: Settings
) -> tuple[float, float]:
    if settings.near is not None:
        return settings.near, settings.near
    radii = np.array([each.radius for each in objects])
    scales = 1 if poses is None else np.linalg.norm(poses[:, 0, :3], axis=1)
    close = trainer_near(float((radii * scales).max()))
    return spec.DEFAULT_NEAR_SHARE * close, close


def from_origin(pose: Array, origin: Array) -> Array:
    """The 3x4 matrix that does the same as `pose`, for points that are relative to `origin`."""
    local = pose[:3].copy()
    local[:, 3] += local[:, :3] @ origin
    return local
