"""Proposes poses for a photograph, by matching it to drawn views of the map and solving PnP."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ..camera import Camera
from ..renderer import Renderer
from ..support.arrays import Array
from .faces import Face
from .features import Features, dense_features, matches, sift_features
from .opencv import cv2

FEWEST_MATCHES = 7
_SIMILARITY_TOLERANCE = 16  # pixels; it must cover parallax too
_PNP_TOLERANCE = {False: 4, True: 6}  # pixels, by whether the features are on a grid
_PNP_TRIALS = 1000
_MOST_SOLVED = 12
_NEAR = 0.03  # radians, and shares of the depth
# PnP takes a pinhole, so a distant one stands for an orthographic camera. In widths of the view.
_TELEPHOTO_DISTANCE = 20


class Landmarks(NamedTuple):
    """A drawn view's features. There may be many views, so descriptors are held in 8 bits."""

    pixels: Array
    descriptors: Array
    depths: Array

    @classmethod
    def of(cls, features: Features, depth: Array) -> Landmarks:
        pixels, descriptors = features.where(depth > 0)
        columns, rows = pixels.T.astype(np.intp)
        return cls(pixels, np.rint(127 * descriptors).astype(np.int8), depth[rows, columns])


class MapView:
    def __init__(
        self, renderer: Renderer, camera: Camera, spacing: int, time: float | None = None
    ) -> None:
        rgb, depth, _ = renderer.render_rgbd(camera, time)
        self.camera = camera
        self.sift = Landmarks.of(sift_features(rgb), depth)
        self.dense = Landmarks.of(dense_features(rgb, spacing), depth)


class Proposal(NamedTuple):
    inliers: int
    pose: Array  # camera to world, for the photograph's lens
    depth: float  # the median of its matches

    def is_near(self, pose: Array) -> bool:
        """So near that tracking would go the same way from both."""
        difference = self.pose[:3] - pose[:3]
        difference[:, 3] /= self.depth
        return bool(np.abs(difference).max() < _NEAR)


class _Pairing(NamedTuple):
    """The matches between one face and one view."""

    votes: int
    face: Camera
    pixels: Array
    view: Camera
    landmark_pixels: Array
    depths: Array
    is_dense: bool


def propose(faces: Sequence[Face], views: Sequence[MapView], is_dense: bool) -> list[Proposal]:
    """The likeliest first."""
    pairings = [each for view in views for each in _pairings(faces, view, is_dense)]
    pairings.sort(key=lambda pairing: -pairing.votes)
    solved = filter(None, map(_solved, pairings[:_MOST_SOLVED]))
    return sorted(solved, key=lambda proposal: -proposal.inliers)


def _pairings(faces: Sequence[Face], view: MapView, is_dense: bool) -> Iterator[_Pairing]:
    """PnP is slow, so a 2D similarity counts the matches that agree."""
    landmarks = view.dense if is_dense else view.sift
    descriptors = landmarks.descriptors * np.float32(1 / 127)
    for face in faces:
        features = face.dense if is_dense else face.sift
        own, other = matches(features.descriptors, descriptors, is_dense)
        if len(own) < FEWEST_MATCHES:
            continue
        pixels, seen = features.pixels[own], landmarks.pixels[other]
        _, agrees = cv2.estimateAffinePartial2D(
            pixels, seen, ransacReprojThreshold=_SIMILARITY_TOLERANCE, maxIters=200, refineIters=0
        )
        votes, depths = int(agrees.sum()), landmarks.depths[other]
        yield _Pairing(votes, face.camera, pixels, view.camera, seen, depths, is_dense)


def _solved(pairing: _Pairing) -> Proposal | None:
    face, view, pixels = pairing.face, pairing.view, pairing.pixels.astype(np.float64) - 0.5
    # In the view's axes, and in units of its depth, so that the scene's size does not matter.
    unit = float(np.median(pairing.depths))
    points = view.projection.unproject(pairing.landmark_pixels.T, pairing.depths).T / unit
    points, K = np.ascontiguousarray(points), face.K
    if face.projection.is_parallel:
        K[[0, 1], [0, 1]] = _TELEPHOTO_DISTANCE * face.width
    is_solved, turn, move, inliers = cv2.solvePnPRansac(
        points,
        pixels,
        K,
        None,
        iterationsCount=_PNP_TRIALS,
        reprojectionError=_PNP_TOLERANCE[pairing.is_dense],
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not is_solved or len(inliers) < FEWEST_MATCHES or not np.isfinite([turn, move]).all():
        return None
    inliers = inliers.ravel()
    turn, move = cv2.solvePnPRefineLM(points[inliers], pixels[inliers], K, None, turn, move)
    view_to_face = np.eye(4)
    view_to_face[:3] = np.hstack([cv2.Rodrigues(turn)[0], unit * move])
    if face.projection.is_parallel:
        view_to_face[2, 3] = 0  # no picture shows where it is along its axis
    if not np.abs(view_to_face).max() < 1e6 * max(unit, 1):
        return None
    pose = view.camera_to_world @ np.linalg.inv(view_to_face) @ face.world_to_camera
    return Proposal(len(inliers), pose, unit)
