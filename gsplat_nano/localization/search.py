"""Searches for a photograph's pose. Each method gives fits one by one, the cheapest first.

A fit that is found but not sure is compared with the other proposals from the same views. After
that, no slower method is tried. A fit that scores too little for so plain a view is still found if
many SIFT matches give the same pose.
"""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import Iterator, Sequence

import numpy as np

from ..camera import Camera
from ..geometry.poses import inverse_pose
from ..geometry.transforms import transform_matrix
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array
from .faces import Face, faces_of, widened
from .proposals import FEWEST_MATCHES, MapView, Proposal, draw_views, propose
from .tracking import Fit, Tracker

_GUESS_MARGIN, _PROPOSAL_MARGIN = 0.35, 0.2
_GUESS_MOVE = 0.2  # of the view's depth
_SAMPLED_SPLATS = 20_000
_ROLLS_AND_ZOOMS = (-15, 1), (15, 1), (0, 0.75), (0, 1.33), (90, 1), (-90, 1), (180, 1)
_TRIED_AT_A_GUESS, _TRIED = 2, 3  # proposals of each kind


class Search:
    """For one photograph, which the tracker has loaded. Poses are camera-to-world."""

    def __init__(
        self, renderer: Renderer, tracker: Tracker, photograph: Array, camera: Camera
    ) -> None:
        self._renderer, self._tracker, self.time = renderer, tracker, camera.time
        self._camera, self._faces = camera, faces_of(photograph, camera)
        self._starts: list[Array] = []
        self._unconfirmed: list[Fit] = []
        self._is_found = False

    @property
    def is_worth_widening(self) -> bool:
        return not self._is_found and self._has_features()

    def at(self, guess: Array) -> Iterator[Fit]:
        """Tracks from the guess, and then matches the photograph to a wider view from there."""
        yield self._refined(guess)
        if self._has_features():
            yield from self.among(self._views_at([guess], _GUESS_MARGIN), _TRIED_AT_A_GUESS)

    def around(self, guess: Array, scene: Scene) -> Iterator[Fit]:
        """Steps away from the guess along each axis, since it may be in a wall or behind one."""
        means = scene.means[:: len(scene) // _SAMPLED_SPLATS + 1]
        lens, points = self._camera.projection, self._camera.with_pose(guess).in_camera_axes(means)
        depths = lens.depth(points)[lens.off_centre(points) <= 1 + 2 * _GUESS_MARGIN]
        if self.is_worth_widening and len(depths):
            step = _GUESS_MOVE * np.percentile(depths, 25)  # the further splats are mostly hidden
            moves = (transform_matrix(translate=step * axis) for axis in [*np.eye(3), *-np.eye(3)])
            yield from self.among(self._views_at([guess @ move for move in moves], _GUESS_MARGIN))

    def among(self, views: Sequence[MapView], tries: int = _TRIED) -> Iterator[Fit]:
        for proposals in self._proposals(views):
            for proposal in islice(filter(self._is_new, proposals), tries):
                yield from self._tried(proposal.pose)
            yield from self._confirmed_by(proposals)

    def _confirmed_by(self, proposals: list[Proposal]) -> Iterator[Fit]:
        for fit in self._unconfirmed:
            pose = inverse_pose(fit.world_to_camera)
            if any(each.is_convincing and each.is_near(pose) for each in proposals):
                self._is_found = True
                yield fit._replace(is_found=True)

    def _proposals(self, views: Sequence[MapView]) -> Iterator[list[Proposal]]:
        yield propose(self._faces, views, is_dense=False)
        yield propose(self._faces, views, is_dense=True)
        if self.is_worth_widening:
            yield propose(self._varied_faces, views, is_dense=True)

    def _tried(self, pose: Array) -> Iterator[Fit]:
        """A rough proposal is matched again, to a view from there."""
        yield (fit := self._refined(pose))
        if not fit.is_found:
            views = self._views_at([pose], _PROPOSAL_MARGIN, with_sift=False)
            again = propose(self._faces, views, is_dense=True)
            yield from (
                self._refined(proposal.pose) for proposal in filter(self._is_new, again[:1])
            )

    def _refined(self, pose: Array) -> Fit:
        self._starts.append(pose)
        fit = self._tracker.refine(inverse_pose(pose))
        self._is_found |= fit.is_found
        if fit.is_plausible and not fit.is_found:
            self._unconfirmed.append(fit)
        return fit

    def _has_features(self) -> bool:
        return any(len(face.sift.pixels) >= FEWEST_MATCHES for face in self._faces)

    def _is_new(self, proposal: Proposal) -> bool:
        return not any(map(proposal.is_near, self._starts))

    @cached_property
    def _varied_faces(self) -> list[Face]:
        return [face.varied(*each) for face in self._faces for each in _ROLLS_AND_ZOOMS]

    def _views_at(self, poses: list[Array], margin: float, with_sift: bool = True) -> list[MapView]:
        cameras = (
            widened(face.camera, margin).with_pose(pose @ face.camera.camera_to_world)
            for pose in poses
            for face in self._faces
        )
        return list(draw_views(self._renderer, cameras, self.time, with_sift))
