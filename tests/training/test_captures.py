"""What real captures need: exposures, poses, masks, transparency, and a start without points."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.backends.cuda.optimizer import Optimizer
from gsplat_nano.training.pinholes import pinhole_views
from gsplat_nano.training.start import depths_in_view, first_splats
from gsplat_nano.views.geometry import cap_directions
from tests.backends.scenes import pose, splats
from tests.io.cameras import files
from tests.lenses.cameras import cameras
from tests.training.test_lenses import ROOM, color_of_each_ray, fisheye, posed

UP = np.array([0, 0, 1.0])
BALLS = 0.7 * cap_directions(UP, np.pi, 14)
SUBJECT = splats(BALLS, 0.16, 0.95, 0.45 + 0.25 * np.sin(4 * BALLS))
AROUND = [
    replace(gn.Camera.look_at(eye, (0, 0, 0), UP, 24, 24, 45), name=f"{index:02}.png")
    for index, eye in enumerate(3 * cap_directions(UP, 2.0, 13)[1:])
]


def photographed(scene=SUBJECT, views=AROUND):
    return gn.Dataset(views, list(gn.Renderer(scene, "numpy").render_many(views)))


def with_gains(dataset, gains):
    images = [np.rint(image * gain).astype(np.uint8) for image, gain in zip(dataset.images, gains)]
    return replace(dataset, images=images)


def with_random_gains(dataset):
    gains = np.random.default_rng(0).uniform(0.7, 1.3, (len(dataset), 3))
    return with_gains(dataset, gains / gains.mean(axis=0))


def with_shaken_poses(dataset):
    """By about a pixel."""
    turns = np.random.default_rng(0).normal(0, 0.6 / dataset.cameras[0].fx, (len(dataset), 3))
    shaken = []
    for camera, turn in zip(dataset.cameras, Rotation.from_rotvec(turns - turns.mean(axis=0))):
        pose = camera.camera_to_world
        pose[:3, :3] = turn.as_matrix() @ pose[:3, :3]
        shaken.append(camera.with_pose(pose))
    return replace(dataset, cameras=shaken)


def psnr_after(dataset, reference, scene=SUBJECT, steps=400):
    """Training starts from the true scene, so only what is wrong in the dataset can spoil it."""
    found = gn.train(dataset, len(scene), steps, start=scene)
    return gn.compare(found, reference, backend="numpy").psnr


def uncorrected(monkeypatch):
    monkeypatch.setattr("gsplat_nano.training.corrections._FEWEST_UPDATES", np.inf)


@pytest.mark.parametrize("spoil", [with_random_gains, with_shaken_poses])
@pytest.mark.parametrize("is_wide", [False, True])
def test_each_photograph_is_corrected(cuda, monkeypatch, spoil, is_wide):
    scene, views = SUBJECT, AROUND
    if is_wide:
        monkeypatch.setattr("gsplat_nano.io.surround._inside_surround", lambda _: None)
        scene = splats(ROOM.means, 0.15, 0.95, 0.7 * ROOM.colors)
        views = posed(gn.Camera.panorama(128, np.eye(4)), 6)
    true, steps = photographed(scene, views), 700 if is_wide else 400
    corrected = psnr_after(spoil(true), true, scene, steps)
    uncorrected(monkeypatch)
    assert corrected > psnr_after(spoil(true), true, scene, steps) + (1 if is_wide else 4)


def test_photographs_that_need_no_correction_end_with_none(cuda, monkeypatch):
    given = []
    correct = Optimizer.correct_views
    monkeypatch.setattr(
        Optimizer, "correct_views", lambda self, *both: given.append(both) or correct(self, *both)
    )
    gn.train(photographed(), 14, 200, start=SUBJECT)
    (early_gains, _), (gains, poses) = given[2], given[-1]
    assert early_gains.std() > 0
    np.testing.assert_allclose(early_gains.mean(axis=0), 1)
    np.testing.assert_array_equal(gains, 1)
    np.testing.assert_allclose(poses, [camera.world_to_camera for camera in AROUND], atol=1e-12)


def test_an_exposure_that_follows_the_viewpoint_stays_in_the_scene(cuda):
    """As a phone's does. A new photograph from between two others would have it too."""
    dataset = with_gains(photographed(), [1 + 0.1 * camera.position[0] for camera in AROUND])
    assert (
        psnr_after(dataset, dataset, steps=600)
        > gn.compare(SUBJECT, dataset, backend="numpy").psnr + 6
    )


def test_what_a_mask_hides_changes_nothing(cuda):
    true, mask = photographed(), np.ones((24, 24), bool)
    mask[6:14, 8:16] = False
    masks = [np.roll(mask, index % 5, axis=0) for index in range(11)] + [mask & False]
    spoiled = replace(
        true, images=[image | ~m[..., None] * np.uint8(255) for image, m in zip(true.images, masks)]
    )
    masked, clean = (
        psnr_after(replace(each, given_masks=masks), true, steps=100) for each in (spoiled, true)
    )
    assert masked == pytest.approx(clean, abs=1) and masked > 50
    with pytest.raises(gn.SplatError, match="hide every photograph"):
        gn.train(replace(true, given_masks=[mask & False] * 12))


@pytest.mark.parametrize("spoil", [lambda image: image / 255, lambda image: image[..., 0]])
def test_a_wrong_image_is_refused_before_stereo(cuda, spoil):
    dataset = photographed()
    with pytest.raises(gn.SplatError, match="uint8 RGB image of its own size"):
        gn.train(replace(dataset, images=[*map(spoil, dataset.images)]))


def test_a_black_object_is_learned_from_transparency(cuda, tmp_path):
    renderer = gn.Renderer(splats(BALLS, 0.16, 0.95, 0), "numpy")
    alphas = [renderer.render_rgbd(camera).alpha for camera in AROUND]
    (tmp_path / "images").mkdir()
    for camera, alpha in zip(AROUND, alphas):
        rgba = gn.to_rgba(np.zeros((24, 24, 3), np.uint8), alpha)
        Image.fromarray(rgba).save(tmp_path / "images" / camera.name)
    files.write_json(tmp_path / "transforms.json", files.transforms(AROUND))
    found = gn.Renderer(gn.train(gn.load_dataset(tmp_path).split()[0], 100, 400), "numpy")
    assert np.abs(found.render_rgbd(AROUND[8]).alpha - alphas[8]).mean() < 0.2 * alphas[8].mean()


@pytest.mark.parametrize(
    "lens", [cameras(120)["panorama"], cameras(120)["tilted"], fisheye(120, 200)]
)
def test_alpha_and_mask_go_through_each_lens(lens):
    image = color_of_each_ray(lens)
    dataset = gn.Dataset([lens], [image], alphas=[image[..., 0]], given_masks=[image[..., 1] > 150])
    targets = list(pinhole_views(dataset).targets)
    for image, alpha, mask in targets:
        np.testing.assert_array_equal(alpha, image[..., 0])
        assert (image[mask, 1] >= 150).all() and mask[image[..., 1] > 175].all()
    assert 0.2 < np.mean([target.mask.mean() for target in targets]) < 0.8


def photographed_wall(lens, eyes=None):
    """It has a pattern and lies at z = 2. The cameras face it as they move along it."""
    rng = np.random.default_rng(0)
    pattern, views, images = rng.integers(0, 256, (64, 64, 3), np.uint8), [], []
    rays = lens.projection.rays(lens.projection.pixel_centres())
    for eye in rng.uniform((-1.5, -1.5, 0), (1.5, 1.5, 0), (12, 3)) if eyes is None else eyes:
        x, y = np.floor(3 * (eye[:2, None] + 2 * rays[:2] / rays[2].clip(0.2))).astype(int) % 64
        views.append(lens.with_pose(pose(eye, (0, 0, 0))))
        images.append(pattern[y, x].reshape(lens.height, lens.width, 3))
    return gn.Dataset(views, images)


@pytest.mark.parametrize("lens", [gn.Camera(80, 60, 40, 40), fisheye(80, 160)], ids=repr)
def test_without_points_the_first_splats_lie_on_the_surface(lens):
    scene = first_splats(photographed_wall(lens), 2000)
    assert np.mean(np.abs(scene.means[:, 2] - 2) < 0.3) > 0.9


@pytest.mark.parametrize("count", [1000, 20_000])
def test_stereo_finds_what_the_datasets_points_missed(count):
    """They fill the pictures, but lie behind the wall."""
    points = np.random.default_rng(0).uniform((-9, -9, 6), (9, 9, 6), (count, 3))
    wall = photographed_wall(gn.Camera(80, 60, 40, 40))
    dataset = replace(wall, points=points, point_colors=np.ones_like(points))
    depths = first_splats(dataset, 10_000).means[:, 2]
    assert len(depths) == 5000
    assert np.count_nonzero(depths == 6) == min(count, 2500)
    assert np.count_nonzero(np.abs(depths - 2) < 0.3) > 2000


@pytest.mark.parametrize("count", [0, 500])
def test_on_a_long_walk_the_first_splats_cover_the_surface(count):
    """The cameras' spread is then no guide to the depth."""
    eyes = np.linspace((-60, 0, 0), (60, 0, 0), 240)
    points = np.random.default_rng(0).uniform((-62, -2, 2), (62, 2, 2), (count, 3))
    wall = photographed_wall(gn.Camera(80, 60, 40, 40), eyes)
    scene = first_splats(replace(wall, points=points, point_colors=np.ones_like(points)), 10_000)
    on_wall = scene.means[np.abs(scene.means[:, 2] - 2) < 0.3]
    assert len(on_wall) > 0.9 * len(scene)
    assert min(len(depths_in_view(on_wall, camera)) for camera in wall.cameras) > 20
