import numpy as np
import pytest

import gsplat_nano as gn
from tests.backends.scenes import random_scene

STILL = random_scene(5)


def moving(motion):
    arrays = STILL.means, STILL.scales, STILL.quats, STILL.opacities, STILL.colors
    return gn.Scene(*arrays, motion=motion)


@pytest.mark.parametrize("velocity", [[0, 1, 2], np.arange(15).reshape(5, 3)])
def test_linear_motion_survives_a_file(tmp_path, velocity):
    gn.save(moving(gn.Motion.linear(velocity)), tmp_path / "clip.ply")
    end = gn.load(tmp_path / "clip.ply").at(1)
    assert np.allclose(end.means, STILL.means + velocity, atol=1e-5)
    assert np.allclose(end.opacities, STILL.opacities) and np.allclose(end.quats, STILL.quats)


def test_what_is_left_out_has_no_effect():
    start = moving(gn.Motion(peak_time=0.5, duration=np.full(5, 0.5))).at(0)
    assert np.allclose(start.opacities, STILL.opacities / np.e)
    assert np.array_equal(start.means, STILL.means)


@pytest.mark.parametrize(
    "motion", [gn.Motion(duration=0), gn.Motion(path=np.ones((5, 3))), gn.Motion([1, [2]]), {}]
)
def test_mistakes(motion):
    with pytest.raises(gn.SplatError):
        moving(motion)
