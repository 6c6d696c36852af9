"""Enlarges a picture that was drawn smaller to save time."""

from __future__ import annotations

import numpy as np

from ...support.arrays import Array, row_slices

_VALUES_AT_ONCE = 1 << 16  # they stay in the cache. No lower resolution saves this stage's time


def enlarged(image: Array, width: int, height: int, is_depth: bool) -> Array:
    """Bilinear. Depths are not mixed, which would put points between two surfaces."""
    (left, across), (top, down) = _places(image.shape[1], width), _places(image.shape[0], height)
    if is_depth:
        return image.take(left + (across >= 0.5), axis=1).take(top + (down >= 0.5), axis=0)
    columns = _mixed(image.astype(np.float32).swapaxes(0, 1), left, across)
    wide = np.ascontiguousarray(columns.swapaxes(0, 1))
    result = np.empty((height, *wide.shape[1:]), image.dtype)
    for rows in row_slices(height, _VALUES_AT_ONCE // wide[0].size + 1):
        values = _mixed(wide, top[rows], down[rows])
        if image.dtype == np.uint8:
            values += 0.5
        result[rows] = values
    return result


def _places(old_size: int, size: int) -> tuple[Array, Array]:
    """For each new pixel, the old one before it, and its share of the way to the next."""
    step = np.float32(old_size) / np.float32(size)
    places = ((np.arange(size, dtype=np.float32) + 0.5) * step - 0.5).clip(0, old_size - 1)
    return places.astype(np.intp), places - np.floor(places)


def _mixed(rows: Array, first: Array, share: Array) -> Array:
    near, mixed = rows.take(first, axis=0), rows.take(first + 1, axis=0, mode="clip")
    mixed -= near
    mixed *= share.reshape(-1, *[1] * (rows.ndim - 1))
    mixed += near
    return mixed
