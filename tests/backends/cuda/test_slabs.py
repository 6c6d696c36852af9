"""Views of many splats, drawn in slabs of depth."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import buffers, slabs
from gsplat_nano.backends.request import Request
from gsplat_nano.geometry.morton import morton_order
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, draw, moving_scene, pose, random_scene, splats
from tests.lenses.cameras import cameras

CAMERAS = {"pinhole": camera(101, 67), **cameras(100)}


@pytest.fixture(autouse=True)
def small_scenes_get_slabs(monkeypatch):
    monkeypatch.setattr(slabs, "_LEAST_SLOTS_PER_MULTIPROCESSOR", 0)


def job_of(renderer, cam):
    backend = renderer._backend
    with backend._device:
        job = backend._start(Request(cam, 0))
        backend._finish()
    return job


def crowd(count=120_000, **options):
    """In spatial order, as the compact formats store it, so that clusters are small."""
    scene = random_scene(count, **{"size": 0.016, "opacity": (0.3, 1), **options})
    return scene[morton_order(scene.means)]


def assert_same_frame(frame, wanted):
    assert_same_picture(frame.rgb, wanted.rgb)
    np.testing.assert_allclose(frame.alpha, wanted.alpha, atol=2 / 255)
    assert np.mean(np.isclose(frame.depth, wanted.depth, rtol=1e-3)) > 0.97


@pytest.mark.parametrize(
    "name", ["pinhole", "barrel", "tilted", "fisheye", "fisheye, folding", "orthographic"]
)
def test_slabs_draw_the_same_frame(cuda, name):
    scene, cam = crowd(), CAMERAS[name].with_pose(pose((0.1, 0, 0), (0.1, 0.2, 0.3)))
    kernels, reference = (gn.Renderer(scene, b, background=(1, 0, 1)) for b in (cuda, "numpy"))
    assert job_of(kernels, cam).launched_slabs > 2
    frame = kernels.render_rgbd(cam)
    assert_same_frame(frame, reference.render_rgbd(cam))
    np.testing.assert_array_equal(kernels.render(cam), frame.rgb)


def test_long_tiles_go_on_in_the_next_slab(any_size_gpu):
    scene, cam = crowd(40_000, size=0.02, opacity=(0.02, 0.4)), gn.Camera(96, 64, 40, 40)
    kernels, reference = (gn.Renderer(scene, backend) for backend in (any_size_gpu, "numpy"))
    assert 1 < job_of(kernels, cam).launched_slabs < 5
    assert_same_frame(kernels.render_rgbd(cam), reference.render_rgbd(cam))


def test_posed_objects_of_several_kinds(cuda):
    scenes = [crowd(60_000), moving_scene(20_000, size=0.02), crowd(30_000, seed=1, sh_degree=1)]
    poses = [pose((0, 0, 0.5), (0, 0, 1), 0.8), np.eye(4), pose((0, 0, 1), (0, 0.2, 0), 1.3)]
    kernels, reference = (gn.Renderer(scenes, backend) for backend in (cuda, "numpy"))
    assert_same_frame(*(r.render_rgbd(camera(), 0.4, poses=poses) for r in (kernels, reference)))


def test_what_lies_behind_a_wall_is_not_listed(cuda):
    wall = splats([[0, 0, 1 + n / 1000] for n in range(6)], (5, 5, 1e-4), 0.9)
    behind = crowd().transformed(pose((0, 0, 2)))
    renderer = gn.Renderer([wall, behind], cuda)
    assert_same_picture(renderer.render(camera()), draw([wall, behind], camera()))
    assert job_of(renderer, camera()).blends < renderer.stats.pairs / 3


def test_splats_at_one_depth_keep_their_order(cuda):
    rng = np.random.default_rng(0)
    means = np.column_stack([rng.uniform(-1, 1, (50_000, 2)), rng.choice([2, 2.125, 3], 50_000)])
    scene = splats(means, 0.01, 0.6, rng.uniform(0, 1, (50_000, 3)))
    renderer = gn.Renderer(scene, cuda)
    assert job_of(renderer, camera()).launched_slabs > 2
    assert_same_picture(renderer.render(camera()), draw(scene, camera()))


def test_a_view_of_few_splats_is_one_slab(cuda):
    renderer = gn.Renderer(crowd(), cuda)
    away = camera().with_pose(pose((0, 0, -1), (0, np.pi, 0)))
    assert job_of(renderer, away).launched_slabs == 1
    assert not renderer.render(away).any()


def test_the_saved_tiles_count_as_held_memory(cuda):
    renderer, cam = gn.Renderer(crowd(), cuda), camera()
    before = renderer.gpu_bytes
    renderer.render(cam)
    assert renderer.gpu_bytes - before >= 24 * cam.width * cam.height


def test_a_memory_budget_is_kept(cuda):
    assert not job_of(gn.Renderer(crowd(), cuda, memory_budget=10**8), camera()).in_slabs


def test_a_later_slab_may_need_the_fourth_pass_or_smaller_panels(cuda, monkeypatch):
    scenes = [
        crowd(opacity=(0.01, 0.1)),
        splats([[0, 0, 1e6], [0, 0, 1e5]], 1e5, 0.9, np.eye(3)[:2]),
    ]
    assert_same_picture(draw(scenes, camera(), cuda), draw(scenes, camera()))
    monkeypatch.setattr(buffers, "_BLENDS_PER_MULTIPROCESSOR", 0)
    scenes = [crowd(50_000, opacity=(0.01, 0.1)), splats([[0, 0, 9]] * 6000, 20, 0.3)]
    assert len(job_of(gn.Renderer(scenes, cuda), camera()).passes) > 1
    assert_same_picture(draw(scenes, camera(), cuda), draw(scenes, camera()))


def test_frames_in_a_row_and_their_profile(cuda):
    renderer = gn.Renderer(crowd(), cuda)
    path = [camera().with_pose(pose((0, 0, z))) for z in (0, 1, 2)]
    for image, cam in zip(list(renderer.render_many(path)), path):
        np.testing.assert_array_equal(image, renderer.render(cam))
    assert min(renderer.profile(camera()).values()) > 0
