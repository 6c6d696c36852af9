"""Refines a close pose by drawing the map and aligning the photograph, and judges the result."""

from __future__ import annotations

import math
from typing import Any, Iterable, NamedTuple

import numpy as np

from ..backends.alignment import CELL, Aligner, Alignment, pyramid_of
from ..backends.cuda.align import CudaAligner
from ..backends.reference.align import ReferenceAligner
from ..backends.settings import trainer_near
from ..camera import Camera, with_stored_pose
from ..geometry.rotations import rotation_matrices
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array

_LEAST_SCORE, _MOST_SCORE = 0.3, 0.75  # that `found` needs
# A plain view correlates by chance, and with wrong poses near its own. So that score rises with
# the pose's uncertainty over the share of the picture that has texture.
_SCORE_PER_UNCERTAINTY = 100
_LEAST_TEXTURED_SHARE = 1 / 3  # or a small, sharp thing on a plain table could never be found
_SCORE_PER_ANISOTROPY = 0.04  # a door's parallel edges correlate from anywhere along them
_MOST_UNCERTAINTY = 0.004  # true errors are about ten times as large, since a map has faults too
_SURE_MARGIN = 0.15
_HOPELESS_SCORES = np.linspace(0.15, _LEAST_SCORE, 8)  # one for each drawing that it may take
_FINE_LEVELS = 3  # they give the score, and refine a pose that is already close
# A pose has settled if the last alignment changed it by less: radians, plus shares of the depth.
# A wrong pose before a flat patch creeps on by only a little more.
_SETTLED = 0.003
_CHANCE_CELLS = 10  # a few cells can agree by chance, so this many count as disagreeing


class Fit(NamedTuple):
    world_to_camera: Array
    score: float
    is_found: bool = False
    is_sure: bool = False  # short of that, a similar place may fit better
    is_plausible: bool = False  # it would be found in a richer view, so other evidence may do


def best_of(fits: Iterable[Fit]) -> Fit:
    """It stops at one that is sure."""
    best = Fit(np.eye(4), 0)
    for fit in fits:
        if fit.is_sure:
            return fit
        best = max(best, fit, key=lambda each: (each.is_found, each.score))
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
        for hopeless in _HOPELESS_SCORES:
            camera = with_stored_pose(self._pyramid.camera, world_to_camera)
            rgb, depth, _ = self._renderer.render_rgbd(camera, self._time, on_gpu=self._is_on_gpu)
            alignment = self._aligner.align(rgb, depth, levels)
            score, change = _score(alignment), _change(alignment)
            if not (score and math.isfinite(score + change)):
                return Fit(world_to_camera, 0)
            world_to_camera = _motion(alignment) @ world_to_camera
            if change < _SETTLED or score < hopeless:
                break
            if score >= _LEAST_SCORE:
                levels = min(levels, _FINE_LEVELS)
        # Inside a wall, the room shows through faintly, but with the wall's depth.
        if change >= _SETTLED or alignment.inverse_depth * self._nearest > 1:
            return Fit(world_to_camera, score)
        margin = score - _needed_score(alignment, camera)
        is_plausible = score >= _LEAST_SCORE and math.isfinite(margin)
        return Fit(world_to_camera, score, margin >= 0, margin >= _SURE_MARGIN, is_plausible)

    def close(self) -> None:
        self._aligner.close()


def _score(alignment: Alignment) -> float:
    agreement, texture = alignment.agreement[:_FINE_LEVELS], alignment.texture[:_FINE_LEVELS]
    return float((agreement / (texture + _CHANCE_CELLS)).mean())


def _needed_score(alignment: Alignment, camera: Camera) -> float:
    """Uncertainty is the sigma of the pose's least constrained direction, in radians and depths."""
    units = np.repeat([1 / (alignment.inverse_depth or 1), 1], 3)
    hessian = alignment.hessian * units * units[:, None]
    if camera.lens == "orthographic":
        hessian[2, 2] = hessian.trace()  # its place along its axis is not asked for
    uncertainty = max(float(np.linalg.eigvalsh(hessian)[0]), 1e-12) ** -0.5
    if uncertainty > _MOST_UNCERTAINTY:
        return math.inf
    textured_share = float(alignment.texture[0]) * CELL**2 / (camera.width * camera.height)
    plainness = uncertainty / max(textured_share, _LEAST_TEXTURED_SHARE)
    if_plain = 0.25 + _SCORE_PER_UNCERTAINTY * plainness
    along_edges, across_edges = np.linalg.eigvalsh(hessian[3:5, 3:5])  # of tilting and panning
    if_striped = _SCORE_PER_ANISOTROPY * float(across_edges / along_edges)
    return min(max(_LEAST_SCORE, if_plain, if_striped), _MOST_SCORE)


def _change(alignment: Alignment) -> float:
    turn = 2 * math.hypot(*alignment.rotation[1:])
    return turn + math.hypot(*alignment.translation) * alignment.inverse_depth


def _motion(alignment: Alignment) -> Array:
    motion = np.eye(4)
    rotation = alignment.rotation / math.hypot(*alignment.rotation)
    motion[:3, :3], motion[:3, 3] = rotation_matrices(rotation[None])[0], alignment.translation
    return motion
