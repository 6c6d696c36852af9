"""What users stored with release 0.4.0 opens whole, with no warning, and draws the same."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from tests.io.scenes.samples import picture

FOLDER = Path(__file__).parent / "0.4.0"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.errors.SplatWarning")


def opened(name, load=gn.load):
    path = FOLDER / name
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else load(path)


def assert_draws(scene, camera, name):
    assert EXPECTED[name].max() > 50
    np.testing.assert_allclose(picture(scene, camera), EXPECTED[name].astype(int), rtol=0, atol=1)


@pytest.mark.parametrize("name", ["scene.pickle", "scene.ply"])
def test_a_scene_keeps_its_camera_and_extras(name):
    scene = opened(name)
    assert set(vars(scene)) == set(vars(gn.demo_scene()[:1]))
    assert scene.extras["label"].tolist() == list(range(20))
    assert_draws(scene, scene.camera, name)


@pytest.mark.parametrize("name", ["scene.sog", "scene.glb"])
def test_a_published_scene_draws_the_same(name):
    assert_draws(opened(name), opened("scene.pickle").camera, name)


@pytest.mark.parametrize("name", ["cameras.pickle", "cameras.json"])
def test_cameras_keep_their_lenses_and_times(name):
    cameras = opened(name, gn.load_cameras)
    assert [camera.time for camera in cameras] == [0.5, None, None, None]
    for camera in cameras:
        assert_draws(opened("scene.pickle"), camera, camera.lens)
