"""Converts linear colours to sRGB, the colour space in which splats are blended."""

from __future__ import annotations

import numpy as np

from ...geometry.sh import color_of_dc, dc_of_color
from ...support.arrays import Array

LINEAR_RGB, ACESCG = "linear RGB", "ACEScg"

_TO_LINEAR_RGB = {
    LINEAR_RGB: np.eye(3),
    ACESCG: np.array(
        [
            [1.70505, -0.62179, -0.08326],
            [-0.13026, 1.14080, -0.01055],
            [-0.02400, -0.12897, 1.15297],
        ]
    ),
}
_KNEE = 0.0031308  # below it, sRGB's transfer function is linear


def to_srgb(appearance: Array, space: str) -> Array:
    """The higher SH bands are multiplied by the transfer function's slope at the base colour."""
    linear = (appearance @ _TO_LINEAR_RGB[space].T).astype(np.float32)
    if linear.ndim == 2:
        return _transfer_function(linear)
    base = color_of_dc(linear[:, 0])
    linear[:, 1:] *= (1.055 / 2.4 * np.maximum(base, _KNEE) ** (1 / 2.4 - 1))[:, None]
    linear[:, 0] = dc_of_color(_transfer_function(base))
    return linear


def srgb_to_linear(colors: Array) -> Array:
    """For colours from 0 to 1."""
    return np.where(colors <= 12.92 * _KNEE, colors / 12.92, ((colors + 0.055) / 1.055) ** 2.4)


def _transfer_function(linear: Array) -> Array:
    return np.where(linear <= _KNEE, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
