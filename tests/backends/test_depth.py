import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture
from tests.backends.oracle import oracle
from tests.backends.scenes import camera, floor, floor_depths, random_fields, random_scene, splats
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


@pytest.mark.parametrize("side", [101, 641])
@pytest.mark.parametrize("up", [(0, 0, 1), (1, 0, 0.4)], ids=["level", "rolled"])
def test_a_floor_is_at_its_true_distance(backend, side, up):
    cam = gn.Camera.look_at((0, 0, 0.3), (0, 1, 0), up, side, side, 70)
    renderer, true = gn.Renderer(floor(), backend), floor_depths(cam)
    within_reach, middle = (true > 0.6) & (true < 1.4), side // 2
    assert true[middle, middle] == pytest.approx(1.044, abs=1e-4)
    median, expected = (renderer.render_rgbd(cam, depth=k).depth for k in ("median", "expected"))
    np.testing.assert_allclose(median[within_reach], true[within_reach], rtol=1e-3)
    assert expected[middle, middle] == pytest.approx(1.044, abs=0.002)
    nearest = max(renderer.probe(cam, middle, middle).splats, key=lambda s: s.contribution)
    assert nearest.depth == pytest.approx(1.044, abs=1e-3)


@pytest.mark.parametrize("kind", ["median", "expected"])
def test_a_wall_of_round_splats_is_not_bent(backend, kind):
    """The splats that cover a pixel lie up to two standard deviations to its side."""
    wall = splats(floor(half_side=1).means + np.array([0, 0, 0.3]), 0.05, 0.95)
    depth = gn.Renderer(wall, backend).render_rgbd(CENTRED, depth=kind).depth
    assert depth[16, 16] == pytest.approx(0.3, rel=0.003)


@pytest.mark.parametrize("kind", ["median", "expected"])
@pytest.mark.parametrize("thickness", [1e-4, 0])
def test_depth_stays_within_a_splat_that_is_seen_edge_on(backend, kind, thickness):
    scene = splats([[0, 0.001, 2]], (0.1, thickness, 0.1), 1)
    frame = gn.Renderer(scene, backend).render_rgbd(gn.Camera(33, 33, 33, 33, cy=16.3), depth=kind)
    assert frame.depth.any()
    assert np.abs(frame.depth[frame.depth != 0] - 2).max() <= 0.3001


@pytest.mark.parametrize("kind", ["median", "expected"])
def test_a_splat_of_no_size_is_at_its_centre(backend, kind):
    frame = gn.Renderer(splats([[0, 0, 2]], 0), backend).render_rgbd(CENTRED, depth=kind)
    assert frame.depth[16, 16] == pytest.approx(2)


def test_the_reference_against_the_oracle():
    """Dilation, and the slopes that are held beyond the picture, make the depth approximate."""
    fields = random_fields(500)
    fields["means"][:, :2] *= np.abs(fields["means"][:, 2:]) / 6
    scene, cam = gn.Scene(**fields), camera(61, 43)
    _, expected, median, alpha = oracle(scene, cam, dilation=0)
    renderer = gn.Renderer(scene, "numpy", near=0.2, dilation=0)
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
            assert np.mean(np.isclose(frame.depth, wanted.depth, rtol=1e-4)) > 0.97
            assert np.mean(np.abs(frame.depth - wanted.depth) < 0.1 * wanted.depth + 1e-9) > 0.995


def test_against_gsplat(backend):
    """gsplat blends the depths of the splats' centres, which checks our shares of a pixel."""
    case, _ = golden_case("playbot")
    scene, cam = data_scene(case["scene"]), gn.Camera(**case["camera"])
    renderer = gn.Renderer(scene, backend, **case["options"])
    frame = renderer.render_rgbd(cam, depth="expected")
    golden = np.load(data_path("golden/playbot.depth.npz"))
    np.testing.assert_allclose(frame.alpha, golden["alpha"], atol=0.025)
    z = scene.means @ cam.world_to_camera[2, :3] + cam.world_to_camera[2, 3]
    for y, x in np.argwhere(golden["alpha"] > 0.5)[::10_000]:
        indices, _, _, shares, _ = zip(*renderer.probe(cam, x, y).splats)
        blended = np.average(z[list(indices)], weights=shares)
        assert blended == pytest.approx(golden["expected_depth"][y, x], abs=0.01)
