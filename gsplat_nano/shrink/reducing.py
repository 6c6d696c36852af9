"""What the CPU alone makes of a scene, once it knows what the cameras see."""

from __future__ import annotations

from ..arrays import Array
from ..scene import Scene
from .merging import merge
from .pruning import highest, importance

_UNSEEN = 0.05  # the share of a dynamic scene's score that ignores the views


def reduced(scene: Scene, count: int, weights: Array) -> Scene:
    """`weights` are `estimated_weights`. Splats that move cannot merge, so they are pruned."""
    if not scene.dynamic:
        return merge(scene, count, weights)
    prior = importance(scene)
    prior *= _UNSEEN * (weights.sum() or 1) / (prior.sum() or 1)
    return highest(scene, min(count, len(scene)), weights + prior)
