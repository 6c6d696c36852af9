"""Stage 3: blends each tile's list into its pixels, front to back."""

from __future__ import annotations

import numpy as np

from ... import spec
from ...arrays import Array
from .preprocess import Ellipses
from .sort import TileLists

TILE = spec.TILE
TILE_SIZE = (TILE, TILE)

# One step blends this many ellipses into each of this many tiles: arrays that fit in the cache.
_ELLIPSES_AT_ONCE = 16
_TILES_AT_ONCE = 128

_PIXEL_CENTRES = np.arange(TILE) + 0.5


class Canvas:
    """An unfinished image, tile by tile: the colour so far, and the light still let through."""

    def __init__(self, width: int, height: int, depth_mode: str | None = None) -> None:
        self.width, self.height = width, height
        self.grid = (-(-width // TILE), -(-height // TILE))
        tile_count = self.grid[0] * self.grid[1]
        self.color = np.zeros((tile_count, TILE * TILE, 3), np.float32)
        self.transmittance = np.ones((tile_count, TILE * TILE), np.float32)
        self.depth_mode = depth_mode
        self.depth = np.zeros_like(self.transmittance) if depth_mode else np.empty(0)

    def is_open(self, tiles: Array | slice = slice(None)) -> Array:
        return self.transmittance[tiles].max(axis=1) >= spec.REFERENCE_MIN_TRANSMITTANCE

    def as_image(self, tiled: Array) -> Array:
        across, down = self.grid
        rows = tiled.reshape(down, across, TILE, TILE, -1).swapaxes(1, 2)
        return rows.reshape(down * TILE, across * TILE, -1)[: self.height, : self.width]

    def over(self, background: tuple[float, ...]) -> Array:
        """The finished image, as float32 in 0..1."""
        behind = self.transmittance[:, :, None] * np.array(background, np.float32)
        return np.clip(self.as_image(self.color + behind), 0, 1)

    def alpha(self) -> Array:
        return 1 - self.as_image(self.transmittance)[:, :, 0]

    def finished_depth(self) -> Array:
        depth = self.as_image(self.depth)[:, :, 0]
        return (
            depth / np.maximum(self.alpha(), 1e-9)
            if self.depth_mode == "expected"
            else depth.copy()
        )

    def add(self, tiles: Array, alpha: Array, color: Array, depth: Array) -> None:
        """Blends (layers, tiles) splats, of (layers, tiles, pixels) alpha, behind what is there."""
        weight, transmittance = blend(alpha, self.transmittance[tiles])
        self.transmittance[tiles] = transmittance[-1]
        self.color[tiles] += weight.transpose(1, 2, 0) @ color.swapaxes(0, 1)
        if self.depth_mode == "median":
            is_in_front = transmittance > 0.5
            weight = is_in_front[:-1] & ~is_in_front[1:]
        if self.depth_mode:
            self.depth[tiles] += np.einsum("ltp,lt->tp", weight, depth)


def rasterize(ellipses: Ellipses, lists: TileLists, canvas: Canvas) -> None:
    """Blends the listed ellipses behind what the canvas already holds."""
    cursor, end = lists.start[:-1].copy(), lists.start[1:]
    tiles = np.arange(len(cursor))
    while len(tiles := tiles[(cursor[tiles] < end[tiles]) & canvas.is_open(tiles)]):
        for group in np.array_split(tiles, -(-len(tiles) // _TILES_AT_ONCE)):
            slots = cursor[group] + np.arange(_ELLIPSES_AT_ONCE)[:, None]
            batch = ellipses.take(lists.ellipse[np.minimum(slots, end[group] - 1)])
            batch.opacity[slots >= end[group]] = 0
            row, column = np.divmod(group[:, None], canvas.grid[0])
            alpha = alphas(batch, column * TILE + _PIXEL_CENTRES, row * TILE + _PIXEL_CENTRES)
            canvas.add(group, alpha, batch.color, batch.depth)
        cursor[tiles] += _ELLIPSES_AT_ONCE


@np.errstate(over="ignore")  # far from a tiny splat the exponent is -inf
def alphas(ellipses: Ellipses, x: Array, y: Array) -> Array:
    """Alpha of (...) ellipses on the grid of columns `x` and rows `y`, as (..., pixels)."""
    dx, dy = x - ellipses.centre[..., :1], y - ellipses.centre[..., 1:]
    a, b, c = np.split(ellipses.falloff, 3, axis=-1)
    # Large terms cancel in float64, at the first column; the rest needs only float32.
    at_first_column = (a * dx[..., :1] + b * dy).astype(np.float32)
    along_row = (a * (dx - dx[..., :1])).astype(np.float32)
    row_peak = (ellipses.opacity[..., None] * np.exp(-((c * dy) ** 2))).astype(np.float32)

    exponent = at_first_column[..., :, None] + along_row[..., None, :]
    exponent *= -exponent
    alpha = np.exp(exponent, out=exponent)
    alpha *= row_peak[..., :, None]
    alpha *= alpha >= np.float32(spec.MIN_ALPHA)
    np.minimum(alpha, np.float32(spec.MAX_ALPHA), out=alpha)
    return alpha.reshape(*alpha.shape[:-2], x.shape[-1] * y.shape[-1])


def blend(alpha: Array, incoming: Array) -> tuple[Array, Array]:
    """Each layer's share of its pixels, and the transmittance before each and after the last."""
    weight = np.empty_like(alpha)
    transmittance = np.empty((len(alpha) + 1, *incoming.shape), np.float32)
    transmittance[0] = incoming
    for layer in range(len(alpha)):
        np.multiply(alpha[layer], transmittance[layer], out=weight[layer])
        np.subtract(transmittance[layer], weight[layer], out=transmittance[layer + 1])
    return weight, transmittance
