"""The default near plane: what is solid stays, and nothing smears the picture."""

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, draw, floor, floor_depths, random_fields, splats
from tests.data import data_path, data_scene


def above_the_floor(height, degrees_down):
    eye, down = np.array([0.013, 0.021, height]), np.radians(degrees_down)
    forward, up = (0, np.cos(down), -np.sin(down)), (0, np.sin(down), np.cos(down))
    return gn.Camera.look_at(eye, eye + forward, up, 48, 36, 70)


@pytest.mark.parametrize("kind", ["median", "expected"])
@pytest.mark.parametrize(
    ("height", "degrees_down"), [(0.19, 90), (0.05, 90), (0.01, 90), (0.1, 60), (0.02, 60)]
)
def test_a_close_floor_is_there(backend, height, degrees_down, kind):
    cam = above_the_floor(height, degrees_down)
    frame = gn.Renderer(floor(), backend).render_rgbd(cam, depth=kind)
    np.testing.assert_allclose(frame.depth, floor_depths(cam), rtol=0.01)
    assert frame.alpha.min() > 0.7


@pytest.mark.parametrize("height", [0.1, 0.05, 0.02])
def test_a_floor_that_passes_under_the_camera_does_not_cover_the_sky(backend, height):
    cam = above_the_floor(height, 0)
    frame, true = gn.Renderer(floor(), backend).render_rgbd(cam), floor_depths(cam)
    assert frame.alpha[:16].max() < 0.02
    assert not frame.depth[:16].any()
    assert frame.alpha[19:].min() > 0.5
    assert np.median(np.abs(frame.depth[19:] / true[19:] - 1)) < 0.01


@pytest.mark.parametrize("centre", [(0, 0, 0.01), (0.1, -0.05, 0.1), (0, 0, 0.19)])
def test_a_splat_that_the_camera_is_inside_is_left_out(backend, centre):
    wall = floor(0.2).means + np.array([0, 0, 3])
    scales = np.vstack([np.full_like(wall, 0.05), [0.15] * 3])
    scene = splats(np.vstack([wall, centre]), scales, 0.9)
    np.testing.assert_array_equal(
        draw(scene, camera(), backend), draw(scene[:-1], camera(), backend)
    )


def test_an_explicit_near_cuts_by_the_centre_alone(backend):
    cam = above_the_floor(0.19, 90)
    assert not gn.Renderer(floor(), backend, near=0.2).render_rgbd(cam).alpha.any()
    assert draw(splats([[0, 0, 0.1]], 1), camera(), backend, near=0.05).min() > 200


def test_the_back_ends_agree_among_close_splats(any_size_gpu):
    fields = random_fields(3000, size=0.01, opacity=(0.02, 0.3))
    fields["means"][:400] /= 20
    scene = gn.Scene(**fields)
    frame, wanted = (
        gn.Renderer(scene, backend).render_rgbd(camera(), depth="expected")
        for backend in (any_size_gpu, "numpy")
    )
    assert np.median(wanted.depth) < 0.5
    assert_same_picture(frame.rgb, wanted.rgb)
    np.testing.assert_allclose(frame.depth, wanted.depth, atol=0.01)


def test_a_real_wall_is_there_from_close_by(backend):
    renderer = gn.Renderer(data_scene("scenes/showroom-50k.npz"), backend)
    cam = gn.load_cameras(data_path("scenes/showroom.cameras.json"))[0].resized(81, 45)
    distance = renderer.render_rgbd(cam).depth[22, 40]
    for gap in (0.12, 0.06):
        pose = cam.camera_to_world
        pose[:3, 3] += (distance - gap) * pose[:3, 2]
        depth = renderer.render_rgbd(cam.with_pose(pose)).depth[22, 40]
        assert depth == pytest.approx(gap, abs=0.01)
