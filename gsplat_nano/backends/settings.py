"""The choices that hold for all of a renderer's frames, on either back end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from .. import spec
from ..errors import SplatError
from ..scene import Scene
from ..support.arrays import ArrayLike, finite_array, positive_number


@dataclass(frozen=True)
class Settings:
    background: tuple[float, ...]
    near: float | None  # None lets it follow the size of the posed objects
    squeezed_below: float  # see `sort_depth`

    @classmethod
    def for_scenes(
        cls, scenes: Sequence[Scene], background: ArrayLike = (0, 0, 0), near: float | None = None
    ) -> Settings:
        """Checks the caller's choices."""
        background = finite_array("background", background, (3,), np.float64)
        if background.min() < 0 or background.max() > 1:
            raise SplatError(f"background must be RGB in 0..1, not {background.tolist()}.")
        near = None if near is None else positive_number("near", near)
        squeezed_below = near or trainer_near(max(scene.radius for scene in scenes))
        return cls(tuple(background.tolist()), near, squeezed_below)

    def sort_depth(self, depth: Any) -> Any:
        """Maps float32 depths below a limit into its upper half, which keeps sort keys short."""
        return np.maximum(depth, np.float32(0.5) * (depth + np.float32(self.squeezed_below)))


def trainer_near(radius: float) -> float:
    """The near plane that trainers draw with, moved closer for a small scene."""
    return min(spec.TRAINER_NEAR, radius / spec.RADIUS_PER_TRAINER_NEAR or np.inf)
