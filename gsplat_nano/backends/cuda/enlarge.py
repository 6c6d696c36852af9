"""Enlarges a frame's outputs on the GPU."""

from __future__ import annotations

import numpy as np

from .compile import ENLARGE
from .constants import BLOCK, ENLARGED_ROWS
from .device import Device, DeviceArray


def enlarged(
    device: Device, image: DeviceArray, width: int, height: int, is_depth: bool
) -> DeviceArray:
    """It is queued, and not yet finished."""
    result = device.empty((height, width, *image.shape[2:]), image.dtype.type)
    blocks = -(-width // BLOCK) * -(-height // ENLARGED_ROWS)
    source, size = (map(np.uint32, each.shape[1::-1]) for each in (image, result))
    if image.dtype == np.uint8:
        device.kernel(ENLARGE, "enlarge_bytes")(blocks, image, *source, result, *size)
    else:
        kinds = np.uint32(3 if image.ndim == 3 else 1), np.uint32(is_depth)
        device.kernel(ENLARGE, "enlarge_floats")(blocks, image, *source, result, *size, *kinds)
    return result
