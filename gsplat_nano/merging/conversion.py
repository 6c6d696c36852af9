"""Turns splats into a table of clusters, and clusters back into splats."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..geometry.rotations import normalised, rotation_matrices
from ..scene import Scene
from ..support.arrays import Array, row_slices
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

# In normalised units. Within these limits, a length's fourth power fits in float32.
_SCALE_LIMITS, _FARTHEST = (1e-7, 1e3), 1e5
MAX_OPACITY = 100


class Normalisation(NamedTuple):
    """An origin and a unit of length that keep the float32 arithmetic in range."""

    middle: Array
    unit: float

    @classmethod
    def of(cls, scene: Scene, rows: Array | range) -> Normalisation:
        sample = scene[rows[:: len(rows) // 10_000 + 1]]
        middle = np.median(sample.local_means.astype(np.float64), axis=0)
        reach = np.linalg.norm(sample.local_means - middle, axis=1) + sample.scales.max(axis=1)
        return cls(middle, float(np.median(reach) or reach.max() or 1))


class Weighting(NamedTuple):
    """A splat's weight is a power of its opacity times a power of its area."""

    opacity_power: float
    area_power: float


def clusters_of(
    scene: Scene, rows: Array, normalisation: Normalisation, weighting: Weighting
) -> Array:
    """One cluster for each of these splats."""
    clusters = np.empty((ROWS, len(rows)), np.float32)
    for part in row_slices(len(rows), BATCH_SIZE):
        clusters[:, part] = _clusters_of(scene[rows[part]], *normalisation, weighting)
    return clusters


def _clusters_of(scene: Scene, middle: Array, unit: float, weighting: Weighting) -> Array:
    scales = np.divide(scene.scales, unit, dtype=np.float64).clip(*_SCALE_LIMITS).astype(np.float32)
    axes = rotation_matrices(scene.quats).transpose(1, 2, 0) * scales.T
    opacities = scene.opacities.clip(1e-6, MAX_OPACITY)
    clusters = np.empty((ROWS, len(scene)), np.float32)
    clusters[CENTRE] = ((scene.local_means - middle) / unit).clip(-_FARTHEST, _FARTHEST).T
    clusters[COVARIANCE] = (axes[FIRST_AXIS] * axes[SECOND_AXIS]).sum(axis=1)
    clusters[COLOR] = scene.colors.clip(-1, 2).T
    clusters[AREA] = area(clusters[COVARIANCE])
    clusters[MASS] = opacities * clusters[AREA]
    clusters[WEIGHT] = opacities**weighting.opacity_power * clusters[AREA] ** weighting.area_power
    return clusters


def principal_axes(clusters: Array) -> tuple[Array, Array, Array]:
    """Variances from the least to the greatest, and their axes as matrices and as quaternions."""
    from scipy.spatial.transform import Rotation

    covariances = np.empty((clusters.shape[1], 3, 3))
    covariances[:, FIRST_AXIS, SECOND_AXIS] = clusters[COVARIANCE].T
    variances, axes = np.linalg.eigh(covariances, UPLO="U")
    axes[:, :, 0] *= np.linalg.det(axes)[:, None]
    quats = normalised(np.roll(Rotation.from_matrix(axes).as_quat(), 1, axis=1))
    return variances.clip(_SCALE_LIMITS[0] ** 2), axes, quats


def averaging(cluster_of: Array, rows: Array, shares: Array, total: int) -> Any:
    """The sparse matrix that takes the splats' values to each cluster's weighted mean."""
    from scipy.sparse import csr_matrix

    sums = np.bincount(cluster_of, shares)
    return csr_matrix((shares / sums[cluster_of], (cluster_of, rows)), shape=(len(sums), total))
