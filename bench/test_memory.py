"""Peak memory of drawing, of training, and of a large capture's way to the viewer."""

import signal
import subprocess
import sys

import pytest

import gsplat_nano as gn
from bench.frames import scene_named, views, with_sh
from bench.small_board import FREE_BYTES
from tests.data import REPOSITORY
from tests.viewer.client import connected, heed_ctrl_c, view

# 200 pictures of the demo scene at 854x480.
TRAINING = """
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


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.Popen(
        command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )


def last_numbers(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return map(int, output.splitlines()[-1].split())


@pytest.mark.parametrize(("sh_degree", "limit"), [(0, 150e6), (3, 250e6)])
def test_drawing(cupy, report, sh_degree, limit):
    scene = with_sh(scene_named("showroom")) if sh_degree else scene_named("showroom")
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    before = pool.total_bytes()
    with gn.Renderer(scene, "cuda") as renderer:
        list(renderer.render_many(views("showroom")))
        held = pool.total_bytes() - before
    report("GPU memory, 747k splats at 480p", f"SH degree {sh_degree}", MB=held / 1e6)
    assert held <= limit


def test_training(cupy, report):
    host, gpu = last_numbers(python("-c", TRAINING))
    report("training 50,000 splats on 200 pictures", "peak", host_MB=host / 1e6, GPU_MB=gpu / 1e6)
    assert host + gpu < FREE_BYTES


def test_from_a_175_mb_ply_to_the_viewer(cupy, report, large_ply, tmp_path):
    def peak_of(title, process):
        idle, peak = last_numbers(process)
        report("a 175 MB PLY, host and GPU", title, idle_MB=idle / 1e6, peak_MB=peak / 1e6)
        return peak

    small = tmp_path / "small.ply"
    simplifying = python("-m", "bench.small_board", "simplify", large_ply, "-o", small)
    peaks = [peak_of("simplify", simplifying)]
    for title, scenes in ("view the result", [small]), ("view both", [large_ply, small]):
        viewing = python("-m", "bench.small_board", "view", *scenes, "--port=0")
        try:
            with connected(viewing.stdout.readline().split()[1]) as client:
                for number, cam in enumerate(views("showroom", (1920, 1080), "eval")):
                    client.send("view", **view(cam, number, scene=number % len(scenes)))
                    client.sharp_frame()
        finally:
            viewing.send_signal(signal.SIGINT)
        peaks.append(peak_of(title, viewing))
    assert max(peaks) < FREE_BYTES
