"""Finds floaters: small groups of splats with empty space all round them.

This is single-linkage clustering. Two splats are linked if they are close for their size, or about
as close as their other neighbours are. A wire or a twig is then part of what it grows from, however
thin it is. A group stays if it has many splats, is wide or thin, or lies close to one that stays.

Lengths are in radii of the subject, from its middle. The thresholds are tuned, not derived.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from ... import spec
from ...scene import Scene
from ...support.arrays import Array, lengths
from ...views.samples import Sampler
from .cells import Cells, maxima_by, may_be_near, means_by
from .neighbours import NEIGHBOURS, nearest, nearest_to_each
from .sky import find_sky

# A point's spacing is the distance to the farthest of its `NEIGHBOURS`.
_SPACING_SAMPLES = 1000
# A capture's spacing is less than this many sizes. A thinned scene's splats count as that large.
_SPACING_SIZES = 2.5
# Splats in one cell count as one point, which saves most of the time.
_CELL_SPACINGS, _LARGEST_CELL = 2, 0.008
# Neighbours are linked within this many spacings of the neighbour.
_LINK_SPACINGS = 1.75
# Floaters are each other's neighbours too, so such links are no longer than this, unless the whole
# scene is sparse.
_LONGEST_LINK = 0.025
# Splats are also linked within this many sizes of the smaller one. Within one radius, where the
# capture is dense, a large lone splat has to be closer.
_LINK_SIZES, _LONE_LINK_SIZES = 4, 3
# But not a large splat with only one other within this many sizes, or a haze of them would be one
# group. Far scenery is that sparse, though.
_LARGE, _BARE_SIZES, _FAR = 0.012, 2.5, 1.6
# The lengths at which those links are tried: the first, and the factor from each to the next.
_SHORTEST_LINK, _GROWTH = 0.016, 2**0.5
# A group is close to one that stays within this many of its own splats' sizes. A lone splat
# has to touch it.
_CLOSE_SIZES, _TOUCHING_SIZES = 8, 4
# A group has many splats if it has this number, or this share of a small scene's.
_MANY_SPLATS, _MANY_SHARE = 300, 0.01
# A group needs only a few splats if it is this wide, as a far hill is, or this many times as long
# as it is thick, as a wire is.
_FEW_SPLATS, _WIDE, _THIN = 20, 0.25, 5
# In a scene of few splats, a lamp has few too, and its cord has none. A group with this number and
# this share of the splats stays if it is within this many of their sizes from one that stays.
_HANGING_SPLATS, _HANGING_SHARE, _HANGING_SIZES = 40, 0.001, 5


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
    positions = scene.local_means + (scene.origin - sampler.middle)
    positions /= sampler.radius
    spacing = _usual_spacing(positions)
    cells = Cells(positions, min(_CELL_SPACINGS * spacing, _LARGEST_CELL) or _LARGEST_CELL)
    sizes = maxima_by(cells.of_point, _sizes(scene, sampler.radius, spacing))
    points = _Points(means_by(cells.of_point, positions), sizes, cells.counts)
    is_sky = find_sky(scene, sampler.backdrop)
    del sampler, positions
    is_floater = ~(_is_supported(points, spacing)[cells.of_point] | is_sky)
    return is_floater & (is_floater.mean() < 0.5)  # or the scene is made of small things


def _sizes(scene: Scene, radius: float, usual_spacing: float) -> Array:
    """Each splat's largest scale, reduced for a faint one, which fades out sooner."""
    sizes = np.maximum.reduce([*scene.scales.T]).astype(np.float64) / radius
    if usual_size := np.median(sizes):
        sizes *= max(1, usual_spacing / (_SPACING_SIZES * usual_size))
    opacities = scene.opacities.clip(spec.MIN_ALPHA, 1).astype(np.float64)
    return sizes * np.sqrt((1 - np.log(opacities) / np.log(spec.MIN_ALPHA)).clip(0))


def _usual_spacing(positions: Array) -> float:
    rows = np.random.default_rng(0).integers(len(positions), size=_SPACING_SAMPLES)
    return float(np.median(nearest(positions, positions[rows])[0][:, -1]))


def _is_supported(points: _Points, usual_spacing: float) -> Array:
    """Whether each point is in a group that stays."""
    distances, neighbours = nearest_to_each(points.positions)
    is_in_reach = distances < _LINK_SPACINGS * distances[:, -1][neighbours]
    is_linked = is_in_reach & (distances < max(_LONGEST_LINK, _LINK_SPACINGS * usual_spacing))
    linking = points._replace(sizes=points.sizes * ~_is_bare(points, distances))
    groups = _grouped(neighbours, is_linked)
    groups = _grouped_by_size(linking, groups, _gaps(points, groups, distances, neighbours))

    stays = _has_many_splats(points, groups)
    if len(loose := np.flatnonzero(~stays[groups])):
        small, labels = np.unique(groups[loose], return_inverse=True)
        stays[small] = _is_wide_or_thin(_Points(*(field[loose] for field in points)), labels)
    is_lone = np.bincount(groups, points.counts)[groups[loose]] == 1
    close = np.where(is_lone, _TOUCHING_SIZES, _CLOSE_SIZES) * points.sizes[loose]
    is_close = is_in_reach[loose] & (distances[loose] < close[:, None])
    is_held = (is_close & stays[groups[neighbours[loose]]]).any(axis=1)
    # One step only, or floaters would hold each other up.
    stays[groups[loose[is_held | _is_hanging(points, groups, stays[groups])[loose]]]] = True
    return stays[groups]


def _grouped(neighbours: Array, is_linked: Array) -> Array:
    """Each point's group: the connected components of the links."""
    count, width = neighbours.shape
    ends = np.where(is_linked, neighbours, np.arange(count, dtype=np.int32)[:, None]).ravel()
    starts = np.arange(0, len(ends) + 1, width)
    graph = csr_matrix((np.ones(len(ends)), ends, starts), (count, count))
    return connected_components(graph, directed=False)[1]


def _is_bare(points: _Points, distances: Array) -> Array:
    """Whether each point is one large splat that overlaps few other centres, and is not far."""
    second_nearest = distances[:, 2] if distances.shape[1] > 2 else np.inf
    return _is_large_and_single(points, _FAR) & (second_nearest > _BARE_SIZES * points.sizes)


def _is_large_and_single(points: _Points, within: float) -> Array:
    """Whether each point is one large splat, within this distance of the middle."""
    is_within = np.einsum("ni,ni->n", points.positions, points.positions) < within**2
    return (points.counts == 1) & (points.sizes > _LARGE) & is_within


def _gaps(points: _Points, groups: Array, distances: Array, neighbours: Array) -> Array:
    """How near another group can be to each point. Infinite in groups that need no more links."""
    gaps = np.full(len(groups), np.inf)
    loose = np.flatnonzero(~_has_many_splats(points, groups)[groups])
    is_other = groups[neighbours[loose]] != groups[loose, None]
    is_other[:, -1] = True  # what lies beyond the last neighbour is not known
    gaps[loose] = distances[loose, is_other.argmax(axis=1)]
    return gaps


def _grouped_by_size(points: _Points, groups: Array, gaps: Array) -> Array:
    """The groups, once the small ones are also linked to points that are close for their size.

    A large splat's nearest neighbours are mostly small ones. So links are tried at growing lengths,
    each time among only the points whose splats are large enough, and only from those whose `gaps`
    are short enough.
    """
    sizes = np.where(_is_large_and_single(points, 1), _LONE_LINK_SIZES, _LINK_SIZES)
    reach = sizes * points.sizes * _GROWTH**0.5  # rounds to the nearest length
    rows, length = np.flatnonzero(reach > _SHORTEST_LINK), _SHORTEST_LINK
    while (is_loose := ~_has_many_splats(points, groups)[groups[rows]]).any():
        is_loose &= gaps[rows] < length
        if is_loose.any():
            positions = points.positions.take(rows, axis=0)
            # Only the points round the loose ones matter. Cells add their diagonal at each end.
            is_near = may_be_near(positions, positions[is_loose], 2.2 * length)
            groups = _linked_within(length, points, groups, rows[is_near], is_loose[is_near])
        length *= _GROWTH
        rows = rows[reach[rows] > length]
    return groups


def _linked_within(
    length: float, points: _Points, groups: Array, rows: Array, is_loose: Array
) -> Array:
    """The groups, once the loose ones of these rows are linked to others of them."""
    # In coarser cells, or a dense clump would have no neighbour outside itself.
    positions = points.positions.take(rows, axis=0)
    cells = Cells(positions, length / 3)
    centres = means_by(cells.of_point, positions)
    member = maxima_by(cells.of_point, rows)  # any one stands for its cell
    loose = np.unique(cells.of_point[is_loose])
    distances, neighbours = nearest(centres, centres[loose], within=length)
    near = np.nonzero(np.isfinite(distances))
    first = np.append(rows, member[loose[near[0]]])
    return _merged(groups, first, member[np.append(cells.of_point, neighbours[near])])


def _merged(groups: Array, first: Array, second: Array) -> Array:
    """Each point's group, once the groups of each `first` and `second` point are one."""
    is_new, count = groups[first] != groups[second], groups.max() + 1
    ends = groups[first[is_new]], groups[second[is_new]]
    graph = csr_matrix((np.ones(is_new.sum()), ends), (count, count))
    return connected_components(graph, directed=False)[1][groups]


def _has_many_splats(points: _Points, groups: Array) -> Array:
    counts = np.bincount(groups, points.counts)
    return counts >= min(_MANY_SPLATS, _MANY_SHARE * counts.sum())


def _is_wide_or_thin(points: _Points, groups: Array) -> Array:
    counts, centres = np.bincount(groups, points.counts), means_by(groups, points.positions)
    offsets = points.positions - centres[groups]
    widths = 2 * maxima_by(groups, lengths(offsets) + points.sizes)
    # Training gives far things, such as clouds, few splats. So the farther, the fewer are needed.
    is_wide = (widths > _WIDE) & (counts * np.maximum(1, lengths(centres)) >= _FEW_SPLATS)

    covariances = np.stack([means_by(groups, offsets * axis[:, None]) for axis in offsets.T], 1)
    _, across, along = np.linalg.eigvalsh(covariances).T
    is_thin = (along > _THIN**2 * across) & (np.bincount(groups) > NEIGHBOURS)
    return is_wide | (is_thin & (counts >= _FEW_SPLATS))


def _is_hanging(points: _Points, groups: Array, stays: Array) -> Array:
    """Whether each point is in a fair-sized group, and near to a point that stays."""
    counts = np.bincount(groups, points.counts)
    is_hanging = ~stays & (counts >= max(_HANGING_SPLATS, _HANGING_SHARE * counts.sum()))[groups]
    if is_hanging.any() and stays.any():
        gaps = nearest(points.positions[stays], points.positions[is_hanging])[0][:, 0]
        is_hanging[is_hanging] = gaps < _HANGING_SIZES * points.sizes[is_hanging]
    return is_hanging
