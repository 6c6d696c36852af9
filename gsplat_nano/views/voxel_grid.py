"""A coarse voxel grid of the scene's density, for scoring thousands of views by ray marching.

Voxels are uniform in a core box around the subject. Outside it, space is contracted
logarithmically, so that a few more voxels cover the distant background. Rays use volume rendering,
with empty-space skipping and early termination.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..support.arrays import Array
from .samples import Sampler, Samples, Surface

# The size of the core, about 85 voxels a side. A finer grid is slower to build and to march.
_CORE_VOXELS = 600_000
# Limits the voxels along a long, thin scene, and so the steps that a ray takes.
_MAX_CORE_SIDE = 200
# Extra voxels on each side of the core. Their size grows by a factor of e every `_GROWTH` voxels.
_OUTER_VOXELS = 12
_GROWTH = 3
# The density is estimated from this many points, so the cost is the same for any scene.
_POINTS = 300_000
# In voxels. A larger splat gets no more points, so that the sky does not take them all.
_LARGEST_SPLAT = 5
# The most empty voxels that a ray skips at once. Each one costs a pass over the grid to prepare.
_MAX_CLEARANCE = 15
# A ray stops when its transmittance is below this, since the rest hardly changes its score.
_MIN_TRANSMITTANCE = 0.05


class RayHits(NamedTuple):
    """The result of volume rendering, for each ray."""

    alpha: Array  # accumulated opacity, from 0 to 1
    detail: Array  # distance over splat size, summed with the blending weights
    median_depth: Array  # the distance at which alpha passes 0.5, or infinity
    color: Array  # of the last voxel that the ray hits


class VoxelGrid:
    """Covers the whole scene, with its finest voxels around `focus`."""

    def __init__(self, sampler: Sampler, rotation: Array, focus: Samples) -> None:
        low, high = np.percentile(focus.positions.clip(-2, 2), [2, 98], axis=0)
        sides = high - low + 6 * np.median(focus.scales[:, 2])
        sides = np.maximum(sides, sides.max() / 8) * 1.1
        self.voxel_size = float(
            max(np.cbrt(sides.prod() / _CORE_VOXELS), sides.max() / _MAX_CORE_SIDE)
        )
        self._centre = ((low + high) / 2).astype(np.float32)[:, None]
        self._core = np.ceil(sides / (2 * self.voxel_size)).astype(np.float32)[:, None]
        self._shape = tuple(int(2 * (half + _OUTER_VOXELS)) for half in self._core[:, 0])

        batches = sampler.surface(_POINTS, (_LARGEST_SPLAT * self.voxel_size) ** 2)
        voxels, density, fineness, colors = map(
            np.concatenate, zip(*(self._voxelised(batch, rotation) for batch in batches))
        )
        # Most voxels are empty. They share the tables' first rows: the slot is their clearance.
        is_filled = np.zeros(np.prod(self._shape), bool)
        is_filled[voxels] = True
        filled = np.flatnonzero(is_filled)
        self._slot_of_voxel = _clearance(is_filled, self._shape).astype(np.int32)
        self._slot_of_voxel[filled] = _MAX_CLEARANCE + 1 + np.arange(len(filled))
        slots = self._slot_of_voxel[voxels]
        self._density = np.bincount(slots, density).astype(np.float32)
        shares = density / np.maximum(self._density[slots], 1e-30)
        self._fineness, *channels = (
            np.bincount(slots, shares * values).astype(np.float32)
            for values in (fineness, *colors.T)
        )
        self._color = np.column_stack(channels)

    def _voxelised(self, surface: Surface, rotation: Array) -> tuple[Array, Array, Array, Array]:
        """Each point's voxel, and the density, fineness (1 / size) and colour that it adds."""
        voxels, stretch, is_inside = self._locate((surface.points @ rotation.T.astype("f4")).T)
        density = surface.areas * is_inside / (stretch.prod(axis=0) * self.voxel_size**3)
        return voxels, density, 1 / surface.sizes, surface.colors

    def cast_rays(
        self, origins: Array, directions: Array, start: float = 0, reach: float = np.inf
    ) -> RayHits:
        """Marches rays from distance `start` to `reach`. The directions must be unit vectors."""
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        origin, direction = (
            np.broadcast_to(values, shape).reshape(-1, 3).T.astype(np.float32, order="C")
            for values in (origins, directions)
        )
        rays = np.arange(origin.shape[1])
        alpha, detail = np.zeros((2, len(rays)), np.float32)
        median_depth = np.full(len(rays), np.inf, np.float32)
        last_slot = np.zeros(len(rays), np.int32)
        distance = np.full(len(rays), start, np.float32)
        while len(rays):
            points = origin + distance * direction
            voxels, stretch, is_inside = self._locate(points)
            slopes = np.abs(direction)
            step = self.voxel_size / (slopes / stretch).max(axis=0)
            slots = self._slot_of_voxel.take(voxels)
            is_empty = slots <= _MAX_CLEARANCE
            hit = np.flatnonzero(is_inside & ~is_empty)
            ray, slot = rays[hit], slots[hit]
            weight = (1 - alpha[ray]) * -np.expm1(-self._density[slot] * step[hit])
            alpha[ray] += weight
            last_slot[ray] = slot
            detail[ray] += weight * distance[hit] * self._fineness[slot]
            median_depth[ray] = np.where(
                alpha[ray] > 0.5, np.minimum(median_depth[ray], distance[hit]), np.inf
            )
            is_coming = ((points - self._centre) * direction).sum(axis=0) < 0
            # Counted in core voxels, since none is smaller.
            skip = self.voxel_size * (slots * is_empty).astype(np.float32) / slopes.max(axis=0)
            distance += step + skip
            is_unfinished = (alpha[rays] < 1 - _MIN_TRANSMITTANCE) & (distance < reach)
            active = np.flatnonzero((is_inside | is_coming) & is_unfinished)
            rays, distance = rays[active], distance[active]
            origin, direction = origin.take(active, axis=1), direction.take(active, axis=1)
        found = (alpha, detail, median_depth, self._color[last_slot])
        return RayHits._make(values.reshape(shape[:-1] + values.shape[1:]) for values in found)

    def _locate(self, points: Array) -> tuple[Array, Array, Array]:
        """For (3, N) points: the voxel, its sides in core voxels, and whether it is in the grid."""
        offset = (points - self._centre) / np.float32(self.voxel_size)
        inner = np.minimum(np.maximum(offset, -self._core), self._core)
        stretch = 1 + np.abs(offset - inner) / _GROWTH
        outer = _GROWTH * np.log(stretch)
        x, y, z = (
            inner
            + np.copysign(np.minimum(outer, _OUTER_VOXELS - 0.5), offset)
            + (self._core + _OUTER_VOXELS)
        ).astype(np.int32)
        _, depth, height = self._shape
        return (x * depth + y) * height + z, stretch, outer.max(axis=0) < _OUTER_VOXELS


def _clearance(is_filled: Array, shape: tuple[int, ...]) -> Array:
    """The Chebyshev distance transform: how many layers of empty voxels surround each voxel."""
    _, depth, height = shape
    is_clear, layers = ~is_filled, np.zeros(len(is_filled), np.uint8)
    for _ in range(_MAX_CLEARANCE):
        for stride in (1, height, height * depth):  # rows wrap around, which only shortens skips
            both = is_clear[stride:] & is_clear[:-stride]
            is_clear[stride:] = both
            is_clear[:-stride] &= both
        layers += is_clear.view(np.uint8)
    return layers
