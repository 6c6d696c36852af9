"""Stage 2: lists, for each tile, the ellipses that may touch it, nearest first."""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from ...arrays import Array
from .preprocess import Ellipses


class TileLists(NamedTuple):
    """Tile t, counted row by row, holds ellipse[start[t] : start[t + 1]]."""

    start: Array
    ellipse: Array


def depth_order(ellipses: Ellipses) -> Array:
    """Nearest first, and ties in the scene's order."""
    return np.argsort(ellipses.depth, kind="stable")


def depth_slabs(ellipses: Ellipses, tile_size: tuple[int, int], max_pairs: int) -> Iterator[Array]:
    """The depth order, cut into runs of about `max_pairs` (tile, ellipse) pairs."""
    order = depth_order(ellipses)
    _, extent = _tile_rectangles(ellipses.box[order], tile_size)
    slab = np.cumsum(extent.prod(axis=1)) // max_pairs
    return iter(np.split(order, np.flatnonzero(np.diff(slab)) + 1))


def list_by_tile(boxes: Array, tile_size: tuple[int, int], grid: tuple[int, int]) -> TileLists:
    """Each tile's list keeps the order of `boxes`. Sizes are (across, down)."""
    corner, extent = _tile_rectangles(boxes, tile_size)
    counts = extent.prod(axis=1)
    ellipse = np.repeat(np.arange(len(boxes)), counts)
    nth = np.arange(len(ellipse)) - (np.cumsum(counts) - counts)[ellipse]
    down, across = np.divmod(nth, extent[ellipse, 0])
    tile = (corner[ellipse, 1] + down) * grid[0] + corner[ellipse, 0] + across
    tile_count = grid[0] * grid[1]
    # numpy sorts 16-bit keys by radix.
    order = np.argsort(tile.astype(np.min_scalar_type(tile_count)), kind="stable")
    start = np.concatenate([[0], np.cumsum(np.bincount(tile, minlength=tile_count))])
    return TileLists(start, ellipse[order])


def _tile_rectangles(boxes: Array, tile_size: tuple[int, int]) -> tuple[Array, Array]:
    corner = boxes[:, :2] // tile_size
    return corner, boxes[:, 2:] // tile_size - corner + 1
