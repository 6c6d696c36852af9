import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture
from tests.backends.oracle import oracle
from tests.backends.scenes import camera, random_scene, splats
from tests.data import data_path, data_scene, golden_case

CENTRED = gn.Camera(33, 33, 33, 33)


@pytest.mark.parametrize("kind", ["median", "expected"])
def test_depth_is_a_distance_not_a_weighted_sum(backend, kind):
    frame = gn.Renderer(splats([[0, 0, 2]], opacities=0.6), backend).render_rgbd(
        CENTRED, depth=kind
    )
    assert frame.depth[16, 16] == pytest.approx(2, abs=1e-5)
    assert frame.alpha[16, 16] == pytest.approx(0.6, abs=0.002)
    assert frame.depth[0, 0] == frame.alpha[0, 0] == 0
    assert [array.dtype for array in frame] == [np.uint8, np.float32, np.float32]


def test_a_veil_before_a_wall(backend):
    renderer = gn.Renderer(splats([[0, 0, 5], [0, 0, 1]], 1, [1, 0.6]), backend)
    assert renderer.render_rgbd(CENTRED).depth[16, 16] == 1
    expected = (0.6 * 1 + 0.396 * 5) / 0.996
    assert renderer.render_rgbd(CENTRED, depth="expected").depth[16, 16] == pytest.approx(
        expected, abs=0.01
    )


def test_a_pixel_less_than_half_covered_has_no_median(backend):
    frame = gn.Renderer(splats([[0, 0, 2]], opacities=0.4), backend).render_rgbd(CENTRED)
    assert frame.alpha.max() > 0.39
    assert not frame.depth.any()


def test_the_reference_against_the_oracle():
    scene, cam = random_scene(500), camera(61, 43)
    _, expected, median, alpha = oracle(scene, cam)
    renderer = gn.Renderer(scene, "numpy")
    np.testing.assert_allclose(renderer.render_rgbd(cam).depth, median, rtol=1e-6)
    frame = renderer.render_rgbd(cam, depth="expected")
    np.testing.assert_allclose(frame.depth, expected, atol=1e-3)
    np.testing.assert_allclose(frame.alpha, alpha, atol=1e-4)


def test_the_kernels_against_the_reference(any_size_gpu):
    """The lists are long enough to be split, and medians fall in every part of them."""
    scene, cam = random_scene(30_000, size=0.02, opacity=(0.02, 0.5)), camera(101, 67)
    kernels, reference = gn.Renderer(scene, any_size_gpu), gn.Renderer(scene, "numpy")
    for kind in ("median", "expected"):
        frame, wanted = (renderer.render_rgbd(cam, depth=kind) for renderer in (kernels, reference))
        np.testing.assert_array_equal(frame.rgb, kernels.render(cam))
        assert_same_picture(frame.rgb, wanted.rgb)
        np.testing.assert_allclose(frame.alpha, wanted.alpha, atol=2 / 255)
        if kind == "expected":
            np.testing.assert_allclose(frame.depth, wanted.depth, rtol=0.01)
        else:
            # Where the light falls almost exactly to a half, rounding picks a neighbouring splat.
            assert np.mean(frame.depth == wanted.depth) > 0.97
            assert np.mean(np.abs(frame.depth - wanted.depth) < 0.1 * wanted.depth + 1e-9) > 0.995


def test_against_gsplat(backend):
    case, _ = golden_case("playbot")
    renderer = gn.Renderer(data_scene(case["scene"]), backend, **case["options"])
    frame = renderer.render_rgbd(gn.Camera(**case["camera"]), depth="expected")
    golden = np.load(data_path("golden/playbot.depth.npz"))
    np.testing.assert_allclose(frame.alpha, golden["alpha"], atol=0.025)
    np.testing.assert_allclose(frame.depth, golden["expected_depth"], atol=0.01)
