"""Frames that do not fit the buffers, the budget or one launch."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import buffers, device
from gsplat_nano.backends.cuda.passes import passes
from gsplat_nano.errors import GpuFullError
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, draw, least_budget, overlapping, panel_count, random_scene

WIDE = camera(640, 384)


def test_the_lists_grow_to_fit(any_size_gpu):
    scene = overlapping(7000)
    renderer = gn.Renderer(scene, any_size_gpu)
    before = renderer.gpu_bytes
    assert_same_picture(renderer.render(WIDE), draw(scene, WIDE))
    assert renderer.gpu_bytes > before


def test_a_tight_budget_is_kept_by_drawing_in_parts(cuda):
    scene, cam = random_scene(3000, size=0.15), camera(200, 130)
    budget = least_budget(scene)
    renderer = gn.Renderer(scene, cuda, memory_budget=budget)
    frame, wanted = renderer.render_rgbd(cam), gn.Renderer(scene, "numpy").render_rgbd(cam)
    assert panel_count(renderer, cam) > 1
    assert renderer.gpu_bytes <= budget
    assert_same_picture(frame.rgb, wanted.rgb)
    np.testing.assert_allclose(frame.alpha, wanted.alpha, atol=2 / 255)
    assert renderer.stats.coverage == pytest.approx(wanted.alpha.mean(), abs=1 / 255)


def test_no_launch_is_given_too_much_and_light_frames_are_whole_again(cuda, monkeypatch):
    monkeypatch.setattr(buffers, "_BLENDS_PER_MULTIPROCESSOR", 0)  # leaves four for each splat
    scene, cam = overlapping(1000), camera(64, 40)
    renderer = gn.Renderer(scene, cuda)
    assert_same_picture(renderer.render(cam), draw(scene, cam))
    assert panel_count(renderer, cam) >= 10
    assert (renderer.stats.visible, renderer.stats.pairs) == (1000, 1000 * 8 * 5)
    assert panel_count(renderer, cam.with_pose(np.diag([-1, 1, -1, 1]))) == 1


def test_a_picture_does_not_depend_on_the_frames_before_it(any_size_gpu):
    scene, cam = random_scene(3000, size=0.15), camera(100, 65)
    renderer = gn.Renderer(scene, any_size_gpu, memory_budget=least_budget(scene))
    first, parts = renderer.render(cam, dtype=np.float32), panel_count(renderer, cam)
    assert panel_count(renderer, camera(400, 260)) > parts
    np.testing.assert_array_equal(renderer.render(cam, dtype=np.float32), first)


def test_a_gpu_with_no_room_to_grow_draws_in_parts_until_it_has(cuda, monkeypatch):
    scene = overlapping(7000)
    renderer = gn.Renderer(scene, cuda)
    room, empty = renderer._backend._pipeline.buffers.arrays["masks"].nbytes, device.Device.empty

    def scarce(self, shape, dtype):
        if np.prod(shape) > room:
            raise GpuFullError
        return empty(self, shape, dtype)

    with monkeypatch.context() as patch:
        patch.setattr(device.Device, "empty", scarce)
        patch.setattr(device.Device, "free_memory", lambda _: 0)
        assert_same_picture(renderer.render(WIDE), draw(scene, WIDE))
        assert panel_count(renderer, WIDE) > 1
    assert panel_count(renderer, WIDE) == panel_count(gn.Renderer(scene, cuda), WIDE)


def test_a_renderer_recovers_after_the_gpu_was_full(cuda, monkeypatch):
    scene = overlapping(7000)
    renderer, empty = gn.Renderer(scene, cuda), device.Device.empty

    def only_pictures(self, shape, dtype):
        if shape and not isinstance(shape, tuple):
            raise GpuFullError
        return empty(self, shape, dtype)

    with monkeypatch.context() as patch:
        patch.setattr(device.Device, "empty", only_pictures)
        for _ in range(2):
            with pytest.raises(GpuFullError):
                renderer.render(WIDE)
    assert_same_picture(renderer.render(camera()), draw(scene, camera()))
    renderer.close()


@pytest.mark.parametrize("multiprocessors", [1, 2, 16, 132])
@pytest.mark.parametrize("batches", [1, 20, 79, 824])
def test_fewer_layers_fit_the_buffers_of_more(multiprocessors, batches):
    def needs(layers):
        grids = buffers.Grids.filling(multiprocessors, 1024 * batches * layers)
        assert grids.first_sort <= grids.most_first_spans
        return sum(grids.counters.values()), grids.sort, grids.binning

    most_layers = min(1024, buffers.MAX_SLOTS // (1024 * batches))
    assert np.diff([*map(needs, range(1, most_layers + 1))], axis=0).min() >= 0


def test_a_smaller_batch_follows_a_larger(any_size_gpu):
    scene = random_scene(500)
    renderer, wanted = gn.Renderer(scene, any_size_gpu), draw(scene, camera())
    for views in (4, 3):
        assert_same_picture(renderer.render_batch(camera(), [np.eye(4)] * views).rgb[-1], wanted)


def test_4k(cuda):
    scene, cam = random_scene(1500, size=0.03), camera(3840, 2160)
    assert_same_picture(draw(scene, cam, cuda), draw(scene, cam))


def test_100_000_splats_that_each_fill_1080p(cupy):
    scene, cam = overlapping(100_000), camera(1920, 1080)
    renderer = gn.Renderer(scene, "cuda", memory_budget=100_000_000)
    assert_same_picture(renderer.render(cam), draw(scene, cam))
    assert renderer.gpu_bytes <= 100_000_000


@pytest.mark.parametrize("size", [(1, 1), (854, 480), (2049, 7), (3840, 2160)])
@pytest.mark.parametrize("halvings", [0, 1, 5, 9])
def test_panels_cover_each_pixel_once(size, halvings):
    covered = np.zeros(size, np.uint8)
    for *_, panel, _ in passes(*size, 1, 1, halvings):
        x, y, width, height = panel.x, panel.y, panel.width, panel.height
        assert max(width, height) <= 2048
        assert x % 8 == y % 8 == 0
        covered[x : x + width, y : y + height] += 1
    assert (covered == 1).all()


def test_an_interrupted_frame_is_drawn_again_for_whoever_waits_for_it(cuda, monkeypatch):
    scene = overlapping(7000)
    renderer = gn.Renderer(scene, cuda)
    frames = renderer.render_many([camera(8, 8), WIDE])
    next(frames)  # the wide one is in flight, and lacks room

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(buffers.Buffers, "hold_chunks", interrupt)
        renderer.render(camera())
    assert_same_picture(next(frames), draw(scene, WIDE))


def test_frames_before_one_that_is_refused_all_come_out(cuda):
    scene = random_scene(300)
    renderer = gn.Renderer(scene, cuda, memory_budget=least_budget(scene))
    frames = renderer.render_many([camera(), camera(), gn.Camera.panorama(64, np.eye(4))])
    for _ in range(2):
        assert_same_picture(next(frames), draw(scene, camera()))
    with pytest.raises(gn.SplatError, match="panorama"):
        next(frames)
