"""Captures of over ten million splats, with and without slabs of depth.

    pytest bench/test_large.py

They are streamed SOGs from GitHub. Clone 277868748-max/HeadquarterGarden and
277868748-max/LaCadiereShowroom into the folder large/ of the test data.
"""

from math import inf

import pytest

import gsplat_nano as gn
from bench.frames import NEAR, frame_ms, on_gpu, views
from gsplat_nano.backends.cuda import slabs
from tests.agreement import assert_same_picture
from tests.data import data_scene

CAPTURES = {"garden": "HeadquarterGarden", "showroom": "LaCadiereShowroom"}


@pytest.fixture(scope="module", params=CAPTURES)
def capture(request):
    scene, cameras = data_scene(f"large/{CAPTURES[request.param]}"), views(request.param)
    return request.param, scene, cameras, gn.Renderer(scene, "numpy", near=NEAR).render(cameras[0])


def test_large(report, monkeypatch, stream, gpu, capture):
    name, scene, cameras, reference = capture
    with gn.Renderer(scene, "cuda", near=NEAR, stream=stream) as renderer:
        assert_same_picture(renderer.render(cameras[0]), reference)
        ms = frame_ms(on_gpu(renderer), cameras, rounds=3)
        stages = renderer.profile(cameras[0])
        monkeypatch.setattr(slabs, "_LEAST_SLOTS_PER_MULTIPROCESSOR", inf)
        at_once = frame_ms(on_gpu(renderer), cameras, rounds=3)
    report(f"{gpu}, 480p, ms", f"{name}, {len(scene):,}", frame=ms, no_slabs=at_once, **stages)
