"""Reduces a scene on the CPU, by replacing each cluster of similar neighbours with one splat.

The splat has its cluster's weighted mean, covariance and colour. Its opacity conserves the
cluster's total opacity × area, up to an opacity of 1.
"""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from .. import spec
from ..errors import SplatError, SplatWarning
from ..extras import describe_extras
from ..scene import Scene, check_scene
from ..support.arrays import Array, ArrayLike, finite_array, whole_number
from .clustering import Rules, cluster
from .conversion import (
    MAX_OPACITY,
    Normalisation,
    Weighting,
    averaging,
    clusters_of,
    principal_axes,
)
from .moments import AREA, MASS, WEIGHT, growth_and_contrast, merged_pair

# Large splats are mostly far from where the camera went, so they matter less than their area.
_WEIGHTING = Weighting(opacity_power=0.7, area_power=0.35)
# The weight of colour error relative to blur in the merge cost.
_COLOR_COST = 12.0
# The part of a splat's weight that does not depend on the views, so that unseen parts remain.
_VIEW_INDEPENDENT_WEIGHT = 0.05
# A cluster that would need an opacity above 1 is widened instead: its variance grows by this share
# times the logarithm of that opacity. Seen parts widen less, to stay sharp. Unseen parts widen
# more, to leave no holes.
_WIDENING, _BACKDROP_WIDENING = 0.3, 0.7


def merge(scene: Scene, count: int, weights: ArrayLike = None) -> Scene:
    """At most `count` splats that approximate all of a static scene's.

    `weights` says, in any unit, how much each splat matters. Where it is zero, detail is lost.
    """
    check_scene(scene)
    count = whole_number("count", count)
    if scene.dynamic:
        raise SplatError("A dynamic scene cannot be merged. Use `simplify`, or `scene.at(time)`.")
    if weights is not None:
        weights = finite_array("weights", weights, (len(scene),), np.float64)
        if (weights < 0).any():
            raise SplatError("weights must be zero or more.")
    if count >= len(scene):
        return scene
    if scene.extras:
        message = f"Merging does not keep {describe_extras(scene.extras)}. `prune` does."
        warnings.warn(message, SplatWarning, stacklevel=2)

    is_drawn = scene.opacities >= spec.MIN_ALPHA
    rows = (np.flatnonzero(is_drawn) if is_drawn.any() else np.arange(count)).astype(np.int32)
    normalisation = Normalisation.of(scene, rows)
    clusters = clusters_of(scene, rows, normalisation, _WEIGHTING)
    clusters[WEIGHT] /= clusters[WEIGHT].mean(dtype=np.float64)
    is_unseen = np.zeros(len(scene), bool)
    if weights is not None and weights[rows].any():
        is_unseen = weights == 0
        clusters[WEIGHT] = (
            _VIEW_INDEPENDENT_WEIGHT * clusters[WEIGHT] + weights[rows] / weights[rows].mean()
        )
    del weights  # a private copy, and clustering is when memory peaks

    shares = clusters[WEIGHT].copy()
    clusters, cluster_of = cluster(clusters, count, Rules(_cost, merged_pair, neighbours=6))
    mean_of = averaging(cluster_of, rows, shares, len(scene))
    widenings = mean_of @ np.where(is_unseen, _BACKDROP_WIDENING, _WIDENING)
    scales, quats, opacities = _shapes_of(clusters, widenings)
    means = np.column_stack([mean_of @ axis for axis in scene.local_means.T])
    appearance = mean_of.astype(np.float32) @ scene.appearance.reshape(len(scene), -1)
    return scene._derive(
        f"merged {len(scene):,} splats into {len(scales):,}",
        local_means=means.astype(np.float32),
        scales=(scales * normalisation.unit).astype(np.float32),
        quats=quats,
        opacities=opacities,
        appearance=appearance.reshape(-1, *scene.appearance.shape[1:]),
        extras={},
        provenance=replace(scene.provenance, representation="3dgs"),
    )


def _cost(a: Array, b: Array) -> Array:
    growth, contrast = growth_and_contrast(a, b)
    return (a[WEIGHT] + b[WEIGHT]) * (growth * np.sqrt(growth) - 1 + _COLOR_COST * contrast)


def _shapes_of(clusters: Array, widenings: Array) -> tuple[Array, Array, Array]:
    """Scales, quaternions and opacities. A cluster of one splat gives that splat back."""
    variances, _, quats = principal_axes(clusters)
    # Opacity stops at 1. A denser cluster would leave gaps around it, unless it widens.
    density = clusters[MASS] / clusters[AREA]
    widening = 1 + widenings * np.log(density.clip(1, MAX_OPACITY))
    return np.sqrt(variances * widening[:, None]), quats, np.minimum(density, 1)
