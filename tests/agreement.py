"""How closely two 8-bit pictures of one view must agree."""

import numpy as np


def psnr(image, expected):
    squared_error = np.mean((image.astype(np.float64) - expected) ** 2)
    return 10 * np.log10(255**2 / squared_error) if squared_error else np.inf


def levels_apart(image, expected):
    assert image.shape == expected.shape
    assert image.dtype == expected.dtype == np.uint8
    return np.abs(image.astype(np.int16) - expected)


def assert_same_picture(image, expected):
    """The bound between the two back ends."""
    assert levels_apart(image, expected).max() <= 2
    assert psnr(image, expected) >= 55


def assert_matches_golden(image, golden):
    """The bound against other renderers, which cut splats off at their tile grid."""
    assert np.mean(levels_apart(image, golden) <= 3) >= 0.999
    assert psnr(image, golden) >= 50
