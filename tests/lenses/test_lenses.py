"""Projection against OpenCV, and each lens against itself."""

import pickle

import cv2
import numpy as np
import pytest

import gsplat_nano as gn
from tests.backends.scenes import pose
from tests.lenses.cameras import EUROC, cameras

CAMERAS = {
    name: cam.with_pose(pose((1, 2, 3), (0.3, -0.5, 1))) for name, cam in cameras(640).items()
}


def points_in_view(cam, count=3000):
    rng = np.random.default_rng(0)
    points = cam.unproject(rng.uniform(0.5, 9, (cam.height, cam.width))).reshape(-1, 3)
    return rng.choice(points[np.isfinite(points[:, 0])], count)


@pytest.mark.parametrize(
    "name", [n for n, cam in CAMERAS.items() if cam.lens in ("pinhole", "fisheye")]
)
def test_projection_is_opencvs(name):
    cam, points = CAMERAS[name], points_in_view(CAMERAS[name])
    points = points[cam.in_camera_axes(points)[2] > 0.01]  # OpenCV has no more than a half space
    project = cv2.fisheye.projectPoints if cam.lens == "fisheye" else cv2.projectPoints
    rotation = cv2.Rodrigues(cam.world_to_camera[:3, :3].copy())[0]
    distortion = np.array(cam.distortion or [0.0] * 4)
    wanted = project(points[None], rotation, cam.world_to_camera[:3, 3].copy(), cam.K, distortion)[
        0
    ]
    np.testing.assert_allclose(cam.project(points) - 0.5, wanted.reshape(-1, 2), rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", CAMERAS)
def test_a_depth_image_projects_back_to_its_pixels(name):
    cam = CAMERAS[name].resized(90)
    points = cam.unproject(np.full((cam.height, cam.width), 2.5)).reshape(-1, 3)
    has_ray = np.isfinite(points[:, 0])
    assert has_ray.mean() > 0.6
    assert has_ray.all() != cam.projection.has_blind_pixels
    wanted = cam.projection.pixel_centres().T[has_ray]
    np.testing.assert_allclose(cam.project(points[has_ray]), wanted, rtol=0, atol=1e-6)
    x, y, z = cam.in_camera_axes(points[has_ray])
    is_along_axis = cam.lens in ("pinhole", "orthographic")
    np.testing.assert_allclose(z if is_along_axis else np.sqrt(x * x + y * y + z * z), 2.5)


@pytest.mark.parametrize("name", CAMERAS)
def test_the_jacobian_is_that_of_the_projection(name):
    lens, points = (
        CAMERAS[name].projection,
        CAMERAS[name].in_camera_axes(points_in_view(CAMERAS[name])),
    )
    _, y, z = points / np.linalg.norm(points, axis=0)
    points = points[:, (z > -0.99) & (np.abs(y) < 0.999)]  # not straight behind, nor at a pole
    centres, jacobian = lens.linearised(points)
    steps = [
        lens.project(points + step[:, None]) - lens.project(points - step[:, None])
        for step in 1e-7 * np.eye(3)
    ]
    np.testing.assert_allclose(centres, lens.project(points), atol=1e-9)
    np.testing.assert_allclose(jacobian, np.stack(steps, axis=1) / 2e-7, rtol=1e-4, atol=1e-4)


def test_the_directions_of_a_panorama():
    cam = gn.Camera.panorama(400, np.eye(4))
    found = cam.project([[0, 0, 1], [1, 0, 0], [-2, 0, 0], [0, -1, 1e-9], [0, 1, 1]])
    np.testing.assert_allclose(
        found, [[200, 100], [300, 100], [100, 100], [200, 0], [200, 150]], atol=1e-6
    )


def test_a_fisheye_sees_behind_itself():
    found = gn.Camera(600, 600, 100, 100, lens="fisheye").project([[1, 0, -1], [0, 0, 1]])
    np.testing.assert_allclose(found, [[300 + 75 * np.pi, 300], [300, 300]])


def test_what_has_no_projection_is_nan():
    folding = cameras()["folding"]  # OpenCV would put the second point near the picture's centre
    assert np.isnan(folding.project([[0, 0, -1], [1.8, 0, 1], [0, 0, 0], [np.nan, 0, 1]])).all()
    depth = np.ones((64, 96))
    depth[30, 40:43] = 0, np.nan, np.inf
    assert np.isnan(folding.unproject(depth)[[0, 30, 30, 30], [0, 40, 41, 42]]).all()
    with pytest.raises(gn.SplatError, match=r"depth must have shape \(64, 96\)"):
        folding.unproject(depth.T)


@pytest.mark.parametrize("name", CAMERAS)
def test_a_camera_keeps_its_lens(name):
    cam, points = CAMERAS[name], points_in_view(CAMERAS[name], 5)
    again = gn.Camera.from_opencv(
        cam.K, cam.width, cam.height, cam.camera_to_world, cam.distortion, cam.lens
    )
    for same in (again, pickle.loads(pickle.dumps(cam))):
        np.testing.assert_allclose(same.project(points), cam.project(points))
    np.testing.assert_allclose(cam.resized(cam.width * 2).project(points), 2 * cam.project(points))
    plain = cam.undistorted()
    assert (plain.lens, plain.distortion, plain.fx, plain.cy) == ("pinhole", None, cam.fx, cam.cy)


def test_coefficients_may_come_as_opencv_gives_them():
    for given in (np.array([EUROC]), np.array([EUROC]).T):
        assert gn.Camera(9, 9, 9, 9, distortion=given).distortion == EUROC


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lens": "wide"}, "lens must be one of"),
        ({"lens": "fisheye", "distortion": [0.1] * 5}, "at most OpenCV's 4"),
        ({"lens": "orthographic", "distortion": [0.1]}, "no values"),
        ({"distortion": [np.nan] * 4}, "NaN"),
        ({"lens": "equirectangular", "cx": -25}, "half a turn"),
    ],
)
def test_a_bad_lens_is_refused(options, message):
    with pytest.raises(gn.SplatError, match=message):
        gn.Camera(9, 9, 9, 9, **options)
