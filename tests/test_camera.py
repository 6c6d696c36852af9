import copy
import pickle

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture
from tests.views.shapes import cloud

LENS = {"width": 64, "height": 48, "fx": 60, "fy": 70}


def project(camera, point):
    x, y, z, _ = camera.world_to_camera @ (*point, 1)
    return camera.fx * x / z + camera.cx, camera.fy * y / z + camera.cy


def peak(camera, point, backend):
    """The column and row at which a small splat is brightest."""
    scene = gn.Scene([point], [[0.05] * 3], [[1, 0, 0, 0]], [0.9], [[1, 1, 1]])
    image = gn.Renderer(scene, backend).render(camera)[..., 0]
    return np.unravel_index(image.argmax(), image.shape)[::-1]


def test_centred_and_at_the_origin_by_default():
    camera = gn.Camera(**LENS)
    assert (camera.cx, camera.cy, camera.name, camera.distortion) == (32, 24, None, None)
    np.testing.assert_array_equal(camera.world_to_camera, np.eye(4))


def test_the_principal_point_is_where_the_axis_lands(backend):
    assert peak(gn.Camera(**LENS, cx=20.5, cy=30.5), (0, 0, 3), backend) == (20, 30)


def test_opencv_pixel_centres_are_whole_numbers(backend):
    pose = np.eye(4)
    pose[:3, 3] = (1, 2, 3)
    camera = gn.Camera.from_opencv([[60, 0, 20], [0, 70, 30], [0, 0, 1]], 64, 48, pose)
    assert peak(camera, (1.1, 2.2, 5), backend) == (23, 37)


def test_a_scene_and_camera_a_thousand_times_smaller_look_the_same(backend):
    pictures = []
    for scale in (1, 0.001):
        scene = cloud(300).transformed(np.diag([scale, scale, scale, 1]))
        camera = gn.Camera.look_at(np.multiply(scale, (1, 2, 6)), (0, 0, 0), (0, 1, 0), 64, 48, 60)
        pictures.append(gn.Renderer(scene, backend).render(camera))
    assert pictures[0].std() > 10
    assert_same_picture(*pictures)


def test_look_at():
    camera = gn.Camera.look_at((1, 2, 3), (5, 2, 3), (0.3, 0, 2), 100, 60, fov_x=90)
    np.testing.assert_allclose(camera.position, (1, 2, 3))
    np.testing.assert_allclose(project(camera, (5, 2, 3)), (50, 30))
    np.testing.assert_allclose(project(camera, (5, 2, 4)), (50, 17.5))  # up is towards row 0
    np.testing.assert_allclose(project(camera, (5, -2, 3)), (100, 30))


def test_resized_keeps_the_view():
    camera = gn.Camera(**LENS, cx=20, cy=30, name="a", distortion=(0.1, 0, 0, 0))
    x, y = project(camera, (1, 1, 4))
    for size, (sx, sy) in (((128, None), (2, 2)), ((None, 24), (0.5, 0.5)), ((64, 96), (1, 2))):
        resized = camera.resized(*size)
        assert (resized.width, resized.height) == (64 * sx, 48 * sy)
        assert (resized.name, resized.distortion) == (camera.name, camera.distortion)
        np.testing.assert_allclose(project(resized, (1, 1, 4)), (x * sx, y * sy))


def test_fitted_widens_the_view_instead_of_stretching_it():
    camera = gn.Camera(**LENS, cx=20, cy=30)
    x, y = project(camera, (1, 1, 4))
    np.testing.assert_allclose(project(camera.fitted(200, 96), (1, 1, 4)), (2 * x + 36, 2 * y))


@pytest.mark.parametrize("size", [(160, 90), (300, 100)])
def test_a_fitted_panorama_fills_its_picture(size):
    fitted = gn.Camera.panorama(64, np.eye(4)).fitted(*size)
    np.testing.assert_allclose((fitted.fx * 2 * np.pi, fitted.fy * np.pi), size)
    part = gn.Camera(64, 32, 40, 40, lens="equirectangular").fitted(*size)
    assert part.fx == part.fy


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_copies_are_equal_and_immutable(clone):
    pose = np.eye(4)
    camera = clone(gn.Camera(**LENS, world_to_camera=pose, name="a", image_path="a.jpg"))
    pose[0, 3] = 5
    assert (camera.fy, camera.name, camera.image_path.name) == (70, "a", "a.jpg")
    assert not camera.position.any()
    with pytest.raises(AttributeError):
        camera.fx = 1
    with pytest.raises(ValueError, match="read-only"):
        camera.world_to_camera[0, 3] = 1


def test_poses_keep_surveyed_precision():
    pose = np.eye(4)
    pose[:3, 3] = (400000.001, 5000000.002, 3)
    np.testing.assert_array_equal(gn.Camera(**LENS).with_pose(pose).position, pose[:3, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"width": 0}, "width"),
        ({"width": 1.5}, "width"),
        ({"height": 10**6}, "height"),
        ({"height": "48"}, "height"),
        ({"width": 16000, "height": 16000}, "limit"),
        ({"fx": 0}, "fx"),
        ({"fy": np.nan}, "fy"),
        ({"cx": np.inf}, "cx"),
        ({"name": 3}, "name"),
        ({"time": 30}, "from 0 to 1"),
        ({"world_to_camera": np.diag([1, -1, 1, 1])}, "mirrored"),
        ({"distortion": [np.nan]}, "distortion"),
        ({"distortion": [1] * 15}, "distortion"),
        ({"world_to_camera": np.eye(3)}, "shape"),
        ({"world_to_camera": np.full((4, 4), np.nan)}, "NaN"),
        ({"world_to_camera": np.diag([2, 2, 2, 1])}, "no scale"),
        ({"world_to_camera": np.eye(4) + np.eye(4, k=-3)}, "transposed"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gn.SplatError, match=message):
        gn.Camera(**{**LENS, **arguments})


@pytest.mark.parametrize(
    ("target", "up", "fov_x"),
    [
        ((0, 0, 0), (0, 1, 0), 60),
        ((0.1, 0.2, 0.3), (1, 2, 3), 60),
        ((0, 0, 1), (0, 0, 0), 60),
        ((0, 0, 1), (0, 1, 0), 180),
        ((0, 0, 1), (0, 1, 0), 0),
    ],
)
def test_look_at_refuses_what_has_no_view(target, up, fov_x):
    with pytest.raises(gn.SplatError, match=r"look_at|fov_x"):
        gn.Camera.look_at((0, 0, 0), target, up, 64, 48, fov_x)


def test_from_opencv_refuses_a_transposed_matrix():
    with pytest.raises(gn.SplatError, match="K must be"):
        gn.Camera.from_opencv([[60, 0, 0], [0, 70, 0], [20, 30, 1]], 64, 48, np.eye(4))


def test_ros_gives_k_as_nine_numbers():
    cam = gn.Camera.from_opencv([500, 0, 319.5, 0, 510, 239.5, 0, 0, 1], 640, 480, np.eye(4))
    assert (cam.fx, cam.fy, cam.cx, cam.cy) == (500, 510, 320, 240)


def test_a_pickle_from_before_cameras_had_a_time():
    old = gn.Camera(8, 8, 9, 9)
    del vars(old)["time"]
    assert pickle.loads(pickle.dumps(old)).resized(4).time is None


@pytest.mark.parametrize("signs", [(1, -1, 1, 1), (-1, -1, -1, 1)])
def test_a_mirrored_pose_is_refused(signs):
    with pytest.raises(gn.SplatError, match="camera_to_world is mirrored"):
        gn.Camera.from_opencv([[60, 0, 20], [0, 70, 30], [0, 0, 1]], 64, 48, np.diag(signs))
