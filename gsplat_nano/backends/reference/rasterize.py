"""Stage 3: blends each tile's list into its pixels, front to back."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ... import spec
from ...lenses import Lens
from ...support.arrays import Array, row_slices
from ...support.stopping import stop_if_unwanted
from ..cuts import COVER_CELL, COVER_SAMPLES, COVER_STRIDE, cover_shape
from .preprocess import Ellipses
from .sort import TileLists

TILE = spec.TILE
TILE_SIZE = (TILE, TILE)

# One step blends this many (tile, ellipse) pairs: arrays that fit in the cache. It takes few layers
# of each list while many tiles are open, since a tile can only close between steps.
_PAIRS_AT_ONCE = 4096
_LAYERS = (16, 256)

_PIXELS = np.arange(TILE) + 0.5  # their centres, from a tile's corner
_PIXEL_GRID = np.array([np.tile(_PIXELS, TILE), np.repeat(_PIXELS, TILE)], np.float32)
_INVISIBLE = 1e-30  # an opacity with a finite logarithm

# For each pair of a tile's pixels.
_COVER_SAMPLE = np.tile(np.arange(COVER_SAMPLES).reshape(COVER_CELL, 2), (2, 2)).ravel()
_COVER_LEVELS = ((COVER_STRIDE * _COVER_SAMPLE % COVER_SAMPLES + 0.5) / COVER_SAMPLES) ** 2


class Canvas:
    """An unfinished image, tile by tile: the colour so far, and the transmittance."""

    def __init__(
        self, lens: Lens, depth_mode: str | None = None, notes_cover: bool = False
    ) -> None:
        self.size = width, height = lens.width, lens.height
        self.grid = (-(-width // TILE), -(-height // TILE))
        tile_count = self.grid[0] * self.grid[1]
        self.corners = TILE * np.column_stack(np.divmod(range(tile_count), self.grid[0])[::-1])
        self.color = np.zeros((tile_count, TILE * TILE, 3), np.float32)
        self.transmittance = np.ones((tile_count, TILE * TILE), np.float32)
        self.depth_mode = depth_mode
        self.depth = np.zeros_like(self.transmittance) if depth_mode else np.empty(0)
        self._median_slot = np.full(self.depth.shape, -1, np.int32)
        self._cover = np.zeros((tile_count, TILE * TILE // 2), np.float32) if notes_cover else None
        self.lens = lens

    def is_open(self, tiles: Array | slice = slice(None)) -> Array:
        return self.transmittance[tiles].max(axis=1) >= spec.REFERENCE_MIN_TRANSMITTANCE

    def over(self, background: tuple[float, ...]) -> Array:
        """The finished image, as float32 in 0..1."""
        behind = self.transmittance[:, :, None] * np.array(background, np.float32)
        return np.clip(untiled(self.color + behind, *self.size), 0, 1)

    def alpha(self) -> Array:
        return 1 - untiled(self.transmittance, *self.size)

    def median_slots(self) -> Array:
        """-1 where a pixel has none."""
        return untiled(self._median_slot, *self.size)

    def finished_depth(self) -> Array:
        depth = untiled(self.depth, *self.size)
        if self.depth_mode == "expected":
            return depth / np.maximum(self.alpha(), 1e-9)
        return depth.copy()

    def cover(self) -> Array:
        """As backends/cuts.py defines it. A sample that was never reached is infinite."""
        assert self._cover is not None
        depths = np.where(self.transmittance[:, 1::2] > _COVER_LEVELS, np.inf, self._cover)
        by_cell = depths.reshape(*self.grid[::-1], 2, COVER_CELL, 2, 2).transpose(0, 2, 1, 4, 3, 5)
        return by_cell.reshape(cover_shape(*self.size))

    def clear_blind_pixels(self) -> None:
        """Removes what spilled onto pixels that have no ray."""
        is_blind = np.isnan(_tiled_rays(self.lens)[2])
        self.color[is_blind], self.transmittance[is_blind] = 0, 1
        if self.depth_mode:
            self.depth[is_blind], self._median_slot[is_blind] = 0, -1

    def add(self, tiles: Array, batch: Ellipses) -> None:
        """Blends (layers, tiles) ellipses, placed from their tiles' corners, behind the rest."""
        weight, transmittance = blend(alphas(batch, _PIXELS, _PIXELS), self.transmittance[tiles])
        self.transmittance[tiles] = transmittance[-1]
        self.color[tiles] += weight.transpose(1, 2, 0) @ batch.color.swapaxes(0, 1)
        if self._cover is not None:
            above = (transmittance[:-1, :, 1::2] > _COVER_LEVELS).sum(axis=0, dtype=np.int32)
            last = batch.sort_depth.take((above - 1) * len(tiles) + np.arange(len(tiles))[:, None])
            self._cover[tiles] = np.where(above, last, self._cover[tiles])
        if self.depth_mode == "median":
            tile, pixel = np.nonzero((transmittance[0] > 0.5) & (transmittance[-1] <= 0.5))
            layer = np.count_nonzero(transmittance[1:, tile, pixel] > 0.5, axis=0)
            median = Ellipses(*(field[layer, tile] for field in batch))
            rays = _tiled_rays(self.lens)[:, tiles[tile], pixel, None].astype(np.float64)
            depth = median.depths_at(_PIXEL_GRID[:, pixel, None], rays, self.lens.is_parallel)
            self.depth[tiles[tile], pixel] = depth[:, 0]
            self._median_slot[tiles[tile], pixel] = median.slot
        elif self.depth_mode == "expected":
            rays = _tiled_rays(self.lens)[:, tiles]
            depth = batch.depths_at(_PIXEL_GRID, rays, self.lens.is_parallel)
            self.depth[tiles] += np.einsum("ltp,ltp->tp", weight, depth)


@lru_cache(maxsize=8)
def _tiled_rays(lens: Lens) -> Array:
    """(3, tiles, pixels)."""
    rays = np.pad(
        lens.pixel_rays(), [(0, -lens.height % TILE), (0, -lens.width % TILE), (0, 0)], "edge"
    )
    by_tile = rays.reshape(len(rays) // TILE, TILE, -1, TILE, 3).transpose(4, 0, 2, 1, 3)
    return by_tile.reshape(3, -1, TILE * TILE)


def untiled(tiled: Array, width: int, height: int) -> Array:
    """(tiles, pixels, ...) values as an image."""
    across, channels = -(-width // TILE), tiled.shape[2:]
    rows = tiled.reshape(-1, across, TILE, TILE, *channels).swapaxes(1, 2)
    return rows.reshape(-1, across * TILE, *channels)[:height, :width]


def rasterize(ellipses: Ellipses, lists: TileLists, canvas: Canvas) -> None:
    """Blends the listed ellipses behind what the canvas already holds."""
    cursor, end = lists.start[:-1].copy(), lists.start[1:]
    tiles = np.arange(len(cursor))
    while len(tiles := tiles[(cursor[tiles] < end[tiles]) & canvas.is_open(tiles)]):
        layers = int(np.clip(_PAIRS_AT_ONCE // len(tiles), *_LAYERS))
        for part in row_slices(len(tiles), _PAIRS_AT_ONCE // layers):
            stop_if_unwanted()
            group = tiles[part]
            longest = (end[group] - cursor[group]).max()
            slots = cursor[group] + np.arange(min(layers, longest))[:, None]
            batch = ellipses.take(lists.ellipse.take(np.minimum(slots, end[group] - 1)))
            batch.opacity[slots >= end[group]] = _INVISIBLE
            batch.bend(canvas.corners[group], canvas.lens)
            batch.centre[:] -= canvas.corners[group]
            canvas.add(group, batch)
        cursor[tiles] += layers


@np.errstate(over="ignore")  # far from a tiny splat the exponent is -inf
def alphas(ellipses: Ellipses, x: Array, y: Array) -> Array:
    """Alpha of (...) ellipses on a small grid of columns `x` and rows `y`, as (..., pixels)."""
    a, b, c = np.moveaxis(ellipses.falloff, -1, 0)
    dx, dy = x[0] - ellipses.centre[..., 0], y[0] - ellipses.centre[..., 1]
    u, v = a * dx + b * dy, c * dy
    # i columns and j rows on, log(alpha) = log(opacity) - (u + a i + b j)² - (v + c j)². Multiplied
    # out, that is one matrix product. Its large terms cancel, so it needs float64.
    i, j = np.tile(x - x[0], len(y)), np.repeat(y - y[0], len(x))
    powers = np.stack([np.ones_like(i), -2 * i, -2 * j, -i * i, -2 * i * j, -j * j])
    at_first = np.log(ellipses.opacity) - u * u - v * v
    factors = np.stack([at_first, u * a, u * b + v * c, a * a, a * b, b * b + c * c], axis=-1)

    alpha = np.exp(factors @ powers, dtype=np.float32)
    # numpy is five times as slow with one number as with an array.
    np.minimum(alpha, np.full(alpha.shape[1:], spec.MAX_ALPHA, np.float32), out=alpha)
    alpha *= alpha >= np.float32(spec.MIN_ALPHA)
    return alpha


def blend(alpha: Array, incoming: Array) -> tuple[Array, Array]:
    """Each layer's share of its pixels, and the transmittance before each and after the last."""
    weight = np.empty_like(alpha)
    transmittance = np.empty((len(alpha) + 1, *incoming.shape), np.float32)
    transmittance[0] = incoming
    for layer in range(len(alpha)):
        np.multiply(alpha[layer], transmittance[layer], out=weight[layer])
        np.subtract(transmittance[layer], weight[layer], out=transmittance[layer + 1])
    return weight, transmittance
