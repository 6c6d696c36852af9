"""Pruning: keeps the splats with the highest scores, and does not change them."""

from __future__ import annotations

import numpy as np

from ..errors import SplatError
from ..scene import Scene, check_scene
from ..support.arrays import Array, whole_number

SCORES = ("importance", "opacity", "stride")


def prune(scene: Scene, count: int, score: str = "importance") -> Scene:
    """The `count` splats with the highest score, in their order. `simplify` looks far better.

    "importance" is opacity × the cube root of the scale product. "stride" takes them evenly from
    the list. A dynamic scene's opacity is its mean over the clip.
    """
    count = checked_count(scene, count)
    if score not in SCORES:
        raise SplatError(f"score must be one of {', '.join(SCORES)}, not {score!r}.")
    if count >= len(scene):
        return scene
    if score == "stride":
        return scene[np.arange(count) * len(scene) // count]
    return highest(scene, count, importance(scene) if score == "importance" else _opacity(scene))


def importance(scene: Scene) -> Array:
    """Opacity times the geometric mean of the scales: high for splats that cover many pixels."""
    x, y, z = scene.scales.T
    return _opacity(scene) * np.cbrt(x.astype(np.float64) * y * z)


def highest(scene: Scene, count: int, scores: Array) -> Scene:
    """The `count` splats with the highest scores. Of equal scores, the earlier splat is kept."""
    lowest = np.partition(scores, -count)[-count]
    is_kept = scores > lowest
    is_kept[np.flatnonzero(scores == lowest)[: count - np.count_nonzero(is_kept)]] = True
    return scene[is_kept]


def checked_count(scene: Scene, count: int) -> int:
    check_scene(scene)
    return whole_number("count", count)


def _opacity(scene: Scene) -> Array:
    if scene.motion is None:
        return scene.opacities
    from scipy.special import erf

    peak, duration = scene.motion.peak_time, scene.motion.duration.astype(np.float64)
    over_the_clip = erf((1 - peak) / duration) + erf(peak / duration)
    return scene.opacities * over_the_clip * duration * (np.sqrt(np.pi) / 2)
