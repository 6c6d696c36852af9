"""A frame is a list of draws: one for each object in each view, or two in a panorama.

Only preprocess reads draws. It gives each splat of each draw a slot, in the order of the list, and
the later stages see only slots. kernels/forward/start_frame.cu makes the same list on the GPU.
"""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple, Sequence

from ..errors import SplatError
from ..lenses import Lens
from ..scene import Scene
from ..support.arrays import Array, finite_number
from .request import Request


class SceneObject(NamedTuple):
    """One entry of a renderer's list of scenes, with the filter that it is drawn with."""

    scene: Scene
    antialiased: bool
    dilation: float

    @classmethod
    def of(
        cls, scene: Scene, antialiased: bool | None = None, dilation: float | None = None
    ) -> SceneObject:
        """What is not given follows the scene."""
        dilation = finite_number("dilation", scene.dilation if dilation is None else dilation)
        if dilation < 0:
            raise SplatError(f"dilation must be zero or more, not {dilation}.")
        return cls(scene, scene.antialiased if antialiased is None else bool(antialiased), dilation)


class Draw(NamedTuple):
    scene: Scene  # static
    model_to_camera: Array  # 3x4 float64, for the scene's `local_means`
    scale: float  # of that matrix
    lens: Lens
    antialiased: bool
    dilation: float
    first_slot: int


def draws_of(objects: Sequence[SceneObject], request: Request) -> list[Draw]:
    """For a request of one view."""
    camera, draws, slot = request.camera, [], 0
    instants = {scene: scene.at(request.time) for scene in {each.scene for each in objects}}
    for lens, (index, each) in product(camera.projection.copies, enumerate(objects)):
        pose, scale = camera.world_to_camera, 1.0
        if request.poses is not None:
            pose, scale = pose @ request.poses[index], math.hypot(*request.poses[index, 0, :3])
        scene, local = instants[each.scene], from_origin(pose, each.scene.origin)
        draws.append(Draw(scene, local, scale, lens, each.antialiased, each.dilation, slot))
        slot += len(scene)
    return draws


def from_origin(pose: Array, origin: Array) -> Array:
    """The 3x4 matrix that does the same as `pose`, for points that are relative to `origin`."""
    local = pose[:3].copy()
    local[:, 3] += local[:, :3] @ origin
    return local
