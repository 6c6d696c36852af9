import numpy as np
import pytest

import gsplat_nano as gn
from tests.backends.scenes import WORKED_PIXELS, camera, moving_scene, random_scene, two_gaussians


def test_worked_shares(backend):
    scene, cam, options = two_gaussians()
    renderer = gn.Renderer(scene, backend, **options)
    for (x, y), (shares, rgb) in WORKED_PIXELS.items():
        probe = renderer.probe(cam, x, y)
        found = {splat.index: splat.contribution for splat in probe.splats}
        assert (found.get(0, 0), found[1], probe.background_weight) == pytest.approx(
            shares, abs=0.002
        )
        assert probe.rgb == pytest.approx(rgb, abs=0.002)
    red, blue = renderer.probe(cam, 50, 50).splats
    assert (red.index, red.depth, red.alpha, blue.depth) == pytest.approx((0, 5, 0.6, 10))


@pytest.mark.parametrize("make", [random_scene, moving_scene])
def test_shares_sum_to_one_and_make_the_pixel(backend, make):
    scene = make(2000, sh_degree=1)
    renderer = gn.Renderer(scene, backend, background=(0.1, 0.9, 0.5))
    image = renderer.render(camera(), 0.4, np.float32)
    for x, y in [(0, 0), (95, 63), (40, 17), (64, 8)]:
        probe = renderer.probe(camera(), x, y, time=0.4)
        assert len(probe.splats) > 3
        assert sum(s.contribution for s in probe.splats) + probe.background_weight == pytest.approx(
            1
        )
        assert probe.rgb == pytest.approx(image[y, x], abs=1e-3 if backend == "numpy" else 1 / 255)
        centres = scene.at(0.4).means[[splat.index for splat in probe.splats], 2].tolist()
        assert centres == sorted(centres)


def test_its_depths_are_those_of_the_depth_image(backend):
    scene = moving_scene(2000)
    renderer = gn.Renderer(scene, backend)
    expected = gn.Renderer(scene, "numpy").render_rgbd(camera(), 0.4, "expected").depth
    for x, y in [(0, 0), (95, 63), (40, 17), (64, 8)]:
        probe = renderer.probe(camera(), x, y, time=0.4)
        total = sum(splat.contribution * splat.depth for splat in probe.splats)
        assert total / (1 - probe.background_weight) == pytest.approx(expected[y, x], rel=1e-3)


def test_an_empty_pixel_is_all_background(backend):
    scene, cam, options = two_gaussians()
    assert gn.Renderer(scene, backend, **options).probe(cam, 0, 99) == ([], 1, (1, 1, 1))


@pytest.mark.parametrize("pixel", [(-1, 0), (96, 0), (0, 64), (1.5, 2), ("3", 2)])
def test_a_pixel_outside_the_image_is_refused(pixel):
    with pytest.raises(gn.SplatError, match="whole number from 0"):
        gn.Renderer(random_scene(5), "numpy").probe(camera(), *pixel)
