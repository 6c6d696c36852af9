"""Training on real photographs, beside gsplat's MCMC strategy if it is installed.

pytest bench/test_training.py

The dataset's sparse/0/images.bin is a made-up orbit. The real poses are in its source's
images_0.bin (GitHub, kwrous/final_3dgs), which must take that file's place.
"""

import time
from functools import lru_cache

import pytest

import gsplat_nano as gn
from gsplat_nano.training import load_dataset
from tests.data import data_path

STEPS = 7000


@lru_cache(maxsize=None)
def tumbler():
    return load_dataset(data_path("photos/tumbler")).split()


@pytest.mark.parametrize("splats", [50_000, 200_000])
@pytest.mark.parametrize("trainer", ["gsplat-nano", "gsplat"])
def test_tumbler(cupy, benchmark, report, trainer, splats):
    train, (fitted, held_out) = gn.train, tumbler()
    if trainer == "gsplat":
        pytest.importorskip("gsplat")
        from bench.gsplat_mcmc import train
    train(fitted, splats, 20)  # compiles and loads the kernels
    started = time.perf_counter()
    scene = benchmark.pedantic(train, (fitted, splats, STEPS))
    seconds = time.perf_counter() - started
    scores = gn.compare(scene, held_out)
    row = {"splats": len(scene), "PSNR": scores.psnr, "SSIM": scores.ssim, "seconds": seconds}
    report("training", f"{trainer}, {splats:,}", **row)
