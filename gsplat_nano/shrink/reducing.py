"""Reduces a scene without a GPU: merges a static one, and prunes a dynamic one."""

from __future__ import annotations

from ..merging.flat import merge
from ..scene import Scene
from ..support.arrays import Array
from .pruning import highest, importance


def reduced(scene: Scene, count: int, weights: Array) -> Scene:
    """`weights` are `estimated_weights`. Splats that move cannot merge, so they are pruned."""
    if not scene.dynamic:
        return merge(scene, count, weights)
    # Half of the score ignores the views. Otherwise everything that they do not see would be lost.
    prior = importance(scene)
    prior *= (weights.sum() or 1) / (prior.sum() or 1)
    return highest(scene, min(count, len(scene)), weights + prior)
