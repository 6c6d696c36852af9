"""Enlarges a picture that was drawn smaller to save time."""

from __future__ import annotations

import numpy as np

from ...support.arrays import Array


def enlarged(image: Array, width: int, height: int, is_depth: bool) -> Array:
    """Bilinear. Depths are not mixed, which would put points between two surfaces."""
    values = image.astype(np.float32)
    for axis, size in (1, width), (0, height):
        last, step = image.shape[axis] - 1, np.float32(image.shape[axis]) / np.float32(size)
        places = ((np.arange(size, dtype=np.float32) + 0.5) * step - 0.5).clip(0, last)
        first = places.astype(np.intp)
        share = (places - np.floor(places)).reshape(-1, *[1] * (image.ndim - axis - 1))
        near, far = values.take(first, axis), values.take(np.minimum(first + 1, last), axis)
        values = np.where(share < 0.5, near, far) if is_depth else near + share * (far - near)
    return (values + 0.5).astype(np.uint8) if image.dtype == np.uint8 else values
