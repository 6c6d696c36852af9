"""Quality, time and memory of pruning and merging, beside splat-transform's `--decimate`.

pytest bench/test_shrinking.py -s --benchmark-columns=min,median
"""

import subprocess
import sys
from functools import lru_cache

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.io.datasets import Dataset
from gsplat_nano.quality.metrics import psnr, ssim
from gsplat_nano.shrink.pruning import SCORES
from tests.data import data_path, data_scene, golden_case

COUNT = 50_000
CAPTURES = ["flowers", "garden", "showroom"]

# The host's part of `simplify`: all of it on the CPU, and in a GPU run the views and the merge.
PEAK_OF_SHRINKING = """
import sys, gsplat_nano as gn
from gsplat_nano.merging.flat import merge
scene = gn.load(sys.argv[1])
if sys.argv[2] == "cpu":
    small = gn.simplify(scene, 50_000, seconds=0)
else:
    gn.find_cameras(scene, 208, close_ups=True)
    small = merge(scene, 50_000, scene.opacities)
gn.save(small, sys.argv[1] + ".small.ply")
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


@lru_cache(maxsize=1)
def capture(name):
    """The scene, and its pictures from the views to judge on."""
    scene = data_scene(f"scenes/{name}.npz")
    views = "cameras" if name == "bonsai" else "eval"
    cameras = gn.load_cameras(data_path(f"scenes/{name}.{views}.json"))
    with gn.Renderer(scene) as renderer:
        return scene, Dataset(cameras, list(renderer.render_many(cameras)))


@lru_cache(maxsize=None)
def peer_psnr(name):
    return judged(data_scene(f"scenes/{name}-50k.npz"), name, "splat-transform")


def judged(small, name, method):
    result = gn.compare(small, capture(name)[1])
    print(f"\n{name}, {method}: {result}")
    return result.psnr


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("name", [*CAPTURES, "bonsai"])
def test_prune(benchmark, name, score):
    small = benchmark.pedantic(gn.prune, (capture(name)[0], COUNT, score), rounds=3)
    benchmark.extra_info["psnr"] = judged(small, name, score)
    assert len(small) == COUNT


@pytest.mark.parametrize(
    ("name", "views"),
    [*((name, views) for name in CAPTURES for views in ("found", "fit")), ("bonsai", "found")],
)
def test_merge(benchmark, name, views):
    cameras = gn.load_cameras(data_path(f"scenes/{name}.fit.json")) if views == "fit" else None
    small = benchmark.pedantic(gn.simplify, (capture(name)[0], COUNT, cameras, 0), rounds=1)
    ours = benchmark.extra_info["psnr"] = judged(small, name, f"merged for {views} views")
    assert name == "bonsai" or ours > peer_psnr(name)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("count", "part", "limit"),
    [(706_000, "cpu", 450e6), (706_000, "beside a gpu", 350e6), (1_000_000, "cpu", 1e9)],
)
def test_peak_memory_with_full_sh(tmp_path, count, part, limit):
    garden, rng = data_scene("scenes/garden.npz"), np.random.default_rng(0)
    scene = garden[np.arange(count) % len(garden)]
    sh = 0.1 * rng.standard_normal((len(scene), 16, 3), np.float32) + scene.sh
    large = gn.Scene(scene.means, scene.scales, scene.quats, scene.opacities, sh=sh)
    gn.save(large, tmp_path / "large.ply")
    command = [sys.executable, "-c", PEAK_OF_SHRINKING, tmp_path / "large.ply", part]
    peak = 1024 * int(subprocess.check_output(command))
    print(f"\n{count:,}, {part}: peak memory {peak / 1e6:.0f} MB")
    assert peak < limit


@pytest.mark.parametrize("metric", [psnr, ssim])
def test_metric(benchmark, metric):
    _, image = golden_case("garden")
    assert benchmark(metric, image, image // 2) > 0
