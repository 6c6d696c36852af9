"""The lenses of camera files, against the formulas of the tools that write them."""

from dataclasses import replace

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.io.cameras.reading import moved
from tests.io.cameras import files
from tests.io.cameras.files import assert_same_cameras, ring, write_colmap, write_json

pytestmark = pytest.mark.filterwarnings("error")

POINTS = np.random.RandomState(0).normal(size=(50, 3))
PIXELS = np.random.RandomState(1).uniform((1, 1), (63, 47), (50, 2))


@pytest.mark.parametrize("suffix", [".bin", ".txt"])
@pytest.mark.parametrize(
    ("model", "parameters", "fy", "distortion"),
    [
        ("SIMPLE_FISHEYE", (60, 30, 20), 60, None),
        ("FISHEYE", (60, 70, 30, 20), 70, None),
        ("SIMPLE_RADIAL_FISHEYE", (60, 30, 20, 0.1), 60, (0.1, 0, 0, 0)),
        ("RADIAL_FISHEYE", (60, 30, 20, 0.1, 0.2), 60, (0.1, 0.2, 0, 0)),
        ("OPENCV_FISHEYE", (60, 70, 30, 20, 1, 2, 3, 4), 70, (1, 2, 3, 4)),
    ],
)
def test_colmap_fisheyes(suffix, model, parameters, fy, distortion, tmp_path):
    (camera,) = gn.load_cameras(write_colmap(tmp_path, ring(1), suffix, model, parameters))
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (60, fy, 30, 20)
    assert (camera.lens, camera.distortion) == ("fisheye", distortion)


def test_colmap_panorama(tmp_path):
    (camera,) = gn.load_cameras(
        write_colmap(tmp_path, ring(1), ".bin", "EQUIRECTANGULAR", (64, 48))
    )
    u, v, w = camera.in_camera_axes(3 * POINTS)
    x = (np.arctan2(u, w) / (2 * np.pi) + 0.5) * 64
    y = (0.5 - np.arctan2(-v, np.hypot(u, w)) / np.pi) * 48
    np.testing.assert_allclose(camera.project(3 * POINTS), np.column_stack([x, y]))


def nerfstudio_points(model, fx, fy, cx, cy):
    """A point of the world on the ray that nerfstudio casts through each of `PIXELS`."""
    x, y = (PIXELS[:, 0] - cx) / fx, (cy - PIXELS[:, 1]) / fy
    if model == "fisheye":
        theta = np.hypot(x, y)
        local = [x * np.sin(theta) / theta, y * np.sin(theta) / theta, -np.cos(theta)]
    elif model == "equirectangular":
        theta, phi = -np.pi * x, np.pi * (0.5 - y)
        local = [-np.sin(theta) * np.sin(phi), np.cos(phi), -np.cos(theta) * np.sin(phi)]
    else:
        local = [x, y, -np.ones_like(x)]
    return (files.opengl_pose(ring(1)[0]) @ np.vstack([*local, np.ones_like(x)]))[:3].T


@pytest.mark.parametrize("model", ["OPENCV_FISHEYE", "EQUIRECTANGULAR", "ORTHOPHOTO"])
def test_nerfstudio_datasets(model, tmp_path):
    content = files.transforms(ring(1), camera_model=model)
    (camera,) = gn.load_cameras(write_json(tmp_path / "transforms.json", content))
    points = nerfstudio_points(model.lower().replace("opencv_", ""), 60, 70, 30.5, 20.5)
    np.testing.assert_allclose(camera.project(points), PIXELS)


@pytest.mark.parametrize(
    ("model", "fx", "fy"),
    [("fisheye", 24, 24), ("equirectangular", 32, 48), ("orthophoto", 24, 24)],
)
def test_nerfstudio_camera_paths(model, fx, fy, tmp_path):
    content = files.camera_path(ring(1), camera_type=model)
    (camera,) = gn.load_cameras(write_json(tmp_path / "path.json", content))
    np.testing.assert_allclose(camera.project(nerfstudio_points(model, fx, fy, 32, 24)), PIXELS)


@pytest.mark.parametrize(
    ("keys", "lens", "distortion"),
    [
        ({"is_fisheye": True}, "fisheye", (1, 2, 3, 4)),
        ({"camera_model": "OPENCV_FISHEYE"}, "fisheye", (1, 2, 3, 4)),
        ({"k5": 5, "k6": 6}, "pinhole", (1, 2, 0, 0, 3, 4, 5, 6)),
    ],
)
def test_nerfstudio_coefficients(keys, lens, distortion, tmp_path):
    content = files.transforms(ring(1), k1=1, k2=2, k3=3, k4=4, **keys)
    (camera,) = gn.load_cameras(write_json(tmp_path / "transforms.json", content))
    assert (camera.lens, camera.distortion) == (lens, distortion)


def test_saving_keeps_every_lens(tmp_path):
    lenses = [("pinhole", None), ("pinhole", (0.1, 0, 0, 0, 0.2)), ("fisheye", (0.1, 0, 0, 0))]
    lenses += [("fisheye", None), ("equirectangular", None), ("orthographic", None)]
    cameras = [replace(c, lens=lens, distortion=d) for c, (lens, d) in zip(ring(6), lenses)]
    gn.save_cameras(cameras, tmp_path / "cameras.json")
    loaded = gn.load_cameras(tmp_path)
    assert_same_cameras(loaded, cameras)
    assert [(camera.lens, camera.distortion) for camera in loaded] == lenses


def test_an_orthographic_camera_follows_a_scaled_scene():
    camera = replace(ring(1)[0], lens="orthographic")
    scaled = moved(camera, np.diag([3, 3, 3, 1.0]))
    np.testing.assert_allclose(scaled.project(3 * POINTS), camera.project(POINTS))
