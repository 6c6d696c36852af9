"""Finds floaters: small groups of splats with empty space all round them.

This is single-linkage clustering. Two splats are linked if they are close for their size, or about
as close as their other neighbours are. A wire or a twig is then part of what it grows from, however
thin it is. A group stays if it has many splats, is wide, or lies close to one that stays.

Lengths are in radii of the subject, from its middle. The thresholds are tuned, not derived.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ... import spec
from ...scene import Scene
from ...support.arrays import Array, lengths, row_slices
from ...views.samples import Sampler
from .cells import Cells, maxima_by, means_by
from .sky import find_sky

# A point's spacing is the distance to this neighbour.
_NEIGHBOURS = 8
_SPACING_SAMPLES = 2000
# Splats in one cell count as one point, which saves most of the time.
_CELL_SPACINGS, _LARGEST_CELL = 2, 0.008
# Neighbours are linked within this many spacings of the neighbour.
_LINK_SPACINGS = 1.75
# Floaters are each other's neighbours too, so such links are no longer than this, unless the whole
# scene is sparse.
_LONGEST_LINK = 0.025
# Splats are also linked within this many sizes of the smaller one.
_LINK_SIZES = 4
# The lengths at which those links are tried: the first, and the factor from each to the next.
_SHORTEST_LINK, _GROWTH = 0.016, 2**0.5
# A group is close to one that stays within this many of its own splats' sizes.
_CLOSE_SIZES = 5
# A group has many splats if it has this number, or this share of a small scene's.
_MANY_SPLATS, _MANY_SHARE = 300, 0.01
# A group this wide, such as a cable or a far hill, needs only a few splats.
_WIDE, _FEW_SPLATS = 0.25, 20


class _Points(NamedTuple):
    """One for each cell."""

    positions: Array
    sizes: Array  # of its largest splat
    counts: Array  # of splats


def find_floaters(scene: Scene) -> Array:
    """A mask of the floaters in a static scene, whose splats are all opaque enough to draw."""
    if len(scene) * _MANY_SHARE <= 1:  # even a lone splat is a fair part of this scene
        return np.zeros(len(scene), bool)
    sampler = Sampler(scene)
    positions = (scene.local_means + (scene.origin - sampler.middle)) / sampler.radius
    spacing = _usual_spacing(positions)
    cells = Cells(positions, min(_CELL_SPACINGS * spacing, _LARGEST_CELL) or _LARGEST_CELL)
    sizes = maxima_by(cells.of_point, _visible_sizes(scene) / sampler.radius)
    points = _Points(means_by(cells.of_point, positions), sizes, cells.counts)
    return ~(_is_supported(points, spacing)[cells.of_point] | find_sky(scene))


def _visible_sizes(scene: Scene) -> Array:
    """The largest scale, reduced for a faint splat, which falls below the least alpha sooner."""
    opacities = scene.opacities.clip(spec.MIN_ALPHA, 1).astype(np.float64)
    reach = np.sqrt((1 - np.log(opacities) / np.log(spec.MIN_ALPHA)).clip(0))
    return np.maximum.reduce([*scene.scales.T]) * reach


def _usual_spacing(positions: Array) -> float:
    rows = np.random.default_rng(0).integers(len(positions), size=_SPACING_SAMPLES)
    return float(np.median(_nearest(positions, positions[rows])[0][:, -1]))


def _is_supported(points: _Points, usual_spacing: float) -> Array:
    """Whether each point is in a group that stays."""
    distances, neighbours = _nearest(points.positions, points.positions)
    is_in_reach = distances < _LINK_SPACINGS * distances[:, -1][neighbours]
    is_linked = is_in_reach & (distances < max(_LONGEST_LINK, _LINK_SPACINGS * usual_spacing))
    groups = _merged(np.arange(len(distances)), np.nonzero(is_linked)[0], neighbours[is_linked])
    is_loose = ~_has_many_splats(points, groups)[groups]
    groups = _merged(groups, *_links_by_size(points, is_loose))

    stays = _has_many_splats(points, groups) | _is_wide(points, groups)
    # One step only, or floaters would hold each other up.
    is_close = is_in_reach & (distances < _CLOSE_SIZES * points.sizes[:, None])
    stays[groups[(is_close & stays[groups][neighbours]).any(axis=1)]] = True
    return stays[groups]


def _nearest(positions: Array, wanted: Array) -> tuple[Array, Array]:
    """For each of `wanted`, which are among the positions: its own row, then its neighbours'."""
    # These settings build the tree soonest.
    tree = KDTree(positions, balanced_tree=False, compact_nodes=False)
    ranks = np.arange(min(_NEIGHBOURS + 1, len(positions))) + 1
    distances, rows = (np.empty((len(wanted), len(ranks)), kind) for kind in ("f4", "i4"))
    for part in row_slices(len(wanted)):
        distances[part], rows[part] = tree.query(wanted[part], ranks)
    return distances, rows


def _links_by_size(points: _Points, is_loose: Array) -> Array:
    """The two ends of each link from a loose point to one that is close for the size of both.

    A large splat's nearest neighbours are mostly small ones. So links are tried at growing lengths,
    each time among only the points whose splats are large enough.
    """
    links = [np.empty((2, 0), np.intp)]
    length = _SHORTEST_LINK
    reach = _LINK_SIZES * points.sizes * _GROWTH**0.5  # rounds to the nearest length
    while (is_loose & (reach > length)).any():
        rows = np.flatnonzero(reach > length)
        # In coarser cells, or a dense clump would have no neighbour outside itself.
        cells = Cells(points.positions[rows], length / 3)
        centres = means_by(cells.of_point, points.positions[rows])
        member = maxima_by(cells.of_point, rows)  # any one stands for its cell
        loose = np.unique(cells.of_point[is_loose[rows]])
        distances, neighbours = _nearest(centres, centres[loose])
        near = np.nonzero(distances < length)
        links.append(member[np.array([loose[near[0]], neighbours[near]])])
        links.append(np.array([rows, member[cells.of_point]])[:, np.isin(cells.of_point, loose)])
        length *= _GROWTH
    return np.hstack(links)


def _merged(groups: Array, first: Array, second: Array) -> Array:
    """Each point's group, once the groups of each `first` and `second` point are one."""
    ends, count = (groups[first], groups[second]), groups.max() + 1
    graph = coo_matrix((np.ones(len(first)), ends), (count, count))
    return connected_components(graph, directed=False)[1][groups]


def _has_many_splats(points: _Points, groups: Array) -> Array:
    counts = np.bincount(groups, points.counts)
    return counts >= min(_MANY_SPLATS, _MANY_SHARE * counts.sum())


def _is_wide(points: _Points, groups: Array) -> Array:
    counts, centres = np.bincount(groups, points.counts), means_by(groups, points.positions)
    widths = 2 * maxima_by(groups, lengths(points.positions - centres[groups]) + points.sizes)
    # Training gives far things, such as clouds, few splats. So the farther, the fewer are needed.
    return (widths > _WIDE) & (counts * np.maximum(1, lengths(centres)) >= _FEW_SPLATS)
