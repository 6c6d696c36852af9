"""The renderer on the real CuPy 12.3, over a stand-in Nano. test_cupy12.py runs this file.

Kernels do nothing and memory starts as zeros, so every picture must come back as zeros.
"""

import gc
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.backends.cuda import device
from gsplat_nano.backends.cuda.backward import blend_weights
from gsplat_nano.backends.cuda.compile import OPTIONS, SORT, source
from gsplat_nano.cli import main
from gsplat_nano.training.loop import fit
from gsplat_nano.training.schedules import REFINING
from tests.nano import stand_in
from tests.nano.toolchain import assemble, board_ptx

CAMERA = gn.Camera(863, 480, 500, 500)


def splats(count):
    ones = np.ones((count, 4))
    means = np.random.default_rng(0).uniform(1, 2, (count, 3))
    return gn.Scene(means, 0.01 * ones[:, :3], ones, ones[:, 0], colors=ones[:, :3])


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return stand_in.install(tmp_path_factory.mktemp("driver"))


@pytest.fixture(autouse=True)
def nano(installed, monkeypatch):
    import cupy

    assert cupy.__version__ == "12.3.0"
    installed.can_capture, installed.cached_bytes = True, 0
    monkeypatch.setattr(device, "free_bytes", installed.free_bytes)  # as Linux would say
    yield installed
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()  # the next test's memory is zeroed again
    faults, installed.faults = installed.faults, []
    assert not faults, "\n".join(faults)  # the renderer may have taken one for a failed capture


@pytest.fixture(params=["graphs", "capture fails"])
def renderer(request, nano):
    nano.can_capture = request.param == "graphs"
    with gn.Renderer(splats(1000), "cuda") as renderer:
        yield renderer


def assert_blank(image, shape=(480, 863, 3), dtype=np.uint8):
    assert (type(image), image.shape, image.dtype) == (np.ndarray, shape, dtype)
    assert not image.any()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_render(renderer, dtype):
    assert_blank(renderer.render(CAMERA, dtype=dtype), dtype=dtype)
    assert_blank(renderer.render(CAMERA, dtype=dtype, on_gpu=True).get(), dtype=dtype)


def test_render_many(renderer):
    first, second, third = renderer.render_many([CAMERA, CAMERA.resized(3840, 2160), CAMERA])
    assert_blank(first)
    assert_blank(second, (2160, 3840, 3))
    assert_blank(third)


def test_render_rgbd(renderer):
    rgb, depth, alpha = renderer.render_rgbd(CAMERA)
    assert_blank(rgb)
    assert_blank(depth, (480, 863), np.float32)
    assert_blank(alpha, (480, 863), np.float32)


def test_stats_profile_and_probe(renderer):
    renderer.render(CAMERA)
    assert (renderer.stats.visible, renderer.stats.coverage) == (0, 0)
    assert renderer.profile(CAMERA)["rasterize"] == stand_in.MS_BETWEEN_EVENTS
    assert renderer.probe(CAMERA, 0, 0).background_weight == 1
    assert renderer.device_name == "NVIDIA Tegra X1"


def test_a_warm_frame_allocates_and_compiles_nothing(renderer, nano):
    renderer.render(CAMERA)
    nano.calls.clear()
    renderer.render(CAMERA.with_pose(np.diag([-1, 1, -1, 1])))
    assert not {"cudaMalloc", "cudaFree", "cudaHostAlloc", "cuModuleLoadData"} & set(nano.calls)
    assert nano.calls["cudaGraphLaunch"] == nano.can_capture
    assert nano.calls["cudaMemcpy"] + nano.calls["cudaMemcpyAsync"] == 1  # the picture


@pytest.mark.parametrize("can_capture", [True, False])
def test_all_kernels_run_on_the_callers_stream(nano, can_capture):
    import cupy

    nano.can_capture, stream = can_capture, cupy.cuda.Stream(non_blocking=True)
    nano.launch_streams.clear()
    with gn.Renderer(splats(1000), "cuda", stream=stream) as renderer:
        assert_blank(renderer.render(CAMERA))
        assert len(list(renderer.render_many([CAMERA] * 2))) == 2
    assert set(nano.launch_streams) == {stream.ptr}


@pytest.mark.parametrize("count", [0, 1, 750_000])
def test_closing_gives_the_memory_back(nano, count):
    before = nano.free_bytes()
    renderer = gn.Renderer(splats(count), "cuda")
    assert_blank(renderer.render(CAMERA.resized(1, 1)), (1, 1, 3))
    assert before - nano.free_bytes() >= renderer.gpu_bytes > 0
    renderer.close()
    assert nano.free_bytes() == before


def test_the_page_cache_counts_as_free_memory(nano, monkeypatch):
    gpu, free = device.Device(), nano.free_bytes()
    nano.cached_bytes = free - 80_000_000
    assert gpu.free_memory() == free
    monkeypatch.setattr(device, "free_bytes", lambda: math.inf)  # Linux does not say
    assert gpu.free_memory() == 80_000_000


def test_a_gpu_with_memory_of_its_own_is_believed(nano, monkeypatch):
    monkeypatch.setitem(stand_in.ATTRIBUTES, stand_in.INTEGRATED, 0)
    nano.cached_bytes = nano.free_bytes() - 80_000_000
    assert device.Device().free_memory() == 80_000_000


def test_free_memory_stays_within_the_pools_limit():
    import cupy

    gpu, pool = device.Device(), cupy.get_default_memory_pool()
    held = gpu.empty(1 << 20, np.uint8)
    pool.set_limit(5 << 20)
    try:
        assert gpu.free_memory() == (5 << 20) - held.nbytes
    finally:
        pool.set_limit(0)


def test_growing_pictures_leave_nothing_behind(renderer, nano):
    before = nano.free_bytes()
    for side in range(100, 1001, 20):
        renderer.render(CAMERA.resized(side, side))
    assert before - nano.free_bytes() < 2 * 3 * 1000**2


@pytest.mark.parametrize("can_capture", [True, False])
def test_fitting(nano, can_capture):
    nano.can_capture, scene, photo = can_capture, splats(100), np.zeros((480, 863, 3), np.uint8)
    before = nano.free_bytes()
    assert not blend_weights(scene, [CAMERA]).any()
    done, options = [], {"splats": 200, "steps": 150, "schedule": REFINING}
    assert len(fit(scene, [CAMERA], [photo], progress=done.append, **options)) == 0  # no opacity
    assert sum(done) == 150
    assert nano.free_bytes() == before


@pytest.mark.parametrize("can_capture", [True, False])
def test_tracking(nano, can_capture):
    nano.can_capture, before = can_capture, nano.free_bytes()
    with gn.Localizer(splats(100), backend="cuda") as localizer:
        for shape in (480, 863, 3), (480, 863), (240, 432):
            assert localizer.track(np.ones(shape, np.uint8), CAMERA).score == 0
    assert nano.free_bytes() == before


@pytest.mark.parametrize("can_capture", [True, False])
def test_a_fixed_frame_rate(nano, can_capture):
    nano.can_capture, before = can_capture, nano.free_bytes()
    with gn.Renderer(splats(1000), "cuda", fps=1e6) as renderer:
        assert_blank(renderer.render(CAMERA))
        assert renderer.stats.width < CAMERA.width
        assert_blank(renderer.render_rgbd(CAMERA).depth, (480, 863), np.float32)
    assert nano.free_bytes() == before


def test_doctor_gets_as_far_as_the_blank_frame():
    result = json.loads(CliRunner().invoke(main, ["doctor", "--json"]).stdout)
    assert [(check["name"], check["status"]) for check in result["checks"][-4:]] == [
        ("CuPy", "ok"),
        ("GPU", "ok"),
        ("Kernels", "ok"),
        ("Frame", "fail"),
    ]
    usage = {row["name"]: (row["registers"], row["local_bytes"]) for row in result["kernels"]}
    assert usage["rasterize"][0] > 0
    for name, kernel in assemble(board_ptx(source(SORT), OPTIONS)).kernels.items():
        assert usage[name] == (kernel.registers, kernel.stack_bytes)
