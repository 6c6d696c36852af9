"""Reduces a scene on the CPU, by replacing each cluster of similar neighbours with one splat.

The splat has its cluster's weighted mean, covariance and colour. Its opacity conserves the
cluster's total opacity × area, up to an opacity of 1.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .. import spec
from ..errors import SplatError, SplatWarning
from ..extras import describe_extras
from ..geometry.rotations import normalised, rotation_matrices
from ..scene import Scene
from ..support.arrays import Array, ArrayLike, finite_array, row_slices
from .clustering import cluster
from .moments import (
    AREA,
    BATCH_SIZE,
    CENTRE,
    COLOR,
    COVARIANCE,
    FIRST_AXIS,
    MASS,
    ROWS,
    SECOND_AXIS,
    WEIGHT,
    area,
)
from .pruning import checked_count

# In normalised units. Within these limits, a length's fourth power fits in float32.
_SCALE_LIMITS, _FARTHEST = (1e-7, 1e3), 1e5
_MAX_OPACITY = 100

# Large splats are mostly far from where the camera went, so they matter less than their area.
_OPACITY_POWER, _AREA_POWER = 0.7, 0.35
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
    count = checked_count(scene, count)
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
    middle, unit = _normalisation(scene.local_means, scene.scales, rows)
    clusters = np.empty((ROWS, len(rows)), np.float32)
    for part in row_slices(len(rows), BATCH_SIZE):
        clusters[:, part] = _clusters_of(scene[rows[part]], middle, unit)
    clusters[WEIGHT] /= clusters[WEIGHT].mean(dtype=np.float64)
    is_unseen = np.zeros(len(scene), bool)
    if weights is not None and weights[rows].any():
        is_unseen = weights == 0
        clusters[WEIGHT] = (
            _VIEW_INDEPENDENT_WEIGHT * clusters[WEIGHT] + weights[rows] / weights[rows].mean()
        )
    del weights  # a private copy, and clustering is when memory peaks

    shares = clusters[WEIGHT].copy()
    clusters, cluster_of = cluster(clusters, count)
    averaging = _averaging(cluster_of, rows, shares, len(scene))
    widenings = averaging @ np.where(is_unseen, _BACKDROP_WIDENING, _WIDENING)
    scales, quats, opacities = _shapes_of(clusters, widenings)
    means = np.column_stack([averaging @ axis for axis in scene.local_means.T])
    appearance = averaging.astype(np.float32) @ scene.appearance.reshape(len(scene), -1)
    return scene._derive(
        f"merged {len(scene):,} splats into {len(scales):,}",
        local_means=means.astype(np.float32),
        scales=(scales * unit).astype(np.float32),
        quats=quats,
        opacities=opacities,
        appearance=appearance.reshape(-1, *scene.appearance.shape[1:]),
        extras={},
        provenance=replace(scene.provenance, representation="3dgs"),
    )


def _normalisation(means: Array, scales: Array, rows: Array) -> tuple[Array, float]:
    """An origin and a unit of length that keep the float32 arithmetic in range."""
    sample = rows[:: len(rows) // 10_000 + 1]
    middle = np.median(means[sample].astype(np.float64), axis=0)
    reach = np.linalg.norm(means[sample] - middle, axis=1) + scales[sample].max(axis=1)
    return middle, float(np.median(reach) or reach.max() or 1)


def _clusters_of(scene: Scene, middle: Array, unit: float) -> Array:
    scales = np.divide(scene.scales, unit, dtype=np.float64).clip(*_SCALE_LIMITS).astype(np.float32)
    axes = rotation_matrices(scene.quats).transpose(1, 2, 0) * scales.T
    opacities = scene.opacities.clip(1e-6, _MAX_OPACITY)
    clusters = np.empty((ROWS, len(scene)), np.float32)
    clusters[CENTRE] = ((scene.local_means - middle) / unit).clip(-_FARTHEST, _FARTHEST).T
    clusters[COVARIANCE] = (axes[FIRST_AXIS] * axes[SECOND_AXIS]).sum(axis=1)
    clusters[COLOR] = scene.colors.clip(-1, 2).T
    clusters[AREA] = area(clusters[COVARIANCE])
    clusters[MASS] = opacities * clusters[AREA]
    clusters[WEIGHT] = opacities**_OPACITY_POWER * clusters[AREA] ** _AREA_POWER
    return clusters


def _shapes_of(clusters: Array, widenings: Array) -> tuple[Array, Array, Array]:
    """Scales, quaternions and opacities. A cluster of one splat gives that splat back."""
    from scipy.spatial.transform import Rotation

    covariances = np.empty((clusters.shape[1], 3, 3))
    covariances[:, FIRST_AXIS, SECOND_AXIS] = clusters[COVARIANCE].T
    variances, axes = np.linalg.eigh(covariances, UPLO="U")
    axes[:, :, 0] *= np.linalg.det(axes)[:, None]
    # Opacity stops at 1. A denser cluster would leave gaps around it, unless it widens.
    density = clusters[MASS] / clusters[AREA]
    widening = 1 + widenings * np.log(density.clip(1, _MAX_OPACITY))
    scales = np.sqrt(variances.clip(_SCALE_LIMITS[0] ** 2) * widening[:, None])
    quats = normalised(np.roll(Rotation.from_matrix(axes).as_quat(), 1, axis=1))
    return scales, quats, np.minimum(density, 1)


def _averaging(cluster_of: Array, rows: Array, shares: Array, total: int) -> Any:
    """The sparse matrix that takes the splats' values to each cluster's weighted mean."""
    from scipy.sparse import csr_matrix

    sums = np.bincount(cluster_of, shares)
    return csr_matrix((shares / sums[cluster_of], (cluster_of, rows)), shape=(len(sums), total))
