"""How the splats of a dynamic scene (Spacetime Gaussians) move, turn and fade."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .errors import SplatError
from .geometry.similarity import Similarity
from .support.arrays import Array, finite_array, finite_number

ROW_SHAPES = {"peak_time": (), "duration": (), "path": (3, 3), "spin": (4,), "quat_length": ()}
_TIME_ROUNDING = 1e-6  # a sum of steps can end just past 1


def checked_time(time: object, dynamic: bool) -> float:
    """A static scene is the same at any time. A clip's motion means nothing outside 0 to 1."""
    number = finite_number("time", time)
    if dynamic and not -_TIME_ROUNDING <= number <= 1 + _TIME_ROUNDING:
        raise SplatError(
            f"time {number:g} is outside the clip, which runs from 0 to 1. "
            "Divide a frame number, or seconds, by the length of the clip."
        )
    return number


class Motion(NamedTuple):
    """Float32 arrays with a row for each splat. With d = time - peak_time:

    centre = mean + d (path[0] + d (path[1] + d path[2]))
    opacity = peak opacity × exp(-(d / duration)²)
    rotation = normalise(quat + d spin), or the identity if that is zero
    """

    peak_time: Array  # (N,)
    duration: Array  # (N,)
    path: Array  # (N, 3, 3): linear, quadratic and cubic, each xyz
    spin: Array  # (N, 4), for the scene's unit quaternions
    quat_length: Array  # (N,), of the quaternions as stored; only for writing them back

    def checked(self, count: int) -> Motion:
        """A private copy."""
        shapes = [(count, *row) for row in ROW_SHAPES.values()]
        motion = Motion(*map(finite_array, self._fields, self, shapes))
        if (motion.duration <= 0).any() or (motion.quat_length <= 0).any():
            raise SplatError("motion's duration and quat_length must be above zero.")
        return motion

    def transformed(self, move: Similarity) -> Motion:
        path = self.path.reshape(-1, 3) @ move.linear.T.astype(np.float32)
        return self._replace(path=path.reshape(-1, 3, 3), spin=move.turn_quats(self.spin))

    def advance(
        self, time: float, means: Array, quats: Array, opacities: Array
    ) -> tuple[Array, Array, Array]:
        """Rounded to float32 at each step, as the kernels round it, so that both sort alike."""
        elapsed = np.float32(time) - self.peak_time
        d = elapsed[:, None]
        return (
            means + d * (self.path[:, 0] + d * (self.path[:, 1] + d * self.path[:, 2])),
            quats + d * self.spin,
            opacities * np.exp(-np.square(elapsed / self.duration)),
        )
