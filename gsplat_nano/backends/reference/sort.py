"""Stage 2: lists, for each tile, the ellipses that may touch it, nearest first."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...support.arrays import Array
from .preprocess import Ellipses


class TileLists(NamedTuple):
    """Tile t, counted row by row, holds ellipse[start[t] : start[t + 1]]."""

    start: Array
    ellipse: Array


def depth_order(ellipses: Ellipses) -> Array:
    """Nearest first, and ties in the scene's order."""
    # Depths are above zero, so their bits sort as they do. A stable argsort is far slower.
    keys = ellipses.sort_depth.view(np.int32).astype(np.int64) << 32
    return np.sort(keys | np.arange(len(keys))).astype(np.int32)


def depth_slabs(ellipses: Ellipses, tile_size: tuple[int, int], max_pairs: int) -> list[Array]:
    """The depth order, cut into runs of about `max_pairs` (tile, ellipse) pairs."""
    order = depth_order(ellipses)
    _, _, across, down = tile_rectangles(ellipses.box, tile_size)
    slab = np.cumsum((across * down)[order], dtype=np.int64) // max_pairs
    return np.split(order, np.flatnonzero(np.diff(slab)) + 1)


def list_by_tile(boxes: Array, tile_size: tuple[int, int], grid: tuple[int, int]) -> TileLists:
    """Each tile's list keeps the order of `boxes`. Sizes are (across, down)."""
    left, top, across, down = tile_rectangles(boxes, tile_size)
    # Each box is cut into rows of tiles, and each row into tiles.
    owner = np.arange(len(boxes), dtype=np.int32).repeat(down)
    tile = _runs(_runs(top, down) * grid[0] + left[owner], across[owner])
    tile_count = grid[0] * grid[1]
    # numpy sorts 16-bit keys by radix.
    order = np.argsort(tile.astype(np.min_scalar_type(tile_count)), kind="stable")
    start = np.concatenate([[0], np.cumsum(np.bincount(tile, minlength=tile_count))])
    return TileLists(start, owner.repeat(across[owner])[order])


def tile_rectangles(boxes: Array, tile_size: tuple[int, int]) -> tuple[Array, Array, Array, Array]:
    """Each box's first tile's column and row, and how many tiles it spans across and down."""
    left, top, right, bottom = (edge // side for edge, side in zip(boxes.T, tile_size * 2))
    return left, top, right - left + 1, bottom - top + 1


def _runs(starts: Array, lengths: Array) -> Array:
    """range(start, start + length) of each, end to end."""
    offsets = (starts - np.cumsum(lengths, dtype=np.int32) + lengths).repeat(lengths)
    return offsets + np.arange(len(offsets), dtype=np.int32)
