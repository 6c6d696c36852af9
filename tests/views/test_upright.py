import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.views import find_viewpoints
from gsplat_nano.views.upright import up_of, upright, upright_matrix
from tests.data import data_scene
from tests.io.scenes.samples import CAMERA, picture, random_scene
from tests.views import shapes

DIRECTIONS = [(0, 0, 1), (0, 1, 0), (0, -1, 0), (-3, 0, 0), (1, 2, 3), (1e-9, 1, 0)]


@pytest.mark.parametrize("up", DIRECTIONS)
def test_the_smallest_rotation_takes_up_to_minus_y(up):
    turn, up = upright_matrix(up)[:3, :3], np.divide(up, np.linalg.norm(up))
    np.testing.assert_allclose(turn @ up, [0, -1, 0], atol=1e-12)
    assert (np.trace(turn) - 1) / 2 == pytest.approx(-up[1])  # the cosine of its angle


def test_the_estimate_is_that_of_found_views():
    tilted = shapes.statue().transformed(gn.transform_matrix(rotate=(50, 20, 0)))
    np.testing.assert_allclose(up_of(tilted), find_viewpoints(tilted, 1).up)
    result = upright(tilted)
    assert np.ptp(result.means[:10_000, 1]) < 0.1  # the lawn is level
    assert result.means[:, 1].min() == pytest.approx(-1.5, abs=0.02)
    assert result.up.tolist() == [0, -1, 0]


@pytest.mark.parametrize("degrees", [4, 9])
def test_a_slight_tilt_from_a_usual_axis_is_found(degrees):
    tilt = gn.transform_matrix(rotate=(0, 0, degrees))
    plant = data_scene("formats/plant.splat").transformed(tilt)
    assert up_of(plant) @ -tilt[:3, 1] > np.cos(np.radians(2.5))


def test_up_wins_over_the_tag_and_the_tag_over_the_estimate():
    scene = shapes.statue().with_up((1, 0, 0))
    assert np.array_equal(upright(scene).means[:, 1], -scene.means[:, 0])
    assert np.array_equal(upright(scene, (0, 1, 0)).means, scene.means * [1, -1, -1])


def test_a_second_time_changes_nothing():
    once = upright(random_scene(), (1, 2, 3))
    assert upright(once).means is once.means


def test_colours_normals_and_camera_turn_with_the_splats():
    normals = {
        name: np.full(300, value) for name, value in zip(("nx", "ny", "nz"), (0.6, 0.0, 0.8))
    }
    scene = random_scene(camera=CAMERA, extras=normals)
    result = upright(scene, (0.6, 0, 0.8))
    assert np.abs(picture(result, result.camera).astype(int) - picture(scene)).max() <= 1
    np.testing.assert_allclose(result.extras["ny"], -1, atol=1e-6)


def test_a_scene_from_one_photograph_stands_as_the_photograph_does():
    statue = shapes.statue()
    scene = shapes.predicted(statue, gn.find_cameras(statue, 1, width=160)[0])
    assert up_of(scene).tolist() == [0, -1, 0]


def test_many_cameras_decide_and_a_few_do_not():
    statue = shapes.statue()
    cameras = gn.find_cameras(statue, 8, up=(1, 0, 0))
    assert up_of(statue, cameras)[0] > 0.99
    assert up_of(statue, cameras[:4]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("scene", "up", "message"),
    [
        ("scan.ply", None, "must be a Scene"),
        (random_scene(), (0, 0, 0), "direction"),
        (random_scene(), "z", "up must be three numbers, such as"),
        (random_scene(0), None, "no visible splats"),
    ],
)
def test_mistakes(scene, up, message):
    with pytest.raises(gn.SplatError, match=message):
        upright(scene, up)
