"""Refuses a write whose format lacks the precision or the range for the scene."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple

import numpy as np

from ...scene import Scene
from ...support.arrays import Array, lengths

_SAMPLE_SIZE = 16_384
# A picture falls to about 30 dB when this share of its splats is damaged in one of the ways below.
_MAX_DAMAGED_SHARE = 0.1
_MAX_SHIFT = 0.5  # of a splat's largest sigma
_MAX_GROWTH, _MAX_SHRINKAGE = 2, 1.5  # of its area; a smaller splat leaves a hole
_MAX_COLOR_CHANGE = 0.5
_PIXEL = 1e-3  # a typical pixel's size, relative to the splats' median distance from their centre


class Unwritable(Exception):
    """Why a format cannot hold a scene, and the remedy."""


class Limits(NamedTuple):
    """What a format can hold of one scene."""

    rounded: Callable[[Array], Array] = lambda means: means.astype("f4")  # as they are read back
    scales: tuple[float, float] = (0, math.inf)
    colors: tuple[float, float] = (-math.inf, math.inf)


def check(scene: Scene, limits: Limits) -> None:
    sample = scene[:: len(scene) // _SAMPLE_SIZE + 1]
    means, scales = sample.means.astype(np.float64), sample.scales.astype(np.float64)
    distances = lengths(means - np.median(means, axis=0))
    pixel = _PIXEL * np.median(distances)
    sizes = np.hypot(scales.max(axis=1), pixel)
    # Weighted by solid angle too: a sky has few splats, but fills half of the picture.
    coverage = sample.opacities * np.square(sizes / np.maximum(distances + sizes, 1e-30))

    def is_ruined_by(is_damaged: Array) -> bool:
        return any(
            weights[is_damaged].sum() > _MAX_DAMAGED_SHARE * weights.sum()
            for weights in (sample.opacities, coverage)
        )

    stored = limits.rounded(means)
    if is_ruined_by(lengths(stored - means) > _MAX_SHIFT * sizes):
        raise Unwritable(
            f"the format would move its splats by up to {np.abs(stored - means).max():.2g}, and "
            f"most are smaller than {np.median(sizes):.2g}. {advice_for_large_positions(scene)}"
        )
    before, after = _areas(scales, pixel), _areas(scales.clip(*limits.scales), pixel)
    if is_ruined_by((after > _MAX_GROWTH * before) | (before > _MAX_SHRINKAGE * after)):
        raise Unwritable(
            "the format holds scales from {:.1g} to {:.3g}, ".format(*limits.scales)
            + f"and this scene's run from {scales.min():.2g} to {scales.max():.3g}. "
            "Change its unit with `convert --scale` (`Scene.transformed`), or save it as plain PLY."
        )
    drawn = np.maximum(sample.colors, 0) if scene.has_sh else sample.colors
    if is_ruined_by(np.abs(drawn.clip(*limits.colors) - drawn).max(axis=1) > _MAX_COLOR_CHANGE):
        raise Unwritable(
            "the format holds colours from {:.3g} to {:.3g}, ".format(*limits.colors)
            + f"and this scene's run from {drawn.min():.3g} to {drawn.max():.3g}. "
            "White is 1. To keep brighter colours, save it as plain PLY."
        )


def advice_for_large_positions(scene: Scene) -> str:
    center = np.median(scene.means, axis=0)
    if np.abs(center).max() > np.median(lengths(scene.means - center)):
        shift = " ".join(f"{0.0 - value:.0f}" for value in np.rint(center))
        remedy = f"Move it to the origin with `convert --translate {shift}` (`Scene.transformed`)"
    else:
        remedy = "Leave out its farthest splats with `convert --crop`, or change its unit (--scale)"
    return remedy + ("." if scene.dynamic else ", or save it as plain PLY.")


def _areas(scales: Array, pixel: float) -> Array:
    """Proportional to each splat's projected area, averaged over view directions."""
    x, y, z = np.hypot(scales, pixel).T
    return x * y + y * z + z * x
