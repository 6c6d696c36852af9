"""Proposes poses for a photograph, by matching it to drawn views of the map and solving PnP."""

from __future__ import annotations

from typing import Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from ..camera import Camera
from ..renderer import Renderer
from ..support.arrays import Array
from ..support.threads import map_in_threads
from .faces import Face
from .features import NO_FEATURES, Features, dense_features, matches, sift_features
from .opencv import cv2

FEWEST_MATCHES = 7
_SIMILARITY_TOLERANCE = 16  # pixels; it must cover parallax too
_PNP_TOLERANCE = {False: 4, True: 6}  # pixels, by whether the features are on a grid
_PNP_TRIALS = 1000
_SHORTLIST, _SHORTLIST_STRIDE, _MOST_SOLVED = 16, 7, 12
_CONVINCING_INLIERS = 50  # as in ORB-SLAM's relocalisation (Mur-Artal et al. 2015)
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
    def __init__(self, camera: Camera, rgb: Array, depth: Array, with_sift: bool) -> None:
        self.camera = camera
        self.sift = Landmarks.of(sift_features(rgb) if with_sift else NO_FEATURES, depth)
        self.dense = Landmarks.of(dense_features(rgb), depth)


def draw_views(
    renderer: Renderer, cameras: Iterable[Camera], time: float | None, with_sift: bool = True
) -> Iterator[MapView]:
    """With a GPU, nearly all the time goes on features, so other threads find those."""
    drawings = ((camera, *renderer.render_rgbd(camera, time)[:2], with_sift) for camera in cameras)
    return map_in_threads(MapView, drawings)


class Proposal(NamedTuple):
    inliers: int
    pose: Array  # camera to world, for the photograph's lens
    depth: float  # the median of its matches
    is_convincing: bool  # on a grid, neighbours agree by themselves, so only SIFT can be

    def is_near(self, pose: Array) -> bool:
        """So near that tracking would go the same way from both."""
        difference = self.pose[:3] - pose[:3]
        difference[:, 3] /= self.depth
        return bool(np.abs(difference).max() < _NEAR)


class _Pairing(NamedTuple):
    """The matches between one face and one view."""

    votes: int
    face: Face
    pixels: Array
    view: MapView
    landmark_pixels: Array
    depths: Array
    is_dense: bool


def propose(faces: Sequence[Face], views: Sequence[MapView], is_dense: bool) -> list[Proposal]:
    """The likeliest first."""
    pairs = [(face, view) for view in views for face in faces]
    if is_dense and len(pairs) > _SHORTLIST:  # a few of the features are enough to rule out most
        rough = _likeliest(pairs, is_dense, _SHORTLIST_STRIDE)[:_SHORTLIST]
        pairs = [(pairing.face, pairing.view) for pairing in rough]
    solved = filter(None, map(_solved, _likeliest(pairs, is_dense)[:_MOST_SOLVED]))
    return sorted(solved, key=lambda proposal: -proposal.inliers)


def _likeliest(
    pairs: list[tuple[Face, MapView]], is_dense: bool, stride: int = 1
) -> list[_Pairing]:
    """PnP is slow, so a 2D similarity counts the matches that agree."""
    pairings = []
    for face, view in pairs:
        pixels, descriptors = (each[::stride] for each in (face.dense if is_dense else face.sift))
        landmarks = view.dense if is_dense else view.sift
        own, other = matches(descriptors, landmarks.descriptors * np.float32(1 / 127), is_dense)
        if len(own) < FEWEST_MATCHES:
            continue
        pixels, seen = pixels[own], landmarks.pixels[other]
        _, agrees = cv2.estimateAffinePartial2D(
            pixels, seen, ransacReprojThreshold=_SIMILARITY_TOLERANCE, maxIters=200, refineIters=0
        )
        votes, depths = int(agrees.sum()), landmarks.depths[other]
        pairings.append(_Pairing(votes, face, pixels, view, seen, depths, is_dense))
    return sorted(pairings, key=lambda pairing: -pairing.votes)


def _solved(pairing: _Pairing) -> Proposal | None:
    face, view = pairing.face.camera, pairing.view.camera
    pixels = pairing.pixels.astype(np.float64) - 0.5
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
    is_convincing = not pairing.is_dense and len(inliers) >= _CONVINCING_INLIERS
    return Proposal(len(inliers), pose, unit, is_convincing)
