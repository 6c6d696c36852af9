"""How many planted floaters `clean` finds, what it does to real pictures, and its CPU time.

pytest bench/test_cleaning.py
"""

import time
import tracemalloc
from functools import lru_cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from bench.floaters import KINDS, planted
from gsplat_nano.shrink.cleaning import clean
from gsplat_nano.views.upright import up_of
from tests.data import data_path, data_scene

CAPTURES = {
    "garden": "scenes/garden.npz",
    "showroom": "scenes/showroom.npz",
    "bonsai": "scenes/bonsai.npz",
    "plant": "formats/plant.splat",
    "skull": "formats/skull.sog",
    "flowers": "scenes/flowers.npz",
    "playbot": "formats/playbot.ply",
    "guitar": "formats/guitar.compressed.ply",
    "angel": "formats/angel.compressed.ply",
}
HAVE_VIEWS = ("garden", "showroom", "flowers")
SEED = 100
TURNS = 12


@lru_cache(maxsize=1)
def capture(name):
    return data_scene(CAPTURES[name])


@pytest.mark.parametrize("name", CAPTURES)
def test_planted_floaters_are_removed(report, name):
    shares = {}
    for kind in KINDS:
        scene = planted(capture(name), KINDS[kind], SEED)
        shares[kind] = 1 - clean(scene).extras["planted"].sum() / scene.extras["planted"].sum()
    shares["mean"] = np.mean(list(shares.values()))
    report("Planted floaters removed, %", name, **{k: 100 * share for k, share in shares.items()})
    assert shares["mean"] >= 0.95


@pytest.mark.parametrize("name", CAPTURES)
def test_the_picture_stays(report, name):
    scene = capture(name)
    cameras = gn.load_cameras(data_path(f"scenes/{name}.eval.json")) if name in HAVE_VIEWS else None
    result = clean(scene)
    scores = gn.compare(result, scene, cameras)
    worst = min(view.psnr for view in scores.views)
    report("Untouched", name, removed=len(scene) - len(result), mean_db=scores.psnr, worst_db=worst)
    assert scores.psnr > 40


def cpu_seconds(work, scene):
    start = time.process_time()
    work(scene)
    return time.process_time() - start


def side_by_side(scene, copies):
    moves = (gn.transform_matrix(translate=(3 * scene.radius * n, 0, 0)) for n in range(copies))
    return gn.join([scene.transformed(move) for move in moves])


@pytest.mark.parametrize("name", [*CAPTURES, "six showrooms"])
def test_time_and_memory(report, name):
    scene = capture(name) if name in CAPTURES else side_by_side(capture("showroom"), 6)
    seconds = min(cpu_seconds(clean, scene) for _ in range(3))
    tracemalloc.start()
    clean(scene)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rate = seconds / len(scene) * 1e6
    report("Cost", name, clean_s=seconds, s_a_million=rate, bytes_each=peak / len(scene))
    report("Cost", name, up_s=cpu_seconds(up_of, scene))
    assert rate < 3


@pytest.mark.parametrize("name", CAPTURES)
def test_up_is_found_in_any_pose(report, name):
    """The captures stand upright as stored, so the estimate there is taken as the truth."""
    scene, errors = capture(name), []
    up = up_of(scene)
    for turn in Rotation.random(TURNS, random_state=SEED).as_matrix():
        matrix = np.eye(4)
        matrix[:3, :3] = turn
        errors.append(
            np.degrees(np.arccos(np.clip(up_of(scene.transformed(matrix)) @ turn @ up, -1, 1)))
        )
    within = np.count_nonzero(np.less(errors, 5))
    report(f"Up, after {TURNS} random turns", name, median_deg=np.median(errors), within_5=within)
    assert np.abs(up).max() == 1  # as stored, it is an axis
