"""One level of the tree: groups nodes, and works out the parent that stands for each group."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import spec
from ..hierarchy import MOST_CHILDREN
from ..scene import Scene
from ..support.arrays import Array, lengths
from .clustering import cluster
from .conversion import Normalisation, averaging, clusters_of, shapes_of
from .moments import AREA, COLOR, MASS, WEIGHT

_WIDENING = 0.3
_BLUR_ERROR = 0.03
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
        clusters=clusters_of(scene, rows, normalisation).T,
        local_means=scene.local_means[rows],
        appearance=scene.appearance[rows],
        errors=np.zeros(len(rows), np.float32),
        radii=_visible_radii(scene.scales[rows], scene.opacities[rows]),
    )


@np.errstate(over="ignore")  # what overflows float32 is clipped
def next_level(nodes: Nodes, count: int, first_number: int, unit: float) -> tuple[Nodes, Parents]:
    """`count` nodes, and those of them that are new. A node that joins no group stays as it is."""
    clusters, group_of = cluster(nodes.clusters.T.copy(), count, MOST_CHILDREN)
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
    scales, quats, opacities = shapes_of(clusters, _WIDENING, unit)
    scales = np.minimum(scales, _LARGEST)

    reach = lengths(children.local_means - means[parent_of].astype(np.float64)) + children.radii
    radii = np.maximum(np.maximum.reduceat(reach, starts), _visible_radii(scales, opacities))
    radii = np.minimum(radii, _LARGEST).astype(np.float32)
    contrast = np.square(parts[COLOR] - clusters[COLOR][:, parent_of]).sum(axis=0)
    blur = np.log(clusters[AREA][parent_of] / parts[AREA]).clip(0)
    errors = np.bincount(parent_of, parts[MASS] * (contrast + _BLUR_ERROR * blur)) * unit**2
    errors = errors / (sizes - 1) + np.maximum.reduceat(children.errors, starts)
    errors = np.minimum(errors, _LARGEST).astype(np.float32)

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
    return np.minimum(sigmas * scales.max(axis=1), _LARGEST).astype(np.float32)
