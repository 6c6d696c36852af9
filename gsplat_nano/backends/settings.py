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
    near: float
    close: float  # splats between `near` and this depth are kept from smearing the picture

    @classmethod
    def for_scenes(
        cls, scenes: Sequence[Scene], background: ArrayLike = (0, 0, 0), near: float | None = None
    ) -> Settings:
        """Checks the caller's choices, and lets the largest scene decide the rest."""
        background = finite_array("background", background, (3,), np.float64)
        if background.min() < 0 or background.max() > 1:
            raise SplatError(f"background must be RGB in 0..1, not {background.tolist()}.")
        if near is None:
            close = trainer_near(max(scenes, key=lambda scene: scene.radius))
            near = spec.DEFAULT_NEAR_SHARE * close
        else:
            close = near = positive_number("near", near)
        return cls(tuple(background.tolist()), near, close)

    def near_for(self, scale: float) -> float:
        """The default near plane moves in for an object that is scaled down."""
        return self.near * min(scale, 1) if self.near < self.close else self.near


def squeezed(depth: Any, settings: Settings) -> Any:
    """What float32 depths are sorted by. Close ones share one doubling, to keep sort keys short."""
    return np.maximum(depth, np.float32(0.5) * (depth + np.float32(settings.close)))


def trainer_near(scene: Scene) -> float:
    """The near plane that trainers draw with, moved closer for a small scene."""
    return min(spec.TRAINER_NEAR, scene.radius / spec.RADIUS_PER_TRAINER_NEAR or np.inf)
