"""Refines a close pose by drawing the map and aligning the photograph, and judges the result."""

from __future__ import annotations

import math
from typing import Any, Iterable, NamedTuple

import numpy as np

from ..backends.alignment import Aligner, Alignment, pyramid_of
from ..backends.cuda.align import CudaAligner
from ..backends.reference.align import ReferenceAligner
from ..backends.settings import trainer_near
from ..camera import Camera, with_stored_pose
from ..geometry.rotations import rotation_matrices
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array

_HOPELESS_SCORE, _FOUND_SCORE, _SURE_SCORE = 0.15, 0.3, 0.45
_MOST_DRAWINGS = 4
_FINE_LEVELS = 3  # they give the score, and refine a pose that is already close
# A pose has settled if the last alignment changed it by less: radians, plus shares of the depth.
_SETTLED = 0.015
_CHANCE_CELLS = 10  # a few cells can agree by chance, so this many count as disagreeing


class Fit(NamedTuple):
    world_to_camera: Array
    score: float
    is_found: bool


def best_of(fits: Iterable[Fit]) -> Fit:
    """It stops at one that leaves no doubt. Short of that, a similar place may fit better."""
    best = Fit(np.eye(4), 0, False)
    for fit in fits:
        best = max(best, fit, key=lambda each: (each.is_found, each.score))
        if best.is_found and best.score >= _SURE_SCORE:
            break
    return best


class Tracker:
    def __init__(self, renderer: Renderer, scene: Scene, stream: Any) -> None:
        self._nearest = trainer_near(scene.radius)
        self._renderer, self._is_on_gpu = renderer, renderer.backend == "cuda"
        self._aligner: Aligner = CudaAligner(stream) if self._is_on_gpu else ReferenceAligner()

    def load(self, photograph: Array, camera: Camera) -> None:
        self._pyramid, self._time = pyramid_of(camera.projection, camera.lens), camera.time
        self._aligner.load(photograph, self._pyramid)

    def refine(self, world_to_camera: Array) -> Fit:
        levels = len(self._pyramid.levels)
        for _ in range(_MOST_DRAWINGS):
            camera = with_stored_pose(self._pyramid.camera, world_to_camera)
            rgb, depth, _ = self._renderer.render_rgbd(camera, self._time, on_gpu=self._is_on_gpu)
            alignment = self._aligner.align(rgb, depth, levels)
            score, change = _score(alignment), _change(alignment)
            if not (score and math.isfinite(score + change)):
                return Fit(world_to_camera, 0, False)
            world_to_camera = _motion(alignment) @ world_to_camera
            if change < _SETTLED or score < _HOPELESS_SCORE:
                break
            if score >= _FOUND_SCORE:
                levels = min(levels, _FINE_LEVELS)
        # Inside a wall, the room shows through faintly, but with the wall's depth.
        is_inside = alignment.inverse_depth * self._nearest > 1
        is_found = change < _SETTLED and score >= _FOUND_SCORE and not is_inside
        return Fit(world_to_camera, score, bool(is_found))

    def close(self) -> None:
        self._aligner.close()


def _score(alignment: Alignment) -> float:
    agreement, texture = alignment.agreement[:_FINE_LEVELS], alignment.texture[:_FINE_LEVELS]
    return float((agreement / (texture + _CHANCE_CELLS)).mean())


def _change(alignment: Alignment) -> float:
    turn = 2 * math.hypot(*alignment.rotation[1:])
    return turn + math.hypot(*alignment.translation) * alignment.inverse_depth


def _motion(alignment: Alignment) -> Array:
    motion = np.eye(4)
    rotation = alignment.rotation / math.hypot(*alignment.rotation)
    motion[:3, :3], motion[:3, 3] = rotation_matrices(rotation[None])[0], alignment.translation
    return motion
