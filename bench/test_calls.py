"""What each way of asking for a frame costs, beside a plain colour frame left on the GPU."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, SCENES, frame_ms, on_gpu, scene_named, views
from tests.data import REPOSITORY, data_scene, golden_case

FIRST_FRAME = """
import json, sys, time
marks = {}
def mark(name): marks[name] = 1e3 * time.perf_counter()
mark("start")
import gsplat_nano as gn; gn.load, gn.Renderer, gn.find_cameras; mark("imports")
scene = gn.load(sys.argv[1]); mark("load")
cam = gn.find_cameras(scene, 1)[0]; mark("find_view")
from gsplat_nano.backends.cuda.device import Device; Device(); mark("start_CUDA")
renderer = gn.Renderer(scene, "cuda"); mark("Renderer")
renderer.render(cam); mark("frame")
print(json.dumps(marks))
"""


@pytest.mark.parametrize("name", ["showroom-50k", "garden"])
def test_copying_out(benchmark, report, stream, gpu, name):
    cameras = views(name)
    with gn.Renderer(scene_named(name), "cuda", near=NEAR, stream=stream) as renderer:
        image = renderer.render(cameras[0], on_gpu=True)
        frames = renderer.render_many(iter(lambda: cameras[0], None))
        row = {
            "on_gpu": frame_ms(on_gpu(renderer), cameras[:1]),
            "bare_copy": frame_ms(lambda _: image.get(), cameras),
            "to_numpy": frame_ms(renderer.render, cameras[:1], benchmark),
            "render_many": frame_ms(lambda _: next(frames), cameras),
        }
    report("copying out, 480p, ms", f"{gpu}, {name}", **row)


@pytest.mark.parametrize("place", ["cached", "on disk"])
@pytest.mark.parametrize("suffix", [".ply", ".spz"])
def test_first_frame(cupy, report, large_ply, tmp_path, suffix, place):
    """The README's example, in a new process. The first run fills the kernel cache."""
    path = tmp_path / f"scene{suffix}"
    gn.save(gn.load(large_ply), path)

    def run():
        if place == "on disk":
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        command = [sys.executable, "-c", FIRST_FRAME, path]
        return json.loads(subprocess.check_output(command, cwd=REPOSITORY))

    runs = [run() for _ in range(3)]
    spent = np.median([np.diff(list(marks.values())) for marks in runs], axis=0)
    report("to a first frame, ms", f"{suffix}, {place}", **dict(zip(list(runs[0])[1:], spent)))


def test_python_time(cupy, report, monkeypatch):
    """All of a call but the wait for the GPU."""
    renderer, waits = gn.Renderer(scene_named("showroom-50k"), "cuda"), []
    device = renderer._backend._device

    def timed_wait(wait=device.synchronize):
        started = time.perf_counter()
        wait()
        waits.append(time.perf_counter() - started)

    monkeypatch.setattr(device, "synchronize", timed_wait)
    ms = frame_ms(on_gpu(renderer), views("showroom")[:1], rounds=500)
    report("Python", "a frame", microseconds=1e3 * ms - 1e6 * np.median(waits))


@pytest.mark.parametrize("name", SCENES)
def test_depth(benchmark, report, stream, gpu, name):
    cameras = views(name)
    with gn.Renderer(scene_named(name), "cuda", near=NEAR, stream=stream) as renderer:
        color = frame_ms(on_gpu(renderer), cameras)
        median = frame_ms(lambda cam: renderer.render_rgbd(cam, on_gpu=True), cameras, benchmark)
        expected = frame_ms(lambda cam: renderer.render_rgbd(cam, None, "expected", True), cameras)
    report(
        f"depth over colour alone, {gpu}",
        name,
        vs_median=median / color,
        vs_expected=expected / color,
    )


@pytest.mark.parametrize("moment", [0.1, 0.5, 0.8])
def test_motion(benchmark, report, stream, gpu, moment):
    case, _ = golden_case("spinach-t0.1")
    scene, cameras = data_scene(case["scene"]), [gn.Camera(**case["camera"])]
    moving, baked = (
        gn.Renderer(each, "cuda", near=NEAR, stream=stream) for each in (scene, scene.at(moment))
    )
    ms = frame_ms(
        lambda cam: moving.render(cam, moment, on_gpu=True), cameras, benchmark, rounds=100
    )
    report(
        "motion, ms",
        f"{gpu}, time {moment}",
        moving=ms,
        baked=frame_ms(on_gpu(baked), cameras, rounds=100),
    )


@pytest.mark.parametrize("name", ["showroom-50k", "garden"])
def test_numpy(benchmark, report, name):
    renderer = gn.Renderer(scene_named(name), "numpy", near=NEAR)
    report("numpy, 480p", name, ms=frame_ms(renderer.render, views(name)[:1], benchmark, rounds=3))
