"""Training on real photographs, beside gsplat's MCMC strategy and FastGS if they are installed.

DATASETS=FOLDER FASTGS=CHECKOUT pytest bench/test_training.py

datasets.py says what FOLDER holds.
"""

import time
from dataclasses import replace

import pytest

import gsplat_nano as gn
from bench import fastgs
from bench.datasets import DATASETS, dataset, folder_in, whole_dataset
from gsplat_nano.training.start import first_splats

SPLATS, STEPS = 100_000, 7000
RACE_STEPS = 1750, 3500, 7000, 14_000, 28_000


def measured(train, name, splats, steps, **changes):
    fitted, held_out = dataset(name)
    fitted = replace(fitted, **changes)
    train(fitted, splats, 20)  # compiles and loads the kernels
    started = time.perf_counter()
    scene = train(fitted, splats, steps)
    seconds = time.perf_counter() - started
    scores = gn.compare(scene, held_out)
    return {"splats": len(scene), "PSNR": scores.psnr, "SSIM": scores.ssim, "seconds": seconds}


@pytest.mark.parametrize("name", DATASETS)
def test_training(cupy, report, name):
    report("training", name, **measured(gn.train, name, SPLATS, STEPS))


@pytest.mark.parametrize("name", DATASETS)
def test_gsplat(cupy, report, name):
    """It needs points. Where a dataset has none, it gets those that our stereo finds."""
    pytest.importorskip("gsplat")
    from bench.gsplat_mcmc import train

    fitted, points = dataset(name)[0], {}
    if fitted.points is None:
        start = first_splats(fitted, SPLATS)
        points = {"points": start.means, "point_colors": start.colors}
    report("training", f"{name}, gsplat", **measured(train, name, SPLATS, STEPS, **points))


@pytest.mark.parametrize("name", DATASETS)
def test_race(cupy, report, tmp_path, name):
    """We get as many splats as FastGS ends with, and ever more steps until we match its score."""
    checkout = folder_in("FASTGS", ".")
    if checkout is None or whole_dataset(name).points is None:
        pytest.skip("needs FastGS in the folder FASTGS, and a dataset with points")
    theirs = fastgs.train(checkout, whole_dataset(name), tmp_path)
    report(
        "race", f"{name}, FastGS", splats=theirs.splats, PSNR=theirs.psnr, seconds=theirs.seconds
    )
    for steps in RACE_STEPS:
        ours = measured(gn.train, name, theirs.splats, steps)
        report("race", f"{name}, {steps:,} steps", **ours)
        if ours["PSNR"] >= theirs.psnr or ours["seconds"] > theirs.seconds / 4:
            break
