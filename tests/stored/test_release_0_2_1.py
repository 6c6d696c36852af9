"""What users stored with release 0.2.1 opens whole, with no warning, and draws the same."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn

FOLDER = Path(__file__).parent / "0.2.1"
RECORDS = json.loads((FOLDER / "expected.json").read_text())
EXPECTED = dict(np.load(FOLDER / "expected.npz"))

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.errors.SplatWarning")


def unpickled(name):
    return pickle.loads((FOLDER / name).read_bytes())


def opened(name):
    return unpickled(name) if name.endswith(".pickle") else gn.load(FOLDER / name)


def opened_cameras(name):
    return [unpickled(name)] if name.endswith(".pickle") else gn.load_cameras(FOLDER / name)


def assert_draws(scene, camera, name):
    with gn.Renderer(scene, "numpy", near=0.2) as renderer:
        picture = renderer.render(camera, time=0.6 if scene.dynamic else None)
    expected = EXPECTED[f"{name}/picture"]
    assert expected.max() > 50
    # Processors round exp differently, which can tip a value over to the next byte.
    np.testing.assert_allclose(picture, expected.astype(int), rtol=0, atol=1)
    assert np.mean(picture != expected) < 0.005


@pytest.mark.parametrize("name", RECORDS["scenes"])
def test_a_scene_opens_whole_and_draws_the_same(name):
    scene, record = opened(name), RECORDS["scenes"][name]
    np.testing.assert_allclose(scene.means, EXPECTED[f"{name}/means"], rtol=0, atol=1e-6)
    assert {key: getattr(scene, key) for key in record["settings"]} == record["settings"]
    assert (None if scene.up is None else scene.up.tolist()) == pytest.approx(record["up"])
    for key, value in record["provenance"].items():
        if key != "source":
            assert json.loads(json.dumps(getattr(scene.provenance, key))) == value
    assert_draws(scene, gn.Camera(**record["camera"]), name)


@pytest.mark.parametrize("name", [name for name in RECORDS["scenes"] if name.endswith(".pickle")])
def test_an_unpickled_scene_has_every_field_and_can_be_changed(name, tmp_path):
    scene = unpickled(name)
    assert set(vars(scene)) == set(vars(gn.demo_scene()[:1]))
    assert set(vars(scene.provenance)) == set(vars(gn.demo_scene().provenance))
    changed = pickle.loads(pickle.dumps(scene[::-1].transformed(np.eye(4))))
    gn.save(changed, tmp_path / "again.ply")
    camera = gn.Camera(**RECORDS["scenes"][name]["camera"])
    assert_draws(gn.load(tmp_path / "again.ply"), camera, name)


@pytest.mark.parametrize("name", RECORDS["cameras"])
def test_cameras_keep_every_value(name):
    cameras, records = opened_cameras(name), RECORDS["cameras"][name]
    assert len(cameras) == len(records)
    for camera, record in zip(cameras, records):
        assert set(vars(camera)) >= set(vars(gn.Camera(**record)))
        assert {key: getattr(camera, key) for key in record if key != "world_to_camera"} == {
            key: value for key, value in record.items() if key != "world_to_camera"
        }
        np.testing.assert_allclose(camera.world_to_camera, record["world_to_camera"], atol=1e-12)


@pytest.mark.parametrize("name", ["cameras.json", "camera.pickle"])
def test_a_camera_sees_the_same(name):
    assert_draws(opened("rgb.ply"), opened_cameras(name)[0], "cameras")


def test_a_pickled_camera_keeps_its_lens_and_photograph():
    camera = unpickled("camera-with-lens.pickle").with_pose(np.eye(4))
    assert camera.distortion == (-0.1, 0.02, 0.001, -0.002, 0.003)
    assert camera.image_path == Path("images/lens.jpg")
