"""Finds how many splats this machine can draw at a given frame rate, by bisection on the count."""

from __future__ import annotations

import math

from ..camera import Camera
from ..errors import CudaUnavailableError, SplatError
from ..quality.timing import view_times
from ..renderer import Renderer
from ..scene import Scene
from .reducing import reduced
from .visibility import coverages, estimated_weights

CANDIDATE_VIEWS = 32
_FEWEST = 1000
_CLOSE_ENOUGH = 1.15  # the ratio of the smallest count that fails to the largest that passes
_SECONDS = 0.5  # for each count tried


def fullest(scene: Scene, cameras: list[Camera], count: int) -> list[Camera]:
    """The views that the scene covers most. An emptier view would overstate the frame rate."""
    ranked = sorted(zip(coverages(scene, cameras), cameras), key=lambda pair: -pair[0])
    return [camera for _, camera in ranked[:count]]


def largest_at_rate(
    scene: Scene,
    fps: float,
    timed: list[Camera],
    made_for: list[Camera],
    backend: str,
    near: float | None = None,
) -> Scene:
    """The scene, merged as `simplify` would, until the slowest `timed` view reaches `fps`."""

    def frame_rate(candidate: Scene) -> float:
        with Renderer(candidate, backend, near=near) as renderer:
            return 1000 / view_times(renderer, timed, _SECONDS).max()

    def is_fast_enough(candidate: Scene) -> bool:
        try:
            return frame_rate(candidate) >= fps
        except CudaUnavailableError:  # out of memory; a missing GPU is raised again below
            return False

    if is_fast_enough(scene):
        return scene
    weights = estimated_weights(scene, made_for)
    best = reduced(scene, _FEWEST, weights)
    if (highest := frame_rate(best)) < fps:
        raise SplatError(
            f"Even {len(best):,} splats draw at only {highest:.3g} FPS, not {fps:g}. "
            "Try a smaller --height, and see `gsplat-nano doctor`."
        )
    low, high = _FEWEST, len(scene)
    while high > _CLOSE_ENOUGH * low:
        count = int(float(f"{math.sqrt(low * high):.2g}"))
        if is_fast_enough(candidate := reduced(scene, count, weights)):
            low, best = count, candidate
        else:
            high = count
    return best
