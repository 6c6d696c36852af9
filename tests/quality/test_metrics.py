import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import gsplat_nano as gn
from gsplat_nano.quality.metrics import mean_error, psnr, ssim


def pair(height, width, contrast=255):
    rng = np.random.RandomState(0)
    image = 255 - rng.randint(contrast + 1, size=(height, width, 3))
    noisy = image + rng.randint(-contrast // 3, contrast // 3 + 1, image.shape)
    return image.astype(np.uint8), noisy.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("contrast", [255, 3])
@pytest.mark.parametrize("size", [(11, 11), (62, 63), (75, 131)])
def test_agrees_with_scikit_image(size, contrast):
    a, b = pair(*size, contrast)
    expected = structural_similarity(
        a, b, channel_axis=2, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )
    assert ssim(a, b) == pytest.approx(expected, abs=1e-4)
    assert psnr(a, b) == pytest.approx(peak_signal_noise_ratio(a, b))


def test_floats_score_as_their_bytes_do():
    a, b = pair(20, 30)
    for metric in (psnr, ssim, mean_error):
        assert metric(a / 255, b) == pytest.approx(metric(a, b), rel=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (4, 50), (30, 30)])
def test_equal_and_opposite_pictures_of_any_size(size):
    image, _ = pair(*size)
    assert (psnr(image, image), mean_error(image, image)) == (math.inf, 0)
    assert ssim(image, image) == pytest.approx(1)
    black, white = np.zeros_like(image), np.full_like(image, 255)
    assert (psnr(black, white), mean_error(black, white)) == (0, 255)


def test_shapes_must_match():
    with pytest.raises(gn.SplatError, match=r"\(4, 4, 3\) and \(1, 4, 3\)"):
        psnr(pair(4, 4)[0], pair(1, 4)[0])
