"""Views, sizes and scenes that the kernels were not tuned on, and the worst a frame can ask."""

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, frame_ms, on_gpu, scene_named, views, with_fields, with_sh
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, overlapping, panel_count


def tiled(scene, copies=6):
    """Copies in a row along y, the way that the garden's cameras look."""
    repeated = scene[np.tile(np.arange(len(scene)), copies)]
    shifts = np.repeat(np.arange(copies) - copies // 2, len(scene))[:, None] * [0, 70, 0]
    return with_fields(repeated, means=repeated.means + shifts)


def shuffled(scene):
    return scene[np.random.default_rng(0).permutation(len(scene))]


def far_apart(scene, copies=10):
    """Copies stacked so far apart that a view of one sees no other."""
    repeated = scene[np.tile(np.arange(len(scene)), copies)]
    heights = np.repeat(np.arange(copies), len(scene))[:, None] * [0, 0, 1000]
    return with_fields(repeated, means=repeated.means + heights)


CASES = {
    "garden, eval views": lambda: (scene_named("garden"), views("garden", kind="eval")),
    "showroom, eval views": lambda: (scene_named("showroom"), views("showroom", kind="eval")),
    "flowers, eval views": lambda: (scene_named("flowers"), views("flowers", kind="eval")),
    "showroom, SH degree 3": lambda: (with_sh(scene_named("showroom")), views("showroom")),
    "showroom, rows shuffled": lambda: (shuffled(scene_named("showroom")), views("showroom")),
    "showroom, 320x240": lambda: (scene_named("showroom"), views("showroom", (320, 240))),
    "showroom, 3840x2160": lambda: (scene_named("showroom"), views("showroom", (3840, 2160))),
    "flowers, 1,000 splats": lambda: (scene_named("flowers-50k")[::50], views("flowers")),
    "showroom and 9 unseen": lambda: (far_apart(scene_named("showroom")), views("showroom")),
    "the same, rows shuffled": lambda: (
        shuffled(far_apart(scene_named("showroom"))),
        views("showroom"),
    ),
    "garden x 6, 5M splats": lambda: (tiled(scene_named("garden")), views("garden")),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    scene, cameras = CASES[request.param]()
    return request.param, scene, cameras, gn.Renderer(scene, "numpy", near=NEAR).render(cameras[-1])


def test_untuned(benchmark, report, stream, gpu, case):
    title, scene, cameras, reference = case
    with gn.Renderer(scene, "cuda", near=NEAR, stream=stream) as renderer:
        assert_same_picture(renderer.render(cameras[-1]), reference)
        row = {f"{gpu}_ms": frame_ms(on_gpu(renderer), cameras, benchmark, rounds=7)}
        row[f"{gpu}_MB"] = renderer.gpu_bytes / 1e6
        stats = [(renderer.render(cam), renderer.stats)[1] for cam in cameras]
    visible, pairs = np.mean([(each.visible, each.pairs) for each in stats], axis=0) / 1e3
    report("untuned", title, k_visible=visible, k_pairs=pairs, **row)


@pytest.mark.parametrize("scale", [5, 20])  # at 5, the faint ones miss some of the frame
@pytest.mark.parametrize("opacity", [0.005, 0.5])
def test_100_000_splats_that_each_fill_1080p(report, stream, gpu, opacity, scale):
    with gn.Renderer(overlapping(100_000, opacity, scale), "cuda", stream=stream) as renderer:
        cam = camera(1920, 1080)
        ms = frame_ms(on_gpu(renderer), [cam], rounds=2)
        panels = panel_count(renderer, cam)
        row = {
            "frame_ms": ms,
            "panels": panels,
            "panel_ms": ms / panels,
            "MB": renderer.gpu_bytes / 1e6,
        }
    report("100,000 splats that each fill 1080p", f"{gpu}, {opacity}, scale {scale}", **row)
