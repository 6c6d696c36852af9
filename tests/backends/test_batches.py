"""render_batch: many views in a few passes."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import backend as cuda_backend
from gsplat_nano.backends.cuda import buffers
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, least_budget, moving_scene, pose, random_scene

SCENES = [random_scene(700), moving_scene(200, 1, sh_degree=2)]
EVERYTHING = ("rgb", "depth", "alpha", "ids")


def wandering(*shape):
    rng = np.random.default_rng(0)
    poses = [pose(rng.normal(0, 0.3, 3), rng.normal(0, 0.15, 3)) for _ in range(np.prod(shape))]
    return np.reshape(poses, (*shape, 4, 4))


def assert_like_single_frames(renderer, cam, count):
    views, poses, times = wandering(count), wandering(count, 2)[::-1], np.linspace(0, 1, count)
    batch = renderer.render_batch(cam, views, poses, times, EVERYTHING)
    assert batch.rgb.shape == (count, cam.height, cam.width, 3)
    assert batch.ids.dtype == np.int32
    np.testing.assert_array_equal(batch.ids >= 0, batch.depth > 0)
    assert set(np.unique(batch.ids)) == {-1, 0, 1}
    for view in range(count):
        one = renderer.render_rgbd(cam.with_pose(views[view]), times[view], poses=poses[view])
        assert_same_picture(batch.rgb[view], one.rgb)
        np.testing.assert_allclose(batch.alpha[view], one.alpha, atol=2 / 255)
        assert np.mean(np.isclose(batch.depth[view], one.depth, rtol=1e-4)) > 0.99


def test_each_view_is_a_single_frame(backend):
    assert_like_single_frames(gn.Renderer(SCENES, backend), camera(71, 45), 19)


def test_views_in_several_passes_and_several_copies(any_size_gpu, monkeypatch):
    monkeypatch.setattr(buffers, "_SLOTS_PER_MULTIPROCESSOR", 5000)
    monkeypatch.setattr(cuda_backend, "_PIXELS_AT_ONCE", 7 * 700 * 70)
    assert_like_single_frames(gn.Renderer(SCENES, any_size_gpu), gn.Camera(700, 70, 300, 90), 9)


@pytest.mark.parametrize("spare", [0, 1_000_000])
def test_the_budget_is_kept(cuda, spare):
    budget = least_budget(SCENES) + spare
    renderer = gn.Renderer(SCENES, cuda, memory_budget=budget)
    assert_like_single_frames(renderer, camera(130, 70), 12)
    assert renderer.gpu_bytes <= budget


def test_the_back_ends_give_the_same_ids(any_size_gpu):
    scenes = [random_scene(15_000, seed, size=0.02, opacity=(0.02, 0.5)) for seed in range(2)]
    ids, wanted = (
        gn.Renderer(scenes, backend).render_batch(camera(), wandering(2), outputs="ids").ids
        for backend in (any_size_gpu, "numpy")
    )
    assert np.mean(ids == wanted) > 0.98


def test_only_what_is_asked_for_is_given(backend):
    renderer = gn.Renderer(SCENES, backend)
    shared = wandering(2)
    default = renderer.render_batch(camera(), wandering(3), shared)
    assert default.alpha is default.ids is None
    depth = renderer.render_batch(camera(), wandering(3), [shared] * 3, outputs=["depth"])
    assert depth.rgb is None
    np.testing.assert_array_equal(depth.depth, default.depth)
    assert renderer.render_batch(camera(), np.empty((0, 4, 4))).rgb.shape == (0, 64, 96, 3)


def test_from_and_to_gpu_arrays(cupy):
    renderer, given = gn.Renderer(SCENES, "cuda"), (wandering(5), wandering(5, 2), np.arange(5) / 4)
    batch = renderer.render_batch(camera(), *map(cupy.asarray, given), on_gpu=True)
    np.testing.assert_array_equal(batch.rgb.get(), renderer.render_batch(camera(), *given).rgb)
    halved = cupy.asarray(np.repeat(given[0], 2, axis=0), np.float32)[::2]
    assert_same_picture(
        renderer.render_batch(camera(), halved, *given[1:], on_gpu=True).rgb.get(), batch.rgb.get()
    )
    with pytest.raises(gn.SplatError, match=r"shape \(N, 4, 4\)"):
        renderer.render_batch(camera(), halved[0], on_gpu=True)
    with pytest.raises(gn.SplatError, match=r"camera_to_world\[0\] must"):
        renderer.render_batch(camera(), 2 * halved, on_gpu=True)
    assert renderer.render_batch(camera(), cupy.empty((0, 4, 4)), on_gpu=True).rgb.size == 0


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 1e30, 1e-30, 1e4])
def test_bad_poses_that_the_gpu_has_begun_to_draw(cuda, value):
    renderer, good = (
        gn.Renderer(SCENES, cuda),
        {"camera_to_world": wandering(3), "poses": wandering(3, 2)},
    )
    before = renderer.render_batch(camera(), **good, on_gpu=True).rgb.get()
    for name in good:
        bad = good[name].copy()
        bad[1, ..., :3, :2] = value
        with pytest.raises(gn.SplatError, match=name):
            renderer.render_batch(camera(), **{**good, name: bad}, on_gpu=True)
        np.testing.assert_array_equal(renderer.render_batch(camera(), **good).rgb, before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"camera_to_world": np.eye(4)}, r"shape \(N, 4, 4\)"),
        ({"camera_to_world": [np.eye(4), np.diag([2, 2, 2, 1])]}, r"camera_to_world\[1\] must be"),
        ({"camera_to_world": [np.diag([1, -1, 1, 1])]}, r"\[0\] is mirrored"),
        ({"poses": wandering(2, 2)}, r"shape \(3, 2, 4, 4\)"),
        ({"time": [0, 1]}, r"shape \(3\)"),
        ({"time": 30}, "outside the clip"),
        ({"outputs": ["rgb", "normals"]}, "outputs must name"),
        ({"outputs": ()}, "outputs must name"),
    ],
)
def test_bad_arguments_are_refused(backend, arguments, message):
    renderer = gn.Renderer(SCENES, backend)
    with pytest.raises(gn.SplatError, match=message):
        renderer.render_batch(camera(), **{"camera_to_world": wandering(3), **arguments})
    assert renderer.render_batch(camera(), wandering(1)).rgb.any()
