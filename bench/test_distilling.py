"""Quality, time and frame time of `simplify` on a GPU.

pytest bench/test_distilling.py
"""

import time

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, frame_ms, on_gpu, scene_named, views
from bench.gpu_slice import slice_stream
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path, data_scene

COUNT = 50_000
TARGET_PSNR = {
    "found": {"flowers": 21, "garden": 20, "showroom": 24},
    "fit": {"flowers": 23.5, "garden": 23, "showroom": 30.5},
}


def timed_simplify(benchmark, *arguments):
    started = time.perf_counter()
    return benchmark.pedantic(gn.simplify, arguments), time.perf_counter() - started


def mean_psnr(small, full, cameras):
    with gn.Renderer(small, near=NEAR) as one, gn.Renderer(full, near=NEAR) as other:
        return np.mean([psnr(one.render(cam), other.render(cam)) for cam in cameras])


def slice_ms(scene, cameras):
    with gn.Renderer(scene, near=NEAR, stream=slice_stream()) as renderer:
        return frame_ms(on_gpu(renderer), cameras, rounds=3)


@pytest.mark.parametrize("name", TARGET_PSNR["fit"])
@pytest.mark.parametrize("given", TARGET_PSNR)
def test_captures(cupy, benchmark, report, given, name):
    full, merged = scene_named(name), scene_named(f"{name}-50k")
    cameras = gn.load_cameras(data_path(f"scenes/{name}.fit.json")) if given == "fit" else None
    small, seconds = timed_simplify(benchmark, full, COUNT, cameras)
    row = {"PSNR": mean_psnr(small, full, views(name, kind="eval")), "seconds": seconds}
    # Frame time on the slice, over that of splat-transform's 50,000.
    for kind in ("cameras", "eval"):
        row[f"ms_{kind}"] = slice_ms(small, views(name, kind=kind)) / slice_ms(
            merged, views(name, kind=kind)
        )
    report("simplify on a GPU", f"{name}, {given} views", **row)
    assert row["PSNR"] >= TARGET_PSNR[given][name]


@pytest.mark.parametrize(
    "name", ["formats/plant.splat", "formats/playbot.ply", "scenes/bonsai.npz"]
)
def test_a_tenth_of_other_scenes(cupy, benchmark, report, name):
    full = data_scene(name)
    small, seconds = timed_simplify(benchmark, full, len(full) // 10)
    cameras = views("bonsai") if "bonsai" in name else gn.find_cameras(full, 7)
    pruned = gn.prune(full, len(full) // 10)
    row = {"PSNR": mean_psnr(small, full, cameras), "pruned": mean_psnr(pruned, full, cameras)}
    report("simplify on a GPU", name, seconds=seconds, **row)
    assert row["PSNR"] > row["pruned"]
