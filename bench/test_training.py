"""Training on real photographs, beside gsplat's MCMC strategy if it is installed.

pytest bench/test_training.py -s

The dataset's sparse/0/images.bin must hold the real poses: see docs/training.md.
"""

import subprocess
import sys
import time
from functools import lru_cache

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano import metrics
from gsplat_nano.training import load_dataset
from tests.data import data_path

STEPS = 7000

# In a process of its own, for its peak memory: 200 pictures of the demo scene at 854x480.
MEMORY = """
import resource, cupy, gsplat_nano as gn
from gsplat_nano.training import Dataset
scene = gn.demo_scene()
cameras = gn.find_cameras(scene, 200, width=854, height=480)
with gn.Renderer(scene) as renderer:
    dataset = Dataset(cameras, list(renderer.render_many(cameras)), scene.means, scene.colors)
pool, peak = cupy.get_default_memory_pool(), [0]
gn.train(dataset, 50_000, 1000, lambda _: peak.append(max(peak.pop(), pool.total_bytes())))
print(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, peak[0])
"""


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
    with gn.Renderer(scene, "cuda") as renderer:
        pairs = list(zip(renderer.render_many(held_out.cameras), held_out.images))
    psnr, ssim = (
        np.mean([score(*pair) for pair in pairs]) for score in (metrics.psnr, metrics.ssim)
    )
    print(f"\n{trainer}: {len(scene):,} splats, {psnr:.2f} dB, SSIM {ssim:.4f}, {seconds:.1f} s")
    report(
        "training",
        f"{trainer}, {splats:,}",
        splats=len(scene),
        PSNR=psnr,
        SSIM=ssim,
        seconds=seconds,
    )


def test_memory(cupy, report):
    output = subprocess.run([sys.executable, "-c", MEMORY], check=True, capture_output=True).stdout
    host, gpu = map(int, output.split())
    report("training 50,000 splats on 200 pictures", "peak", host_MB=host / 1e6, GPU_MB=gpu / 1e6)
    assert host + gpu < 1.5e9
