"""Learns a correction to each photograph's exposure, white balance and pose, beside the scene.

The GPU sums each view's gradient. A view is drawn once an epoch, so the host can step all the
corrections together between epochs. They never include what all photographs share, which keeps the
scene at their mean exposure and in the dataset's frame.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..backends.cuda.optimizer import Optimizer
from ..camera import Camera
from ..scene import Scene
from ..support.arrays import Array, lengths

_MOST_UPDATES, _FEWEST_UPDATES = 140, 10  # in a whole run; with fewer, nothing is corrected
_POSES_FROM, _UNTIL = 0.1, 0.6  # of the run; at first the scene is too blurred to place a camera
_GAIN_LR = 0.02
_POSE_LR = 1e-3  # radians by which the picture moves
_LEAST_GAIN, _LEAST_PIXELS = 0.03, 0.25
_LEAST_TREND = 0.25  # of a correction; chance alone gives that much
_BETA1, _BETA2 = 0.6, 0.9
_POSE_DAMPING = 0.01  # an orbit round a flat subject hardly moves the picture
_NEIGHBOURS = (2, 4, 8)
_SAMPLED_SPLATS = 1000


class _Correction:
    """One kind, as a vector for each photograph, with its own Adam.

    `whiteners` (photographs, size, size) take it to axes where length is how much the picture
    changes. The columns of `gauge` (photographs, size, any) are what the scene could do instead.
    """

    def __init__(self, whiteners: Array, gauge: Array) -> None:
        from scipy.linalg import orth

        self._whiteners, self._inverses = whiteners, np.linalg.inv(whiteners)
        self._gauge = orth(np.concatenate(whiteners @ gauge))
        self._whitened = np.zeros(whiteners.shape[:2])
        self._mean, self._square, self._steps = np.zeros_like(self._whitened), np.zeros(1), 0

    @property
    def values(self) -> Array:
        return _times(self._inverses, self._whitened)

    def step(self, gradients: Array, learning_rate: float) -> None:
        gradients = self._without_gauge(_times(self._inverses.swapaxes(1, 2), gradients))
        self._steps += 1
        self._mean = _BETA1 * self._mean + (1 - _BETA1) * gradients
        self._square = _BETA2 * self._square + (1 - _BETA2) * lengths(gradients)[:, None] ** 2
        bias_correction = np.sqrt(1 - _BETA2**self._steps) / (1 - _BETA1**self._steps)
        change = learning_rate * bias_correction * self._mean / np.sqrt(self._square + 1e-24)
        self._whitened = self._without_gauge(self._whitened - change)

    def keep_only_scatter(self, neighbours: Array, least: float) -> None:
        """Leaves the trend to the scene, which is what each photograph's neighbours predict.

        A new view among them would need the trend too, and only the scene can give it. The rest
        is kept if its RMS is clearly more than `least`, or else it only made up for a rough scene.
        """
        scatters = []
        for count in _NEIGHBOURS:
            nearby = self.values[neighbours[:, :count]].mean(axis=1)
            predicted = self._without_gauge(_times(self._whiteners, nearby))
            share = np.vdot(predicted, self._whitened) / (np.vdot(predicted, predicted) + 1e-24)
            scatters.append(self._whitened - np.clip(share, 0, 1) * predicted)
        scatter = min(scatters, key=_rms)
        trend = _rms(self._whitened - scatter)
        if trend < _LEAST_TREND * _rms(self._whitened):
            scatter = self._whitened
        # A strong trend is not predicted exactly, so part of it looks like scatter.
        self._whitened = scatter * (_rms(scatter) > least + 2 * min(trend, least))

    def _without_gauge(self, whitened: Array) -> Array:
        return whitened - (self._gauge @ (whitened.ravel() @ self._gauge)).reshape(whitened.shape)


class Corrections:
    """`photographs` says which one each view is from. The views of one share its corrections.

    An exposure is a gain for each channel. A pose's correction is a small motion of the scene: a
    rotation vector about the middle of the cameras, and a shift.
    """

    def __init__(
        self, scene: Scene, cameras: Sequence[Camera], photographs: Sequence[int], steps: int
    ) -> None:
        _, first_views, self._photographs = np.unique(photographs, True, True)
        count, epochs = len(first_views), steps / len(cameras)
        self.is_learning = count > 1 and epochs >= _FEWEST_UPDATES
        self._period = len(cameras) * max(1, round(epochs / _MOST_UPDATES))  # steps between updates
        self._lr_factor = np.sqrt(_MOST_UPDATES * self._period / steps)
        self._least_angle = _LEAST_PIXELS / cameras[0].fx

        self._world_to_cameras = np.array([camera.world_to_camera for camera in cameras])
        self._eyes = np.array([cameras[view].position for view in first_views.tolist()])
        self._arms = self._eyes - self._eyes.mean(axis=0)
        points = scene.means[:: len(scene) // _SAMPLED_SPLATS + 1]
        distance = float(np.median(lengths(points - self._eyes[0]))) or 1
        axes = self._world_to_cameras[first_views, 2, :3]
        self._places = np.hstack([self._arms / distance, axes / 2])

        identities = np.tile(np.eye(3), (count, 1, 1))
        self._gains = _Correction(identities, identities)
        metrics = self._summed(np.array([_flow_metric(each, points, distance) for each in cameras]))
        about_eyes = np.tile(np.eye(6), (count, 1, 1))
        about_eyes[:, 3:, :3] = -_cross_matrices(self._arms)
        similarities = np.tile(np.eye(6, 7), (count, 1, 1))
        similarities[:, 3:, 6] = self._arms
        metrics /= np.bincount(self._photographs)[:, None, None]
        whiteners = np.linalg.cholesky(metrics).swapaxes(1, 2) @ about_eyes
        self._poses = _Correction(whiteners, similarities)

    def is_due(self, steps_taken: int) -> bool:
        return self.is_learning and steps_taken > 0 and steps_taken % self._period == 0

    def update(self, optimizer: Optimizer, done: float) -> None:
        """`done` is the share of the run."""
        if done < _UNTIL:
            self._step(optimizer.take_view_gradients(), done)
        else:
            self._finish()
        optimizer.correct_views(1 + self._gains.values[self._photographs], self._corrected_poses())

    def _step(self, gradients: Array, done: float) -> None:
        left = self._lr_factor * (_UNTIL - done)
        self._gains.step(self._summed(gradients["gains"]), _GAIN_LR * left / _UNTIL)
        if done > _POSES_FROM:
            turns, shifts = self._summed(gradients["turn"]), self._summed(gradients["shift"])
            about_middle = np.hstack([turns + np.cross(self._arms, shifts), shifts])
            self._poses.step(about_middle, _POSE_LR * left / (_UNTIL - _POSES_FROM))

    def _finish(self) -> None:
        from scipy.spatial import cKDTree

        count = min(max(_NEIGHBOURS) + 1, len(self._places))
        neighbours = cKDTree(self._places).query(self._places, count)[1][:, 1:]
        self._gains.keep_only_scatter(neighbours, _LEAST_GAIN)
        self._poses.keep_only_scatter(neighbours, self._least_angle)
        self.is_learning = False

    def _corrected_poses(self) -> Array:
        from scipy.spatial.transform import Rotation

        turns, shifts = np.hsplit(self._poses.values, 2)
        motions = np.tile(np.eye(4), (len(turns), 1, 1))
        motions[:, :3, :3] = rotations = Rotation.from_rotvec(turns).as_matrix()
        moved_eyes = self._eyes + shifts + np.cross(turns, self._arms)
        motions[:, :3, 3] = moved_eyes - _times(rotations, self._eyes)
        return self._world_to_cameras @ motions[self._photographs]

    def _summed(self, by_view: Array) -> Array:
        sums = np.zeros((len(self._eyes), *by_view.shape[1:]))
        np.add.at(sums, self._photographs, by_view)
        return sums


def _flow_metric(camera: Camera, points: Array, usual_distance: float) -> Array:
    """The mean squared angle that points in view move by, as a form in a turn and a shift."""
    usual = np.diag([1, 1, 1, *[usual_distance**-2] * 3])
    offsets = points[camera.projection.off_centre(camera.in_camera_axes(points)) < 1]
    offsets = offsets - camera.position
    distances = np.maximum(lengths(offsets), 0.1 * usual_distance)[:, None, None]
    across = _cross_matrices(offsets / lengths(offsets)[:, None])
    jacobians = np.concatenate([across, across @ across / distances], axis=2).reshape(-1, 6)
    return (jacobians.T @ jacobians + usual) / (len(offsets) + 1) + _POSE_DAMPING * usual


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.mean(lengths(vectors) ** 2)))


def _cross_matrices(vectors: Array) -> Array:
    return np.cross(np.eye(3), vectors[:, None])


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
