"""What both back ends must draw."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from tests.agreement import assert_matches_golden, assert_same_picture, levels_apart
from tests.backends.oracle import oracle
from tests.backends.scenes import (
    WORKED_PIXELS,
    camera,
    draw,
    random_fields,
    random_scene,
    splats,
    two_gaussians,
)
from tests.data import data_scene, golden_case

GOLDEN = [
    *("playbot", "playbot-intrinsics", "playbot-antialiased", "skull"),
    *("garden-50k", "showroom-50k", "flowers-50k", "garden", "showroom", "flowers", "bonsai"),
    *("spinach-t0.1", "spinach-t0.8"),
]
seeds = st.integers(0, 2**31)
few_examples = settings(
    max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def as_bytes(image):
    return np.rint(255 * image).astype(np.uint8)


@pytest.mark.parametrize("name", GOLDEN)
def test_real_captures_match_other_renderers_and_each_other(name, cuda):
    case, golden = golden_case(name)
    scene, cam = data_scene(case["scene"]), gn.Camera(**case["camera"])
    reference, image = (
        gn.Renderer(scene, backend, **case["options"]).render(cam, case.get("time"))
        for backend in ("numpy", cuda)
    )
    assert_matches_golden(reference, golden)
    assert_matches_golden(image, golden)
    assert_same_picture(image, reference)


def test_worked_pixels(backend):
    scene, cam, options = two_gaussians()
    image = gn.Renderer(scene, backend, **options).render(cam, dtype=np.float32)
    for (x, y), (_, rgb) in WORKED_PIXELS.items():
        assert image[y, x] == pytest.approx(rgb, abs=0.002)


@pytest.mark.parametrize("dilation", [0, 0.3])
@pytest.mark.parametrize(("spread", "alpha"), [(2, 0.4852), (1, 0.1083)])
def test_alpha_two_pixels_from_the_centre(backend, spread, alpha, dilation):
    scene = splats([[0, 0, 5]], np.sqrt(spread**2 - dilation) / 20)
    renderer = gn.Renderer(scene, backend, dilation=dilation)
    image = renderer.render(gn.Camera(100, 100, 100, 100, 50.5, 50.5), dtype=np.float32)
    assert image[50, 52, 0] == pytest.approx(alpha, abs=0.002)


@pytest.mark.parametrize("sh_degree", [None, 0, 1, 2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"antialiased": True, "dilation": 0.1, "background": (0.2, 1, 0.5), "near": 1.5}],
    ids=["default", "options"],
)
def test_against_the_oracle(cuda, sh_degree, options):
    scene = random_scene(400, sh_degree=sh_degree)
    pose = gn.Camera.look_at((0.5, -0.4, -1), (0, 0, 3), (0.2, -1, 0), 9, 9, 60).world_to_camera
    cam = gn.Camera(61, 43, 50, 64, 27.3, 24.9, pose)
    expected = oracle(scene, cam, **options)[0]
    reference = gn.Renderer(scene, "numpy", **options).render(cam, dtype=np.float32)
    np.testing.assert_allclose(reference, expected, atol=3e-4)
    assert_same_picture(draw(scene, cam, cuda, **options), as_bytes(expected))


def test_bytes_are_the_floats_rounded(backend):
    renderer = gn.Renderer(random_scene(500), backend)
    floats = renderer.render(camera(), dtype="float32")
    assert floats.dtype == np.float32
    np.testing.assert_array_equal(renderer.render(camera()), as_bytes(floats))


@few_examples
@given(seed=seeds)
def test_the_order_of_splats_does_not_matter(backend, seed):
    scene = random_scene(300, seed)
    shuffled = scene[np.random.default_rng(seed).permutation(len(scene))]
    np.testing.assert_array_equal(draw(shuffled, camera(), backend), draw(scene, camera(), backend))


@few_examples
@given(seed=seeds)
def test_moving_scene_and_camera_together_changes_nothing(backend, seed):
    rng = np.random.default_rng(seed)
    move = np.eye(4)
    move[:3] = np.column_stack(
        [Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(0, 5, 3)]
    )
    scene = random_scene(200, seed, sh_degree=3)
    moved = draw(scene.transformed(move), camera().with_pose(move), backend)
    assert_same_picture(moved, draw(scene, camera()))


def test_any_image_size(cuda):
    sizes = [(1, 1), (1, 70), (70, 1), (8, 8), (9, 7), (64, 64), (65, 63)]
    sizes += np.random.default_rng(0).integers(1, 150, (18, 2)).tolist()
    views = [(random_scene(300, seed), gn.Camera(*size, 80, 80)) for seed, size in enumerate(sizes)]
    # Judged together: one level in a single pixel is already below 55 dB.
    images, references = (
        np.concatenate([draw(*view, backend).ravel() for view in views])
        for backend in (cuda, "numpy")
    )
    assert_same_picture(images, references)


def test_the_principal_point(backend):
    image = draw(splats([[0, 0, 2]], 0.02), gn.Camera(64, 48, 70, 90, 20.5, 30.5), backend)
    assert np.unravel_index(image[..., 0].argmax(), (48, 64)) == (30, 20)


def test_equal_depths_blend_in_the_order_of_the_scene(backend):
    fields = random_fields(3000, size=0.1)
    fields["means"][:, 2] = 3
    scene = gn.Scene(**fields)
    assert_same_picture(
        draw(scene, camera(48, 32), backend), as_bytes(oracle(scene, camera(48, 32))[0])
    )


@pytest.mark.parametrize(
    "means", [np.empty((0, 3)), [[0, 0, -3], [0, 0, 0]]], ids=["none", "behind"]
)
def test_an_empty_view_is_the_background(backend, means):
    renderer = gn.Renderer(splats(means), backend, background=(0.2, 0.4, 1))
    rgb, depth, alpha = renderer.render_rgbd(camera())
    assert (rgb == (51, 102, 255)).all()
    assert not depth.any()
    assert not alpha.any()
    assert (renderer.stats.visible, renderer.stats.pairs, renderer.stats.coverage) == (0, 0, 0)


@pytest.mark.parametrize("opacity", [0, 0.001, 1 / 255])
def test_splats_too_faint_to_see(backend, opacity):
    assert not draw(splats([[0, 0, 2]], opacities=opacity), camera(), backend).any()


@pytest.mark.parametrize("options", [{"antialiased": True}, {"dilation": 0}])
def test_a_splat_of_no_size_vanishes_without_dilation(backend, options):
    scene = splats([[0, 0, 2], [0.1, 0, 2]], [[1e-9] * 3, [0] * 3])
    assert not draw(scene, camera(), backend, near=0.2, **options).any()


def test_opacity_above_one_widens_the_core_but_keeps_the_cap(backend):
    scene = splats([[0, 0, 2]], 0.2, opacities=14)
    image = draw(scene, camera(), backend)
    assert image.max() == round(0.99 * 255)
    assert_same_picture(image, as_bytes(oracle(scene, camera())[0]))


def test_a_long_thin_splat(backend):
    turn = [np.cos(0.4), 0, 0, np.sin(0.4)]
    scene = gn.Scene([[0, 0, 1]], [[8, 1e-4, 1e-4]], [turn], [1], [[1, 1, 1]])  # 1,600 px long
    cam = camera(200, 200)
    image = draw(scene, cam, backend, near=0.2)
    assert image.max() > 240
    assert levels_apart(image, as_bytes(oracle(scene, cam)[0])).max() <= 1


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_units_do_not_matter(backend, scale):
    fields = random_fields(300)
    fields["means"][:, 2] += 1
    scaled = {**fields, "means": scale * fields["means"], "scales": scale * fields["scales"]}
    assert_same_picture(
        draw(gn.Scene(**scaled), camera(), backend), draw(gn.Scene(**fields), camera())
    )


def test_surveyed_coordinates_keep_their_detail(backend):
    fields, pose = random_fields(300), np.eye(4)
    pose[:3, 3] = 500_000.3, 4_100_000.7, 250
    far = gn.Scene(**{**fields, "means": fields["means"] + pose[:3, 3]})
    assert_same_picture(
        draw(far, camera().with_pose(pose), backend), draw(gn.Scene(**fields), camera())
    )


def test_depths_of_any_range_are_ordered(cuda):
    fields = random_fields(2000)
    distance = 10 ** np.random.default_rng(1).uniform(0, 9, (2000, 1))
    scene = gn.Scene(
        **{**fields, "means": fields["means"] * distance, "scales": fields["scales"] * distance}
    )
    assert_same_picture(draw(scene, camera(), cuda, near=1e-3), draw(scene, camera(), near=1e-3))
