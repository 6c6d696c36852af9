from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import gsplat_nano as gn
from gsplat_nano.backends.alignment import pyramid_of
from gsplat_nano.backends.cuda import device
from gsplat_nano.backends.cuda.align import CudaAligner
from gsplat_nano.backends.reference.align import ReferenceAligner
from tests.lenses.cameras import cameras
from tests.localization.room import (
    DEPTH,
    PINHOLE,
    assert_found,
    error,
    moved,
    photograph,
    placed,
    room,
)

LENSES = {"pinhole": placed(), **cameras(192)}
CAMERA = placed()
IMAGE = photograph(CAMERA)


@pytest.fixture(scope="module")
def localizer():
    return gn.Localizer(room(), backend="numpy")


@pytest.mark.parametrize("name", LENSES)
def test_every_lens(localizer, name):
    camera = placed(LENSES[name])
    assert_found(localizer.track(photograph(camera), moved(camera, 3)), camera)


@pytest.mark.parametrize(
    "name", ["pinhole", "tilted", "fisheye, all round", "panorama", "orthographic"]
)
def test_the_kernels_agree_with_numpy(cuda, name):
    """Odd sides leave partial cells, and the start is far enough that pixels leave the picture."""
    camera = placed(LENSES[name]).resized(101, 67)
    rgb, depth, _ = gn.Renderer(room(), "numpy").render_rgbd(moved(camera, 4))
    depth[20:33, 30:51] = 0
    depth[::9, ::10] *= 1.2
    pyramid, gpu = pyramid_of(camera.projection, camera.lens), device.Device()
    with gpu:
        uploaded = gpu.upload(np.ascontiguousarray(rgb)), gpu.upload(np.ascontiguousarray(depth))
    for levels in len(pyramid.levels), 1:
        results = []
        for aligner, drawing in (ReferenceAligner(), (rgb, depth)), (CudaAligner(None), uploaded):
            aligner.load(photograph(camera), pyramid)
            results.append(aligner.align(*drawing, levels))
        expected, found = results
        assert np.abs(expected.rotation[1:]).max() > 0.003
        assert found.rotation == pytest.approx(expected.rotation, abs=1e-4)
        assert found.translation == pytest.approx(expected.translation, abs=5e-4)
        for name in "texture", "agreement", "inverse_depth":
            assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=0.01)


@pytest.mark.parametrize("channels", [slice(None), 1], ids=["rgb", "grey"])
def test_the_gpu_tracks_as_numpy_does(cuda, channels):
    """The picture is large enough to be binned, and a strided view."""
    camera, scene = CAMERA.resized(601, 230), room()
    image, start = photograph(camera)[::-1, :, channels][::-1], moved(camera, 1)
    with gn.Localizer(scene, backend=cuda) as on_gpu:
        location = on_gpu.track(image, start)
        assert not on_gpu.track(np.zeros((48, 64), np.uint8), CAMERA)
    expected = gn.Localizer(scene, backend="numpy").track(image, start)
    assert_found(location, camera)
    assert error(location.camera, expected.camera) < 0.01
    assert location.score == pytest.approx(expected.score, abs=0.01)


def hidden(image):
    image = image.copy()
    image[30:95, 50:136] = photograph(CAMERA, room(1))[30:95, 50:136]
    return image


BORNE = {
    "grey": lambda image: image.mean(axis=2).astype(np.uint8),
    "floats": lambda image: image / 255,
    "rgba": lambda image: np.dstack([image, image[..., 0]]),
    "dim": lambda image: image // 4,
    "gamma": lambda image: (image / 255) ** 0.45,
    "uneven light": lambda image: image / 255 * np.linspace(0.3, 1, image.shape[1])[:, None],
    "blur": lambda image: gaussian_filter(image, (1.5, 1.5, 0)),
    "noise": lambda image: (
        image / 255 + np.random.default_rng(1).normal(0, 0.05, image.shape)
    ).clip(0, 1),
    "a fifth hidden": hidden,
    "another size": lambda image: image.repeat(3, axis=0).repeat(3, axis=1),
}


@pytest.mark.parametrize("name", BORNE)
def test_what_it_bears(localizer, name):
    location = localizer.track(BORNE[name](IMAGE), moved(CAMERA, 3))
    assert_found(location, CAMERA)
    assert (location.camera.width, location.camera.fx) == (CAMERA.width, CAMERA.fx)


@pytest.mark.parametrize(("scale", "place"), [(1e-3, 0), (1e3, 0), (1, 4e6)])
def test_any_units_and_origin(scale, place):
    matrix = gn.transform_matrix(scale=scale, translate=[place] * 3)
    pose = matrix @ CAMERA.camera_to_world
    pose[:3, :3] /= scale
    camera, depth = CAMERA.with_pose(pose), DEPTH * scale
    localizer = gn.Localizer(room().transformed(matrix), backend="numpy")
    location = localizer.track(IMAGE, moved(camera, 3, depth))
    assert location.found
    assert error(location.camera, camera, depth) < 0.3


def test_a_dynamic_scene_is_seen_at_the_cameras_time():
    still = room()
    arrays = still.means, still.scales, still.quats, still.opacities, still.colors
    scene, camera = gn.Scene(*arrays, motion=gn.Motion.linear((1, 0, 0))), replace(CAMERA, time=0.5)
    assert_found(gn.Localizer(scene).track(photograph(camera, scene), moved(camera, 2)), camera)


@pytest.mark.parametrize("degrees", [25, 45, 90])
def test_a_false_minimum_is_not_found(localizer, degrees):
    start = moved(CAMERA, degrees)
    location = localizer.track(IMAGE, start)
    assert not location.found
    assert not location
    assert location.camera is start


def test_a_plain_wall_with_one_streak_is_not_found():
    """Many poses fit it well."""
    scales, quats = [[9, 9, 0.01], [0.08, 3, 0.01]], [[1, 0, 0, 0]] * 2
    wall = gn.Scene([[0, 0, 3], [0, 0, 2.9]], scales, quats, [1, 1], [[0.7] * 3, [0.1] * 3])
    location = gn.Localizer(wall).track(gn.Renderer(wall).render(PINHOLE), PINHOLE)
    assert location.score > 0.5
    assert not location.found


def test_sliding_along_parallel_edges_is_not_found():
    """As on a door, whose long edges agree from any height."""
    rng = np.random.default_rng(0)
    streaks = np.column_stack([np.linspace(-2, 2, 25), np.zeros(25), rng.uniform(2.85, 2.95, 25)])
    marks = rng.uniform((-2, -2, 2.8), (2, 2, 2.8), (50, 3))
    scales = [[9, 9, 0.01]] + [[0.03, 9, 0.01]] * 25 + [[0.08, 0.02, 0.01]] * 50
    means, quats = np.vstack([(0, 0, 3), streaks, marks]), [[1, 0, 0, 0]] * 76
    door = gn.Scene(means, scales, quats, np.ones(76), [[0.8] * 3] + [[0.2] * 3] * 75)
    localizer, image = gn.Localizer(door), photograph(PINHOLE, door)
    assert_found(localizer.track(image, PINHOLE), PINHOLE)
    noisy = (image / 255 + rng.normal(0, 0.15, image.shape)).clip(0, 1)
    location = localizer.track(noisy, PINHOLE.with_pose(gn.transform_matrix(translate=(0, 0.5, 0))))
    assert location.score > 0.5
    assert not location.found


def test_pinholes_in_the_depth_do_not_hold_the_pose():
    """The photograph is from a little way round the wall, which a turn alone nearly explains."""
    shift = gn.transform_matrix(translate=(0, 0, DEPTH))
    round_it = shift @ gn.transform_matrix(rotate=(0, 3, 0)) @ np.linalg.inv(shift)
    rgb, depth, _ = gn.Renderer(room(), "numpy").render_rgbd(CAMERA)
    depth[np.random.default_rng(0).random(depth.shape) < 0.04] *= 4
    aligner, pyramid = ReferenceAligner(), pyramid_of(CAMERA.projection, CAMERA.lens)
    aligner.load(photograph(CAMERA.with_pose(CAMERA.camera_to_world @ round_it)), pyramid)
    alignment = aligner.align(rgb, depth, len(pyramid.levels))
    assert alignment.translation == pytest.approx(np.linalg.inv(round_it)[:3, 3], abs=0.005)


def test_a_view_from_inside_a_veil_is_not_found():
    """The room shows through it, so a turn alone can line it up, but its depth is the veil's."""
    eye, ahead = CAMERA.position, CAMERA.camera_to_world[:3, 2]
    quat = [[1, 0, 0, 0]]
    veil = gn.Scene([eye + 0.08 * ahead], [[0.3, 0.3, 0.002]], quat, [0.62], [[0.5] * 3])
    scene = gn.join([room(), veil])
    assert np.median(gn.Renderer(scene).render_rgbd(CAMERA).depth) < 0.1
    location = gn.Localizer(scene).track(IMAGE, CAMERA)
    assert location.score > 0.5
    assert not location.found


@pytest.mark.parametrize("backend", ["numpy", "cuda"])
def test_a_view_of_nothing(cuda, backend):
    outside = placed(position=(0, 0, 50)).resized(64)
    assert gn.Localizer(room(), backend=backend).track(IMAGE[::3, ::3], outside).score == 0


@pytest.mark.parametrize(
    ("image", "camera", "message"),
    [
        (IMAGE.transpose(1, 0, 2), CAMERA, "144x192, but its camera is 192x144"),
        (IMAGE[::8, ::8], CAMERA, "48 pixels a side"),
        (IMAGE.astype(float), CAMERA, "not within 0..1"),
        ("photo.jpg", CAMERA, "must be an array"),
        (IMAGE, np.eye(4), "must be a Camera"),
    ],
    ids=range(5),
)
def test_bad_arguments_leave_it_usable(localizer, image, camera, message):
    with pytest.raises(gn.SplatError, match=message):
        localizer.track(image, camera)
    assert localizer.track(IMAGE, CAMERA)


def test_closed():
    with gn.Localizer(room()) as localizer:
        pass
    with pytest.raises(gn.SplatError, match="closed"):
        localizer.track(IMAGE, CAMERA)
