"""One level of the tree: groups nodes, and works out the parent that stands for each group."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import spec
from ..scene import Scene
from ..support.arrays import Array, lengths
from .clustering import cluster
from .conversion import Normalisation, averaging, clusters_of
from .fitting import RULES, WEIGHTING, child_errors, drawn_shapes
from .moments import COVARIANCE, WEIGHT

# A node's error includes this share of its worst child's: splitting it also opens the way there.
_INHERITED_ERROR = 0.3
_LARGEST = np.finfo(np.float32).max


class Nodes(NamedTuple):
    """Nodes that have no parent yet, one in each row."""

    numbers: Array
    heights: Array
    clusters: Array
    local_means: Array
    appearance: Array
    errors: Array
    radii: Array

    def take(self, rows: Array) -> Nodes:
        return Nodes(*(field.take(rows, axis=0) for field in self))


class Parents(NamedTuple):
    """New inner nodes. The fields are Hierarchy's."""

    local_means: Array
    scales: Array
    quats: Array
    opacities: Array
    appearance: Array
    errors: Array
    radii: Array
    child_counts: Array
    children: Array


def leaves(scene: Scene, rows: Array, normalisation: Normalisation) -> Nodes:
    return Nodes(
        numbers=rows,
        heights=np.ones(len(rows), np.uint8),
        clusters=clusters_of(scene, rows, normalisation, WEIGHTING).T,
        local_means=scene.local_means[rows],
        appearance=scene.appearance[rows],
        errors=np.zeros(len(rows), np.float32),
        radii=_visible_radii(scene.scales[rows], scene.opacities[rows]),
    )


def next_level(nodes: Nodes, count: int, first_number: int, unit: float) -> tuple[Nodes, Parents]:
    """`count` nodes, and those of them that are new. A node that joins no group stays as it is."""
    clusters, group_of = cluster(nodes.clusters.T.copy(), count, RULES)
    sizes = np.bincount(group_of)
    order = np.argsort(group_of, kind="stable")
    level = nodes.take(order[np.cumsum(sizes) - sizes])
    is_new = sizes > 1
    children = nodes.take(order[is_new.repeat(sizes)])
    clusters, sizes = clusters[:, is_new], sizes[is_new]
    parent_of, starts = np.arange(len(sizes)).repeat(sizes), np.cumsum(sizes) - sizes

    total, parts = len(parent_of), children.clusters.T
    mean_of = averaging(parent_of, np.arange(total), parts[WEIGHT], total)
    means = (mean_of @ children.local_means).astype(np.float32)
    appearance = (mean_of @ children.appearance.reshape(total, -1)).astype(np.float32)
    appearance = appearance.reshape(-1, *nodes.appearance.shape[1:])
    scales, quats, opacities = drawn_shapes(clusters, mean_of @ parts[COVARIANCE].T)
    scales = _as_float32(scales * unit)

    reach = lengths(children.local_means - means[parent_of].astype(np.float64)) + children.radii
    radii = np.maximum(np.maximum.reduceat(reach, starts), _visible_radii(scales, opacities))
    radii = _as_float32(radii)
    errors = (
        np.bincount(parent_of, child_errors(parts, clusters, parent_of)) * unit**2 / (sizes - 1)
    )
    worst = np.maximum.reduceat(children.errors, starts)
    errors = _as_float32(np.maximum(errors + _INHERITED_ERROR * worst, worst))

    numbers = first_number + np.arange(len(sizes))
    heights = np.maximum.reduceat(children.heights, starts) + 1
    for field, new in zip(level, (numbers, heights, clusters.T, means, appearance, errors, radii)):
        field[is_new] = new
    return level, Parents(
        means, scales, quats, opacities, appearance, errors, radii, sizes, children.numbers
    )


def _visible_radii(scales: Array, opacities: Array) -> Array:
    """How far from its centre each splat's alpha is enough to be drawn."""
    sigmas = np.sqrt(2 * np.log(np.maximum(opacities.astype(np.float64) / spec.MIN_ALPHA, 1)))
    return _as_float32(sigmas * scales.max(axis=1))


def _as_float32(values: Array) -> Array:
    return np.minimum(values, _LARGEST).astype(np.float32)
