"""How the splats of a dynamic scene move, rotate and fade.

The model is that of Li et al., "Spacetime Gaussian Feature Splatting" (CVPR 2024).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .errors import SplatError
from .geometry.similarity import Similarity
from .support.arrays import Array, ArrayLike, finite_array, finite_number, read_only

ROW_SHAPES = {"peak_time": (), "duration": (), "path": (3, 3), "spin": (4,), "quat_length": ()}
_FOREVER = 1e6  # a duration over which float32 shows no fading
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


def _same_for_all(values: ArrayLike) -> Array:
    return read_only(np.array(values, np.float32))


def _rows(name: str, values: ArrayLike, count: int | None, row: tuple[int, ...]) -> Array:
    """One row, or `count` of them."""
    try:
        is_one_row = np.ndim(values) == len(row)
    except ValueError:  # rows of unequal length, which are refused below
        is_one_row = False
    return finite_array(name, values, row if is_one_row else (count, *row))


class Motion(NamedTuple):
    """Float32 arrays with a row for each splat. With d = time - peak_time:

    centre = mean + d (path[0] + d (path[1] + d path[2]))
    opacity = peak opacity × exp(-(d / duration)²)
    rotation = normalise(quat + d spin), or the identity if that is zero

    When you build one, a single row stands for all splats, and what is left out has no effect.
    """

    peak_time: Array = _same_for_all(0)  # (N,)
    duration: Array = _same_for_all(_FOREVER)  # (N,)
    path: Array = _same_for_all(np.zeros((3, 3)))  # (N, 3, 3): linear, quadratic, cubic; each xyz
    spin: Array = _same_for_all(np.zeros(4))  # (N, 4), for the scene's unit quaternions
    quat_length: Array = _same_for_all(1)  # (N,), of a file's quaternions, to write them back

    @classmethod
    def linear(cls, velocity: ArrayLike) -> Motion:
        """From each centre at time 0 to centre + velocity at time 1. It is (N, 3), or (3,)."""
        velocity = _rows("velocity", velocity, None, (3,))
        path = np.zeros((*velocity.shape[:-1], 3, 3), np.float32)
        path[..., 0, :] = velocity
        return cls(path=path)

    def checked(self, count: int) -> Motion:
        """A private copy, with a row for each of `count` splats."""
        arrays = []
        for (name, row), values in zip(ROW_SHAPES.items(), self):
            array = _rows(name, values, count, row)
            arrays.append(np.repeat(array[None], count, axis=0) if array.shape == row else array)
        motion = Motion(*arrays)
        if (motion.duration <= 0).any() or (motion.quat_length <= 0).any():
            raise SplatError("motion's duration and quat_length must be above zero.")
        return motion

    def transformed(self, move: Similarity) -> Motion:
        path = self.path.reshape(-1, 3) @ move.linear.T.astype(np.float32)
        return self._replace(path=path.reshape(-1, 3, 3), spin=move.turn_quats(self.spin))

    def advance(
        self, time: float | Array, means: Array, quats: Array, opacities: Array
    ) -> tuple[Array, Array, Array]:
        """Rounded to float32 at each step, as the kernels round it, so that both sort alike."""
        elapsed = np.float32(time) - self.peak_time
        d = elapsed[:, None]
        return (
            means + d * (self.path[:, 0] + d * (self.path[:, 1] + d * self.path[:, 2])),
            quats + d * self.spin,
            opacities * np.exp(-np.square(elapsed / self.duration)),
        )
