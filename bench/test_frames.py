"""Frame times on the seven benchmark scenes, beside other renderers.

    pytest bench/test_frames.py

gsplat and HiGS are timed in the same run if they can be imported. The column HiGS_timed is such a
time. HiGS_stored is from the table below, and is shown only on an H100.
"""

from functools import lru_cache

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, SCENES, frame_ms, on_gpu, scene_named, views
from bench.peers import HIGS_TILE_SIZES, as_picture, gsplat_drawing, has_higs, higs_drawing
from tests.agreement import assert_matches_golden, assert_same_picture, psnr

# HiGS (gsplat at 90d7b4b3) on an H100 80GB HBM3, at its better tile size, in the order of SCENES.
HIGS_MS = {
    ("slice", 480): [1.36, 1.22, 1.38, 8.52, 6.16, 5.42, 3.31],
    ("slice", 1080): [3.69, 3.79, 3.97, 15.4, 12.8, 11.1, 8.11],
    ("whole", 480): [0.159, 0.160, 0.151, 0.330, 0.259, 0.235, 0.214],
    ("whole", 1080): [0.228, 0.223, 0.211, 0.421, 0.374, 0.330, 0.343],
}

each_size = pytest.mark.parametrize("size", [(854, 480), (1920, 1080)], ids=["480p", "1080p"])
each_scene = pytest.mark.parametrize("name", SCENES)


@lru_cache(maxsize=None)
def references(name, size):
    renderer = gn.Renderer(scene_named(name), "numpy", near=NEAR)
    return [renderer.render(cam) for cam in views(name, size)]


def time_higs(name, size, stream):
    """Its milliseconds at its better tile size, and the PSNR of its worst picture."""
    cameras, times, scores = views(name, size), [], []
    for tile_size in HIGS_TILE_SIZES:
        with higs_drawing(scene_named(name), cameras, stream, tile_size) as draw:
            for cam, reference in zip(cameras, references(name, size)):
                scores.append(psnr(as_picture(draw(cam)), reference))
            times.append(frame_ms(draw, cameras, still=True))
    assert min(scores) >= 30  # the threshold in gsplat's own tests
    return min(times), min(scores)


@each_scene
@each_size
def test_frame(benchmark, report, stream, gpu, size, name):
    cameras, table = views(name, size), f"{gpu}, {size[1]}p, ms"
    with gn.Renderer(scene_named(name), "cuda", near=NEAR, stream=stream) as renderer:
        for cam, reference in zip(cameras, references(name, size)):
            assert_same_picture(renderer.render(cam), reference)
        ms = frame_ms(on_gpu(renderer), cameras, benchmark, still=True)
        moving = frame_ms(on_gpu(renderer), cameras)
        profiles = [renderer.profile(cam) for cam in cameras]
        row = {stage: np.mean([profile[stage] for profile in profiles]) for stage in profiles[0]}
    report(table, name, frame=ms, moving=moving, **row)
    if has_higs():
        higs, score = time_higs(name, size, stream)
        report(table, name, HiGS_timed=higs, HiGS_dB=score, vs_HiGS=higs / ms)
    elif "H100" in renderer.device_name:
        higs = HIGS_MS[gpu, size[1]][SCENES.index(name)]
        report(table, name, HiGS_stored=higs, vs_HiGS=higs / ms)


@each_scene
@each_size
def test_gsplat(benchmark, report, stream, gpu, size, name):
    pytest.importorskip("gsplat")
    cameras, wanted = views(name, size), references(name, size)
    with gsplat_drawing(scene_named(name), cameras, stream) as draw:
        images = [as_picture(draw(cam)) for cam in cameras]
        assert min(map(psnr, images, wanted)) >= 50
        if name != "showroom-50k":  # there, 0.14% of gsplat's values are over 3 levels off
            assert_matches_golden(images[0], wanted[0])
        ms = frame_ms(draw, cameras, benchmark, rounds=5, still=True)
    report(f"{gpu}, {size[1]}p, ms", name, gsplat=ms)
