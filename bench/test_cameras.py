"""Time of finding and reading cameras, and of writing frames.

pytest bench/test_cameras.py --benchmark-columns=min,median
"""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.io.images import write_arrays
from tests.data import data_scene, golden_case
from tests.io.cameras import files, robots
from tests.views.shapes import with_dome

CAMERA_COUNT = 10_000


@pytest.mark.parametrize("count", [1, 200])
@pytest.mark.parametrize("name", ["garden", "showroom", "flowers", "flowers-50k"])
def test_find_cameras(benchmark, name, count):
    scene = data_scene(f"scenes/{name}.npz")
    assert len(benchmark.pedantic(gn.find_cameras, (scene, count), rounds=3)) == count


def test_find_cameras_in_ten_million_splats(benchmark):
    garden = data_scene("scenes/garden.npz")
    scene = garden[np.random.RandomState(0).randint(len(garden), size=10_000_000)]
    (camera,) = benchmark.pedantic(gn.find_cameras, (scene, 1), rounds=3)
    assert camera.world_to_camera[1, 2] < -0.9  # the garden's up is z


def test_find_cameras_under_a_dome(benchmark):
    flowers = data_scene("scenes/flowers.npz")
    (camera,) = benchmark.pedantic(gn.find_cameras, (with_dome(flowers, 500_000, 80), 1), rounds=3)
    assert np.linalg.norm(camera.position) < 5 * flowers.radius


@pytest.mark.parametrize("name", ["cameras.json", "transforms.json", "images.bin", "images.txt"])
def test_load_cameras(benchmark, tmp_path, name):
    path, cameras = tmp_path / name, files.ring(10) * (CAMERA_COUNT // 10)
    if path.suffix == ".json":
        files.write_json(
            path, (files.inria if path.stem == "cameras" else files.transforms)(cameras)
        )
    else:
        files.write_colmap(tmp_path, cameras, path.suffix)
    assert len(benchmark.pedantic(gn.load_cameras, (path,), rounds=3)) == CAMERA_COUNT


def test_load_a_long_trajectory(benchmark, tmp_path):
    path = robots.written(tmp_path / "data.csv", robots.euroc(files.ring(10)) * 10_000)
    lens = robots.written(tmp_path / "sensor.yaml", robots.EUROC)
    assert len(benchmark.pedantic(gn.load_cameras, (path, lens), rounds=3)) == 100_000


def test_a_path_along_a_long_trajectory(benchmark):
    arguments = gn.demo_scene(), 180, "smooth", files.ring(10) * 10_000
    assert len(benchmark.pedantic(gn.camera_path, arguments, rounds=3)) == 180


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_write_100_frames(benchmark, tmp_path, suffix):
    _, image = golden_case("garden")
    paths = [tmp_path / f"{index}.{suffix}" for index in range(100)]
    benchmark.pedantic(write_arrays, ([image] * 100, paths), rounds=3)
    assert sorted(tmp_path.iterdir()) == sorted(paths)


def test_demo_scene(benchmark):
    assert len(benchmark.pedantic(gn.demo_scene, rounds=5))
