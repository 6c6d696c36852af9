"""Cuts a large set of points into compact blocks, which are then worked on one at a time."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ..support.arrays import Array, row_slices

_SAMPLES_PER_BLOCK = 256


def spatial_blocks(points: Array, size: int) -> Iterator[Array]:
    """The rows of each block: about `size` at most. The blocks are the cells of a k-d tree.

    `points` (N, 3) may be a memory map. It is read once, and two bytes are kept for each point.
    """
    depth = ((len(points) - 1) // size).bit_length()
    axes, planes = _median_splits(np.array(points[:: max(size // _SAMPLES_PER_BLOCK, 1)]), depth)
    cell_of = np.empty(len(points), np.uint16)
    for rows in row_slices(len(points)):
        cells = np.ones(rows.stop - rows.start, np.intp)
        for _ in range(depth):
            along = np.take_along_axis(points[rows], axes[cells, None], axis=1)[:, 0]
            cells = 2 * cells + (along > planes[cells])
        cell_of[rows] = cells - 2**depth
    for cell in range(2**depth):
        members = np.flatnonzero(cell_of == cell)
        if len(members):  # coincident points can leave one cell empty, and overfill another
            yield from np.array_split(members, max(round(len(members) / size), 1))


def _median_splits(sample: Array, depth: int) -> tuple[Array, Array]:
    """The axis and the place of the plane that splits cell i into the cells 2i and 2i + 1."""
    axes, planes = np.zeros(2**depth, np.intp), np.zeros(2**depth, sample.dtype)
    cells = {1: sample}
    for cell in range(1, 2**depth):
        points = cells.pop(cell)
        low, high = np.percentile(points.astype(np.float64), [10, 90], axis=0)
        axis = axes[cell] = np.argmax(high - low)
        points = points[np.argsort(points[:, axis], kind="stable")]
        cells[2 * cell], cells[2 * cell + 1] = np.array_split(points, 2)
        planes[cell] = cells[2 * cell][-1, axis]
    return axes, planes
