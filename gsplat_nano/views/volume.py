"""A coarse, foggy copy of the scene, through which thousands of views can be tried in a moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..support.arrays import Array
from .samples import Sampler, Samples, Surface

_CORE_CELLS = 600_000  # cubes, over the box that holds most splats
_MAX_CORE_SIDE = 200
_OUTER_CELLS = 12  # on each side of that box, growing e-fold every `_GROWTH` cells
_GROWTH = 3
_POINTS = 300_000
_LARGEST_SPLAT = 5  # in cells; larger ones get fewer points than their area asks for
_MAX_CLEARANCE = 15  # the most empty cells that a ray leaps at once
_SEEN_THROUGH = 0.05  # a ray stops when less light than this is left


class Sight(NamedTuple):
    """What each ray meets."""

    cover: Array  # 0..1
    detail: Array  # distance over the size of the splats met, weighted by their share of the ray
    clear: Array  # the distance at which it is half covered, or infinity
    color: Array  # of the last cell that it meets


class Volume:
    """Covers the whole scene, with its finest cells around `focus`."""

    def __init__(self, sampler: Sampler, rotation: Array, focus: Samples) -> None:
        low, high = np.percentile(focus.positions.clip(-2, 2), [2, 98], axis=0)
        sides = high - low + 6 * np.median(focus.scales[:, 2])
        sides = np.maximum(sides, sides.max() / 8) * 1.1
        self.cell = float(max(np.cbrt(sides.prod() / _CORE_CELLS), sides.max() / _MAX_CORE_SIDE))
        self._centre = ((low + high) / 2).astype(np.float32)[:, None]
        self._core = np.ceil(sides / (2 * self.cell)).astype(np.float32)[:, None]
        self._shape = tuple(int(2 * (half + _OUTER_CELLS)) for half in self._core[:, 0])

        batches = sampler.surface(_POINTS, (_LARGEST_SPLAT * self.cell) ** 2)
        cells, density, fineness, colors = map(
            np.concatenate, zip(*(self._placed(batch, rotation) for batch in batches))
        )
        # Most cells are empty. They share the tables' first slots, by their clearance.
        is_filled = np.zeros(np.prod(self._shape), bool)
        is_filled[cells] = True
        filled = np.flatnonzero(is_filled)
        self._slot_of_cell = _clearance(is_filled, self._shape).astype(np.int32)
        self._slot_of_cell[filled] = _MAX_CLEARANCE + 1 + np.arange(len(filled))
        slots = self._slot_of_cell[cells]
        self._density = np.bincount(slots, density).astype(np.float32)
        shares = density / np.maximum(self._density[slots], 1e-30)
        self._fineness, *channels = (
            np.bincount(slots, shares * values).astype(np.float32)
            for values in (fineness, *colors.T)
        )
        self._color = np.column_stack(channels)

    def _placed(self, surface: Surface, rotation: Array) -> tuple[Array, Array, Array, Array]:
        """Each point's cell, and the density, fineness and colour that it brings there."""
        cells, stretch, is_inside = self._locate((surface.points @ rotation.T.astype("f4")).T)
        density = surface.areas * is_inside / (stretch.prod(axis=0) * self.cell**3)
        return cells, density, 1 / surface.sizes, surface.colors

    def look(
        self, origins: Array, directions: Array, start: float = 0, reach: float = np.inf
    ) -> Sight:
        """Marches rays cell by cell, as far as `reach`. They broadcast; directions are unit."""
        shape = np.broadcast_shapes(origins.shape, directions.shape)
        origin, direction = (
            np.broadcast_to(values, shape).reshape(-1, 3).T.astype(np.float32, order="C")
            for values in (origins, directions)
        )
        rays = np.arange(origin.shape[1])
        cover, detail = np.zeros((2, len(rays)), np.float32)
        clear = np.full(len(rays), np.inf, np.float32)
        last_slot = np.zeros(len(rays), np.int32)
        distance = np.full(len(rays), start, np.float32)
        while len(rays):
            points = origin + distance * direction
            cells, stretch, is_inside = self._locate(points)
            slopes = np.abs(direction)
            step = self.cell / (slopes / stretch).max(axis=0)
            slots = self._slot_of_cell.take(cells)
            is_empty = slots <= _MAX_CLEARANCE
            hit = np.flatnonzero(is_inside & ~is_empty)
            ray, slot = rays[hit], slots[hit]
            share = (1 - cover[ray]) * -np.expm1(-self._density[slot] * step[hit])
            cover[ray] += share
            last_slot[ray] = slot
            detail[ray] += share * distance[hit] * self._fineness[slot]
            clear[ray] = np.where(cover[ray] > 0.5, np.minimum(clear[ray], distance[hit]), np.inf)
            is_coming = ((points - self._centre) * direction).sum(axis=0) < 0
            # Counted in core cells, since none is smaller.
            leap = self.cell * (slots * is_empty).astype(np.float32) / slopes.max(axis=0)
            distance += step + leap
            is_unfinished = (cover[rays] < 1 - _SEEN_THROUGH) & (distance < reach)
            going = np.flatnonzero((is_inside | is_coming) & is_unfinished)
            rays, distance = rays[going], distance[going]
            origin, direction = origin.take(going, axis=1), direction.take(going, axis=1)
        found = (cover, detail, clear, self._color[last_slot])
        return Sight._make(values.reshape(shape[:-1] + values.shape[1:]) for values in found)

    def _locate(self, points: Array) -> tuple[Array, Array, Array]:
        """For (3, N) points: their cells, those cells' sides in core cells, and if in the grid."""
        offset = (points - self._centre) / np.float32(self.cell)
        inner = np.minimum(np.maximum(offset, -self._core), self._core)
        stretch = 1 + np.abs(offset - inner) / _GROWTH
        outer = _GROWTH * np.log(stretch)
        x, y, z = (
            inner
            + np.copysign(np.minimum(outer, _OUTER_CELLS - 0.5), offset)
            + (self._core + _OUTER_CELLS)
        ).astype(np.int32)
        _, depth, height = self._shape
        return (x * depth + y) * height + z, stretch, outer.max(axis=0) < _OUTER_CELLS


def _clearance(is_filled: Array, shape: tuple[int, ...]) -> Array:
    """For each cell of a flattened grid, how many whole layers of empty ones surround it."""
    _, depth, height = shape
    is_clear, layers = ~is_filled, np.zeros(len(is_filled), np.uint8)
    for _ in range(_MAX_CLEARANCE):
        for stride in (1, height, height * depth):  # rows wrap around, which only shortens leaps
            both = is_clear[stride:] & is_clear[:-stride]
            is_clear[stride:] = both
            is_clear[:-stride] &= both
        layers += is_clear.view(np.uint8)
    return layers
