"""Training on real photographs, beside gsplat's MCMC strategy if it is installed.

DATASETS=FOLDER pytest bench/test_training.py

datasets.py says what FOLDER holds.
"""

import time

import pytest

import gsplat_nano as gn
from bench.datasets import DATASETS, dataset

SPLATS, STEPS = 100_000, 7000


@pytest.mark.parametrize("trainer", ["gsplat-nano", "gsplat"])
@pytest.mark.parametrize("name", DATASETS)
def test_training(cupy, report, name, trainer):
    train, (fitted, held_out) = gn.train, dataset(name)
    if trainer == "gsplat":
        pytest.importorskip("gsplat")
        if fitted.points is None:
            pytest.skip("gsplat needs points to start from")
        from bench.gsplat_mcmc import train
    train(fitted, SPLATS, 20)  # compiles and loads the kernels
    started = time.perf_counter()
    scene = train(fitted, SPLATS, STEPS)
    seconds = time.perf_counter() - started
    scores = gn.compare(scene, held_out)
    row = {"splats": len(scene), "PSNR": scores.psnr, "SSIM": scores.ssim, "seconds": seconds}
    report("training", f"{name}, {trainer}", **row)
