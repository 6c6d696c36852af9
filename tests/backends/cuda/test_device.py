"""What only a real GPU can show."""

import gc

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import device
from gsplat_nano.board.kernels import kernel_usages
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, draw, random_scene


def test_results_on_the_gpu_are_finished_and_shareable(cupy):
    renderer = gn.Renderer(random_scene(2000), "cuda")
    image, frame = (
        renderer.render(camera(), on_gpu=True),
        renderer.render_rgbd(camera(), on_gpu=True),
    )
    assert cupy.cuda.get_current_stream().done
    assert all(isinstance(array, cupy.ndarray) for array in (image, *frame))
    renderer.render(camera().with_pose(np.diag([-1, 1, -1, 1])), on_gpu=True)
    np.testing.assert_array_equal(cupy.from_dlpack(image).get(), renderer.render(camera()))


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_stream_of_the_callers(cupy, non_blocking):
    scene, stream = random_scene(2000), cupy.cuda.Stream(non_blocking=non_blocking)
    before = cupy.cuda.get_current_stream()
    renderer = gn.Renderer(scene, "cuda", stream=stream)
    for image in [renderer.render(camera()), *renderer.render_many([camera()] * 2)]:
        assert_same_picture(image, draw(scene, camera()))
    assert cupy.cuda.get_current_stream() is before


def test_plain_launches_draw_what_a_graph_does(cupy, monkeypatch):
    scene = random_scene(2000)
    from_graph = draw(scene, camera(), "cuda")
    monkeypatch.setattr("gsplat_nano.backends.cuda.device.Device.record", lambda _, work: work)
    np.testing.assert_array_equal(draw(scene, camera(), "cuda"), from_graph)


def test_warm_frames_allocate_nothing_and_closing_frees_all(cupy):
    pool = cupy.get_default_memory_pool()
    before = pool.used_bytes()
    with gn.Renderer(random_scene(2000), "cuda") as renderer:
        first = renderer.render(camera())
        warm = pool.total_bytes()
        for _ in range(20):
            np.testing.assert_array_equal(renderer.render(camera()), first)
        assert pool.total_bytes() == warm
    assert pool.used_bytes() <= before
    assert pool.total_bytes() < warm


def test_a_full_gpu_gives_a_clear_error_and_the_next_frame_works(cupy):
    scene, pool = random_scene(2000), cupy.get_default_memory_pool()
    renderer = gn.Renderer(scene, "cuda")
    pool.set_limit(pool.total_bytes() + 10_000_000)
    try:
        with pytest.raises(gn.SplatError, match="no room for another 805 MB"):
            renderer.render(camera(8192, 8192), dtype=np.float32)
        assert_same_picture(renderer.render(camera()), draw(scene, camera()))
    finally:
        pool.set_limit(0)


def test_free_memory_falls_by_what_is_allocated_and_obeys_the_pools_limit(cupy):
    gc.collect()
    gpu, pool = device.Device(), cupy.get_default_memory_pool()
    assert 0 < gpu.free_memory() <= cupy.cuda.Device().mem_info[1]
    pool.set_limit(pool.used_bytes() + (5 << 20))
    try:
        with gpu:
            held = gpu.empty(1 << 20, np.uint8)
            assert gpu.free_memory() == (5 << 20) - held.nbytes
    finally:
        pool.set_limit(0)


def test_the_driver_tells_each_kernels_registers(cupy):
    usages = kernel_usages()
    assert "rasterize" in [usage.name for usage in usages]
    assert all(0 < usage.registers <= 255 and usage.local_bytes >= 0 for usage in usages)
