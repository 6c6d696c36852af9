"""What is free changes while a renderer lives, and a reading can be wrong."""

import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import buffers, device
from gsplat_nano.errors import GpuFullError
from tests.agreement import assert_same_picture
from tests.backends.cpu_gpu import CpuDevice
from tests.backends.scenes import camera, draw, overlapping, panel_count

SCENE, WIDE = overlapping(7000), camera(640, 384)


@pytest.fixture(autouse=True)
def memory(cuda, monkeypatch):
    """Sets the size of the stand-in GPU's memory."""
    monkeypatch.setattr(device, "Device", CpuDevice)
    monkeypatch.setattr(buffers, "_BLENDS_PER_MULTIPROCESSOR", 10**9)  # only memory cuts frames
    return lambda size: monkeypatch.setattr(CpuDevice, "memory_bytes", size)


def test_a_low_reading_lasts_no_longer_than_its_cause(memory):
    memory(0)
    renderer = gn.Renderer(SCENE, "cuda")
    assert panel_count(renderer, WIDE) > 1
    assert_same_picture(renderer.render(WIDE), draw(SCENE, WIDE))
    memory(1 << 30)
    assert panel_count(renderer, WIDE) == 1


def test_memory_that_was_free_at_the_start_is_not_counted_on(memory):
    renderer = gn.Renderer(SCENE, "cuda")
    before = renderer.gpu_bytes
    memory(before)
    assert panel_count(renderer, WIDE) > 1
    assert renderer.gpu_bytes == before


def test_one_refusal_is_not_remembered(monkeypatch):
    renderer, empty, refusals = gn.Renderer(SCENE, "cuda"), CpuDevice.empty, [GpuFullError]

    def refuse_once(gpu, shape, dtype):
        if refusals and isinstance(shape, int) and shape:  # a pair list
            raise refusals.pop()
        return empty(gpu, shape, dtype)

    monkeypatch.setattr(CpuDevice, "empty", refuse_once)
    assert panel_count(renderer, WIDE) > 1
    assert panel_count(renderer, WIDE) == 1


def test_a_frame_that_fits_takes_no_reading(monkeypatch):
    renderer, cam = gn.Renderer(SCENE, "cuda"), camera(16, 16)
    monkeypatch.delattr(CpuDevice, "free_memory")
    assert_same_picture(renderer.render(cam), draw(SCENE, cam))
