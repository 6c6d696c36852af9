"""How far apart two pictures are. Each is (height, width, channels): uint8, or floats in 0..1."""

from __future__ import annotations

import math
from itertools import product
from typing import Iterator

import numpy as np

from ..errors import SplatError
from ..spec import SSIM_C1, SSIM_C2, SSIM_SIGMA, SSIM_WINDOW
from ..support.arrays import Array, row_slices

# Windows a side in one patch. Larger products would wake BLAS's threads, which only cost time here.
_PATCH = 52


def psnr(image: Array, reference: Array) -> float:
    """In decibels, and infinite for equal pictures."""
    error = np.square(np.subtract(*_levels(image, reference))).mean(dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf


def mean_error(image: Array, reference: Array) -> float:
    """The mean absolute difference, of 255."""
    return float(np.abs(np.subtract(*_levels(image, reference))).mean(dtype=np.float64))


def ssim(image: Array, reference: Array) -> float:
    """Wang et al. (2004): the mean over channels, and over the windows that lie wholly inside."""
    a, b = (levels.transpose(2, 0, 1) for levels in _levels(image, reference))
    total = count = 0.0
    for (rows, down), (columns, across) in product(*map(_patches, a.shape[1:])):
        patch_a, patch_b = a[:, rows, columns].copy(), b[:, rows, columns].copy()
        # Centred, so that float32 keeps the variance of a flat, bright patch.
        total_level, gap = (patch_a + patch_b) / 255 - 1, (patch_a - patch_b) / 255
        moments = np.array([total_level, gap, total_level**2, gap**2])
        mean_total, mean_gap, square_total, square_gap = down.T @ moments @ across
        # With s = a + b and d = a - b: 2ab = (s² - d²) / 2, and a² + b² = (s² + d²) / 2.
        light = _likeness((mean_total + 1) ** 2, mean_gap**2, SSIM_C1)
        structure = _likeness(square_total - mean_total**2, square_gap - mean_gap**2, SSIM_C2)
        total += float((light * structure).sum())
        count += light.size
    return total / count


def _likeness(of_total: Array, of_gap: Array, constant: float) -> Array:
    return (of_total - of_gap + 2 * constant) / (of_total + of_gap + 2 * constant)


def _patches(side: int) -> Iterator[tuple[slice, Array]]:
    """Overlapping runs of pixels that between them hold each window once.

    Each comes with a matrix whose columns are its windows: a product is quicker than a filter.
    """
    taps = min(SSIM_WINDOW, side)
    window = np.exp(-0.5 * ((np.arange(taps) - (taps - 1) / 2) / SSIM_SIGMA) ** 2)
    blur = np.zeros((_PATCH + taps - 1, _PATCH), np.float32)
    for column in range(_PATCH):
        blur[column : column + taps, column] = window / window.sum()
    for windows in row_slices(side - taps + 1, _PATCH):
        count = windows.stop - windows.start
        yield slice(windows.start, windows.stop + taps - 1), blur[: count + taps - 1, :count]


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
