"""The first version of our own formats opens whole, with no warning."""

from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from tests.io.scenes.samples import CAMERA, picture

FOLDER = Path(__file__).parent / "prepared-1"
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
FIELDS = [name for name in EXPECTED if not name.endswith("picture")]

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.errors.SplatWarning")


def assert_draws(scene, camera, name):
    assert EXPECTED[name].max() > 50
    np.testing.assert_allclose(picture(scene, camera), EXPECTED[name].astype(int), rtol=0, atol=1)


@pytest.mark.parametrize("name", ["scene.npz", "scene.ply"])
def test_a_prepared_scene(name):
    scene = gn.load(FOLDER / name)
    for field in FIELDS:
        np.testing.assert_allclose(getattr(scene.hierarchy, field), EXPECTED[field], rtol=2e-6)
    assert (scene.antialiased, scene.dilation, *scene.up) == (True, 0.1, 0, 0, 1)
    assert scene.extras["label"].tolist() == list(range(80))
    assert_draws(scene, scene.camera, "picture")


def test_a_dynamic_scene():
    assert_draws(gn.load(FOLDER / "dynamic.npz").at(0.6), CAMERA, "dynamic_picture")
