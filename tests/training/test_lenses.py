"""Training on photographs through a fisheye, a panorama's lens, or a distorted one."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.training.pinholes import pinhole_views
from gsplat_nano.views.geometry import cap_directions, off_centre
from tests.agreement import psnr
from tests.backends.scenes import splats
from tests.io.cameras import files
from tests.lenses.cameras import cameras

DIRECTIONS = cap_directions(np.array([0, 0, 1.0]), np.pi, 5000)
BLOBS = 3 * cap_directions(np.array([0, 0, 1.0]), np.pi, 40)  # all round the cameras
ROOM = splats(BLOBS, 0.25, 0.95, 0.6 + 0.35 * np.sin(1.3 * BLOBS))
POINTS = np.tile(BLOBS, (4, 1)) + np.random.default_rng(0).normal(0, 0.08, (160, 3))


def fisheye(side, degrees):
    return gn.Camera(side, side, *[side / np.radians(degrees)] * 2, lens="fisheye")


def in_circle(camera, pixels, radius):
    return np.hypot(*(pixels - (camera.cx, camera.cy)).T) < radius * camera.width


def with_surround(camera, image, radius=0.47):
    """Not quite black, and with a time stamp in a corner."""
    inside = in_circle(camera, camera.projection.pixel_centres().T, radius)
    image = np.where(inside.reshape(*image.shape[:2], 1), image, 6).astype(np.uint8)
    image[:2, :6] = 255
    return image


def color_of_each_ray(camera):
    rays = camera.camera_to_world[:3, :3] @ camera.projection.rays(
        camera.projection.pixel_centres()
    )
    colors = np.nan_to_num(150 + 100 * np.sin(3 * rays / np.linalg.norm(rays, axis=0)))
    return np.rint(colors.T).astype(np.uint8).reshape(camera.height, camera.width, 3)


def posed(lens, count):
    rng, poses = np.random.default_rng(1), np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3] = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    poses[:, :3, 3] = rng.uniform(-0.4, 0.4, (count, 3))
    return [replace(lens.with_pose(pose), name=f"{i:02}.png") for i, pose in enumerate(poses)]


@pytest.mark.parametrize(
    ("lens", "radius", "most_views", "least_share"),
    [
        (cameras(300)["panorama"], None, 6, 0.999),
        (cameras(300)["fisheye"], None, 5, 0.85),
        (cameras(300)["fisheye, folding"], None, 8, 0.8),
        (cameras(300)["tilted"], None, 1, 0.7),
        (fisheye(300, 200), 0.47, 5, 0.9),
        (fisheye(300, 30), None, 1, 0.9),
    ],
)
def test_a_few_sharp_views_show_the_photograph_and_no_blank(lens, radius, most_views, least_share):
    (camera,) = posed(lens, 1)
    image, points = color_of_each_ray(camera), camera.position + DIRECTIONS
    is_shown = off_centre(camera, points) < 1
    if radius:
        image = with_surround(camera, image, radius)
        is_shown &= in_circle(camera, camera.project(points), radius)
    views, targets, _ = pinhole_views(gn.Dataset([camera], [image]))
    assert len(views) <= most_views
    for view, target in zip(views, targets):
        assert view.projection.name == "pinhole" and view.fx >= camera.fx - 1e-6
        assert np.abs(target.image - color_of_each_ray(view).astype(int)).max() <= 5
    is_covered = np.any([off_centre(view, points) <= 1 for view in views], axis=0)
    assert is_covered[is_shown].mean() > least_share


def test_an_object_on_black_has_no_surround():
    camera = fisheye(64, 180)
    image = with_surround(camera, color_of_each_ray(camera), 0.3)
    assert gn.Dataset([camera], [image]).masks == [None]


@pytest.mark.parametrize("lens", [fisheye(64, 200), gn.Camera.panorama(96, np.eye(4))], ids=repr)
def test_a_room_is_learned_from_wide_photographs(cuda, tmp_path, lens):
    views, renderer = posed(lens, 9), gn.Renderer(ROOM, "numpy")
    images = [renderer.render(camera) for camera in views]
    (tmp_path / "images").mkdir()
    for camera, image in zip(views, images):
        Image.fromarray(image).save(tmp_path / "images" / camera.name)
    keys = {"camera_model": "OPENCV_FISHEYE"}
    if lens.lens == "equirectangular":
        keys = {"camera_model": "EQUIRECTANGULAR", "fl_x": lens.height, "fl_y": lens.height}
    files.write_json(tmp_path / "transforms.json", files.transforms(views, **keys))
    dataset = replace(gn.load_dataset(tmp_path), points=POINTS, point_colors=POINTS * 0 + 0.5)
    fitted, held_out = dataset.split()
    assert (len(fitted), len(held_out)) == (7, 2)
    before, scene = (gn.train(fitted, splats=320, steps=steps) for steps in (1, 1200))
    assert scene.provenance.steps[0] == "trained on 7 photographs"
    scores = gn.compare(scene, held_out, backend="numpy")
    assert len(scores.views) == 2 and lens.lens in str(scores)
    assert scores.psnr > max(25, gn.compare(before, held_out, backend="numpy").psnr + 8)
    unseen = gn.Camera.look_at((0.1, 0, 0), (1, 1, 1), (0, 0, 1), 32, 32, 80)
    assert psnr(gn.Renderer(scene, "numpy").render(unseen), renderer.render(unseen)) > 25


def test_random_points_start_on_the_rays_of_shown_pixels(cuda):
    views = posed(cameras(48)["fisheye, all round"], 3)
    scene = gn.train(gn.Dataset(views, list(map(color_of_each_ray, views))), splats=100, steps=1)
    assert len(scene) >= 50 and scene.colors.min() > 0.1


def test_a_surround_is_not_scored():
    walls = splats(3 * DIRECTIONS[::10], 0.3, 0.9, 0.6 + 0.3 * DIRECTIONS[::10])
    views, renderer = posed(fisheye(64, 200), 2), gn.Renderer(walls, "numpy")
    images = [with_surround(camera, renderer.render(camera)) for camera in views]
    scores = gn.compare(walls, gn.Dataset(views, images), backend="numpy")
    assert (scores.psnr, scores.ssim) == (100, pytest.approx(1))
    assert scores.scored.endswith("% of the pixels that show the scene, through the fisheye lens")


def test_orthographic_pictures_are_refused(cuda):
    camera = cameras(24)["orthographic"]
    with pytest.raises(gn.SplatError, match="orthographic"):
        gn.train(gn.Dataset([camera], [np.zeros((16, 24, 3), np.uint8)]))
