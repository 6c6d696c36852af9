"""Image metrics. Each picture is (height, width, channels): uint8, or floats from 0 to 1."""

from __future__ import annotations

import math
from itertools import product
from typing import Iterator

import numpy as np

from ..errors import SplatError
from ..spec import SSIM_C1, SSIM_C2, SSIM_SIGMA, SSIM_WINDOW
from ..support.arrays import Array, row_slices

# SSIM is computed in patches with this many windows a side. Larger matrix products would start
# BLAS's threads, which are slower here.
_PATCH = 52


def psnr(image: Array, reference: Array) -> float:
    """The peak signal-to-noise ratio in decibels. It is infinite for equal pictures."""
    error = np.square(np.subtract(*_scaled_to_255(image, reference))).mean(dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf


def mean_error(image: Array, reference: Array) -> float:
    """The mean absolute error, on a scale of 0 to 255."""
    return float(np.abs(np.subtract(*_scaled_to_255(image, reference))).mean(dtype=np.float64))


def ssim(image: Array, reference: Array, where: Array | None = None) -> float:
    """Structural similarity (Wang et al. 2004), averaged over channels and complete windows.

    With `where`, a boolean for each pixel, only the windows wholly within it count, if any are.
    """
    a, b = (levels.transpose(2, 0, 1) for levels in _scaled_to_255(image, reference))
    total = count = 0.0
    for (rows, down), (columns, across) in product(*map(_patches, a.shape[1:])):
        patch_a, patch_b = a[:, rows, columns].copy(), b[:, rows, columns].copy()
        # Centred, so that float32 keeps the variance of a flat, bright patch.
        sums, differences = (patch_a + patch_b) / 255 - 1, (patch_a - patch_b) / 255
        moments = np.array([sums, differences, sums**2, differences**2])
        mean_s, mean_d, mean_ss, mean_dd = down.T @ moments @ across
        # With s = a + b and d = a - b: 2ab = (s² - d²) / 2, and a² + b² = (s² + d²) / 2.
        luminance = _similarity((mean_s + 1) ** 2, mean_d**2, SSIM_C1)
        contrast_structure = _similarity(mean_ss - mean_s**2, mean_dd - mean_d**2, SSIM_C2)
        scores = luminance * contrast_structure
        if where is not None:
            scores = scores[:, down.T @ ~where[rows, columns] @ across == 0]
        total += float(scores.sum())
        count += scores.size
    return total / count if count else ssim(image, reference)


def _similarity(of_sum: Array, of_difference: Array, constant: float) -> Array:
    return (of_sum - of_difference + 2 * constant) / (of_sum + of_difference + 2 * constant)


def _patches(side: int) -> Iterator[tuple[slice, Array]]:
    """Splits one side into overlapping ranges of pixels, so that each window is in one range.

    Each has a matrix whose columns are its Gaussian windows: a product is faster than a filter.
    """
    taps = min(SSIM_WINDOW, side)
    window = np.exp(-0.5 * ((np.arange(taps) - (taps - 1) / 2) / SSIM_SIGMA) ** 2)
    blur = np.zeros((_PATCH + taps - 1, _PATCH), np.float32)
    for column in range(_PATCH):
        blur[column : column + taps, column] = window / window.sum()
    for windows in row_slices(side - taps + 1, _PATCH):
        count = windows.stop - windows.start
        yield slice(windows.start, windows.stop + taps - 1), blur[: count + taps - 1, :count]


def _scaled_to_255(image: Array, reference: Array) -> list[Array]:
    if image.shape != reference.shape or image.ndim != 3:
        raise SplatError(
            "Two pictures of one shape (height, width, channels) are needed, "
            f"not {image.shape} and {reference.shape}."
        )
    return [
        np.multiply(each, 1 if each.dtype == np.uint8 else 255, dtype=np.float32)
        for each in (image, reference)
    ]
