"""How far apart two pictures are. Each is (height, width, channels): uint8, or floats in 0..1."""

from __future__ import annotations

import math

import numpy as np

from .arrays import Array
from .errors import SplatError

SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
SSIM_C1 = 0.01**2
SSIM_C2 = 0.03**2

_BAND = 32  # rows blurred by one matrix product


def psnr(image: Array, reference: Array) -> float:
    """In decibels, and infinite for equal pictures."""
    error = np.square(np.subtract(*_levels(image, reference))).mean(dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf


def mean_error(image: Array, reference: Array) -> float:
    """The mean absolute difference, of 255."""
    return float(np.abs(np.subtract(*_levels(image, reference))).mean(dtype=np.float64))


def ssim(image: Array, reference: Array) -> float:
    """Wang et al. (2004): the mean over channels, and over the windows that lie wholly inside."""
    a, b = _levels(image, reference)
    height, width, channels = a.shape
    down, across = _blur_matrix(height), _blur_matrix(width)
    total = count = 0.0
    for strip_a, strip_b in zip(_strips(a, down), _strips(b, down)):
        # Centred, so that float32 keeps the variance of a flat, bright patch.
        total_level, gap = (strip_a + strip_b) / 255 - 1, (strip_a - strip_b) / 255
        moments = np.stack([total_level, gap, total_level**2, gap**2], axis=1)
        columns = _blurred(moments, down).reshape(-1, 4, width, channels).transpose(2, 1, 0, 3)
        blurred = np.concatenate([_blurred(part, across) for part in _strips(columns, across)])
        mean_total, mean_gap, square_total, square_gap = np.moveaxis(blurred, 1, 0)
        # With s = a + b and d = a - b: 2ab = (s² - d²) / 2, and a² + b² = (s² + d²) / 2.
        light = _likeness((mean_total + 1) ** 2, mean_gap**2, SSIM_C1)
        structure = _likeness(square_total - mean_total**2, square_gap - mean_gap**2, SSIM_C2)
        total += (light * structure).sum(dtype=np.float64)
        count += light.size
    return float(total / count)


def _likeness(of_total: Array, of_gap: Array, constant: float) -> Array:
    return (of_total - of_gap + 2 * constant) / (of_total + of_gap + 2 * constant)


def _blur_matrix(side: int) -> Array:
    """A window on each row. A product with it is several times quicker than a filter."""
    taps = min(SSIM_WINDOW, side)
    window = np.exp(-0.5 * ((np.arange(taps) - (taps - 1) / 2) / SSIM_SIGMA) ** 2)
    rows = [np.pad(window / window.sum(), (row, _BAND - 1 - row)) for row in range(_BAND)]
    return np.array(rows, np.float32)


def _strips(values: Array, blur: Array) -> list[Array]:
    """Overlapping runs of rows, which between them hold each window once."""
    overlap = blur.shape[1] - _BAND
    return [values[top : top + _BAND + overlap] for top in range(0, len(values) - overlap, _BAND)]


def _blurred(strip: Array, blur: Array) -> Array:
    rows = len(strip) - (blur.shape[1] - _BAND)
    return np.tensordot(blur[:rows, : len(strip)], strip, axes=1)


def _levels(image: Array, reference: Array) -> list[Array]:
    if image.shape != reference.shape or image.ndim != 3:
        raise SplatError(
            "Two pictures of one shape (height, width, channels) are needed, "
            f"not {image.shape} and {reference.shape}."
        )
    return [
        np.multiply(each, 1 if each.dtype == np.uint8 else 255, dtype=np.float32)
        for each in (image, reference)
    ]
