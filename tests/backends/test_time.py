import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.motion import Motion
from tests.agreement import assert_same_picture, psnr
from tests.backends.scenes import camera, draw, moving_scene, random_scene
from tests.data import data_scene, golden_case


@pytest.mark.parametrize("sh_degree", [None, 2])
def test_a_frame_is_that_instant(backend, sh_degree):
    scene = moving_scene(1000, sh_degree=sh_degree)
    times = [0, 0.3, 1, 0.8]
    frames = list(gn.Renderer(scene, backend).render_many([camera()] * 4, times))
    for frame, time in zip(frames, times):
        assert_same_picture(frame, draw(scene.at(time), camera()))
    assert psnr(frames[0], frames[1]) < 20


def test_no_time_means_zero_and_a_static_scene_ignores_it(backend):
    moving, still = gn.Renderer(moving_scene(200), backend), gn.Renderer(random_scene(200), backend)
    np.testing.assert_array_equal(moving.render(camera()), moving.render(camera(), time=0))
    np.testing.assert_array_equal(still.render(camera()), still.render(camera(), time=0.7))


def test_a_rotation_that_passes_through_zero_is_the_identity(backend):
    quat, fields = np.array([[0.5, 0.5, 0.5, 0.5]]), ([[0, 0, 2]], [[0.4, 0.05, 0.1]])
    motion = Motion([0], [1e6], np.zeros((1, 3, 3)), -2 * quat, [1])
    scene = gn.Scene(*fields, quat, [0.9], [[1, 1, 1]], motion=motion)
    unrotated = gn.Scene(*fields, [[1, 0, 0, 0]], [0.9], [[1, 1, 1]])
    assert_same_picture(
        gn.Renderer(scene, backend).render(camera(), 0.5), draw(unrotated, camera())
    )


def test_the_back_ends_agree_across_a_real_clip(cuda):
    case, _ = golden_case("spinach-t0.1")
    scene, cam = data_scene(case["scene"]), gn.Camera(**case["camera"]).resized(338)
    kernels, reference = gn.Renderer(scene, cuda), gn.Renderer(scene, "numpy")
    for time in np.linspace(0, 1, 6):
        assert_same_picture(kernels.render(cam, time), reference.render(cam, time))


def test_a_camera_gives_its_time_unless_the_call_does(backend):
    renderer, cam = gn.Renderer(moving_scene(300), backend), camera()
    timed = gn.Camera(cam.width, cam.height, cam.fx, cam.fy, time=0.6)
    np.testing.assert_array_equal(renderer.render(timed), renderer.render(cam, 0.6))
    np.testing.assert_array_equal(renderer.render(timed, 0), renderer.render(cam))
    with pytest.raises(gn.SplatError, match="outside the clip"):
        renderer.render(cam, 30)
