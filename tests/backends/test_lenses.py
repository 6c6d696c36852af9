"""Every output, through every lens."""

from dataclasses import replace

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture, psnr
from tests.backends.ray_oracle import ray_oracle
from tests.backends.scenes import (
    camera,
    draw,
    floor,
    least_budget,
    pose,
    random_fields,
    random_scene,
    splats,
)
from tests.data import data_path, data_scene
from tests.lenses.cameras import cameras

CAMERAS = cameras(128)
each_lens = pytest.mark.parametrize("cam", CAMERAS.values(), ids=list(CAMERAS))
PANORAMA = gn.Camera.panorama(256, np.eye(4))


def surrounding(count, size, seed=0, nearest=0.0, **options):
    """Splats on all sides of the camera."""
    rng, fields = np.random.default_rng(seed), random_fields(count, seed, size=size, **options)
    directions = rng.normal(size=(count, 3))
    distances = rng.uniform(nearest, 5, (count, 1))
    return gn.Scene(
        **{**fields, "means": distances * directions / np.linalg.norm(directions, axis=1)[:, None]}
    )


@each_lens
def test_the_back_ends_agree(any_size_gpu, cam):
    """Some splats are close, some are huge, and one object is scaled."""
    scenes = [
        surrounding(2500, 0.05, opacity=(0.02, 0.5)),
        surrounding(300, 0.08, 1, 1, sh_degree=3),
    ]
    poses, cam = (
        [np.eye(4), pose((0, 0, 0.2), (1, 2, 3), 1.3)],
        cam.with_pose(pose((0.1, 0, 0), (0.2, 0.1, 0.3))),
    )
    kernels, reference = (
        gn.Renderer(scenes, each, (0.2, 0.4, 1)) for each in (any_size_gpu, "numpy")
    )
    for kind in ("median", "expected"):
        frame, wanted = (r.render_rgbd(cam, depth=kind, poses=poses) for r in (kernels, reference))
        assert_same_picture(frame.rgb, wanted.rgb)
        np.testing.assert_array_equal(frame.rgb, kernels.render(cam, poses=poses))
        np.testing.assert_allclose(frame.alpha, wanted.alpha, atol=2 / 255)
        assert np.mean(np.isclose(frame.depth, wanted.depth, rtol=0.01)) > 0.99

    views = [np.eye(4), cam.camera_to_world]
    batch, batched = (
        r.render_batch(cam, views, poses, outputs=("rgb", "ids")) for r in (kernels, reference)
    )
    assert_same_picture(batch.rgb[1], wanted.rgb)
    assert np.mean(batch.ids == batched.ids) > 0.99
    for x, y in [(0, 0), (70, 2), (127, 40), (60, 30)]:
        found = kernels.probe(cam, x, y, poses=poses).rgb
        assert np.multiply(found, 255) == pytest.approx(wanted.rgb[y, x], abs=0.6)


@pytest.mark.parametrize("name", [name for name in CAMERAS if name != "fisheye, all round"])
def test_against_rays_traced_in_3d(name):
    scene, cam = surrounding(3000, 0.025, nearest=2), cameras(384)[name]
    image, depth = ray_oracle(scene, cam)
    frame = gn.Renderer(scene, "numpy", near=0.2).render_rgbd(cam)
    assert image.mean() > 5
    assert psnr(frame.rgb, image) >= 40
    assert np.median(np.abs(frame.depth - depth)[depth > 0]) < 0.01


@pytest.mark.parametrize("name", ["barrel", "fisheye", "panorama"])
def test_a_real_room_against_rays_traced_in_3d(name):
    scene, view = (
        data_scene("scenes/showroom-50k.npz"),
        gn.load_cameras(data_path("scenes/showroom.cameras.json"))[0],
    )
    cam = cameras(384)[name].with_pose(view.camera_to_world)
    assert psnr(draw(scene, cam, near=0.2), ray_oracle(scene, cam)[0]) >= 40


@each_lens
def test_a_floor_is_flat(backend, cam):
    cam = cam.resized(256).with_pose(
        gn.Camera.look_at((0, 0, 1), (0, 0.8, 0), (0, 0, 1), 9, 9, 60).camera_to_world
    )
    depth = gn.Renderer(floor(), backend).render_rgbd(cam).depth
    points = cam.unproject(depth)[(depth > 0.3) & (depth < 2)]
    assert len(points) > 1000
    assert np.percentile(np.abs(points[:, 2]), 99) < 0.002


@pytest.mark.parametrize(
    "direction", [(0, 0, -1), (0.02, 0.3, -1), (0, -1, 0), (0.05, 1, 0), (0.3, 1, -0.2)]
)
def test_a_ball_on_the_seam_or_at_a_pole_is_whole(backend, direction):
    scene, cam = splats([2 * np.array(direction)], 0.2), PANORAMA.resized(512)
    image, wanted = draw(scene, cam, backend), ray_oracle(scene, cam)[0]
    assert wanted.max() > 190
    assert np.abs(image.astype(int) - wanted).max() <= 6


@pytest.mark.parametrize("name", ["folding", "fisheye, folding"])
def test_a_polynomial_that_folds_back_brings_in_nothing(backend, name):
    angles = np.radians(np.linspace(55, 88, 50) if name == "folding" else np.linspace(100, 175, 50))
    outside = splats(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]) * 9, 0.01)
    assert not draw(outside, CAMERAS[name], backend).any()


def test_pixels_with_no_ray_are_background(backend):
    cam = CAMERAS["fisheye, folding"]
    frame = gn.Renderer(surrounding(3000, 0.2, nearest=2), backend, (0, 0.2, 1)).render_rgbd(cam)
    is_blind = np.isnan(cam.unproject(np.ones_like(frame.depth))[..., 0])
    assert 0.1 < is_blind.mean() < 0.5
    assert (frame.rgb[is_blind] == (0, 51, 255)).all()
    np.testing.assert_array_equal(frame.alpha == 0, is_blind)
    assert not frame.depth[is_blind].any()


def test_a_slight_distortion_is_nearly_the_pinhole(backend):
    scene, slight = random_scene(500, size=0.2), replace(camera(), distortion=(1e-7, 0, 0, 0))
    assert_same_picture(draw(scene, slight, backend), draw(scene, camera()))


def test_a_close_floor_does_not_cover_a_panoramas_sky(backend):
    level = gn.Camera.look_at((0.013, 0.021, 0.05), (0, 1, 0.05), (0, 0, 1), 9, 9, 60)
    cam = PANORAMA.with_pose(level.camera_to_world)
    frame = gn.Renderer(floor(), backend).render_rgbd(cam)
    assert frame.alpha[:54].max() < 0.1
    assert frame.alpha[66:].min() > 0.5
    assert np.median(np.abs(cam.unproject(frame.depth)[66:, :, 2])) < 0.001


def test_a_panorama_in_parts_and_one_that_does_not_fit(cuda):
    scene = surrounding(3000, 0.1, nearest=1)
    tight = gn.Renderer(scene, cuda, memory_budget=least_budget(scene))
    with pytest.raises(gn.SplatError, match="a panorama of this scene needs at least") as refusal:
        tight.render(PANORAMA)
    assert_same_picture(tight.render(camera()), draw(scene, camera()))
    budget = int(str(refusal.value).split("at least ")[1].split(".")[0].replace(",", ""))
    assert_same_picture(draw(scene, PANORAMA, cuda, memory_budget=budget), draw(scene, PANORAMA))


def test_many_lenses_take_turns(cuda):
    scene = surrounding(500, 0.1, nearest=1)
    renderer = gn.Renderer(scene, cuda)
    first = [renderer.render_rgbd(cam).depth for cam in CAMERAS.values()]
    for cam, depth in zip(CAMERAS.values(), first):
        np.testing.assert_array_equal(renderer.render_rgbd(cam).depth, depth)
