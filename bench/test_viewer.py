"""The viewer's frame rate and delay over loopback, and the time to write a video.

pytest bench/test_viewer.py -s --benchmark-columns=min
"""

import io
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.io.video import save_video
from gsplat_nano.views import find_viewpoints, paths
from tests.data import REPOSITORY, data_scene, golden_case
from tests.viewer.client import connected, view

SECONDS, WARM_UP = 1.5, 0.5


@contextmanager
def viewer_process(path):
    """In a process of its own, so that the client takes no time from it."""
    command = [sys.executable, "-m", "gsplat_nano", "view", path, "--port=0"]
    with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1], process.pid
        finally:
            process.terminate()


def wait_until_idle(pid):
    """A slow scene is prepared in the background."""
    before = None
    while before != (before := Path(f"/proc/{pid}/stat").read_text().split()[13]):  # its CPU time
        time.sleep(0.5)


def drag(client, move, rate):
    """Sends `rate` poses a second. A delay runs from sending a pose to having its JPEG decoded."""
    views = [view(move(i / rate / 10), i) for i in range(round(rate * (WARM_UP + SECONDS)))]
    sent, shown = [], []

    def send():
        start = time.perf_counter()
        for index, fields in enumerate(views):
            time.sleep(max(0, start + index / rate - time.perf_counter()))
            sent.append(time.perf_counter())
            client.send("view", **fields)

    sender = threading.Thread(target=send)
    sender.start()
    while True:
        frame, file = client.receive(confirm=False)
        with Image.open(io.BytesIO(file)) as image:
            image.load()
        client.send("shown")  # once it is decoded, as the page does
        now = time.perf_counter()
        if frame["sharp"] and frame["serial"] == len(views) - 1:
            break
        if frame["serial"] >= rate * WARM_UP:
            shown.append((now, 1e3 * (now - sent[frame["serial"]]), image.height))
    sender.join()
    times, delays, heights = np.transpose(shown)
    return {
        "fps": round((len(times) - 1) / float(np.ptp(times)), 1),
        "median_delay_ms": round(float(np.median(delays)), 1),
        "p95_delay_ms": round(float(np.percentile(delays, 95)), 1),
        "least_height": int(heights.min()),
        "sharp_after_ms": round(1e3 * (now - sent[-1])),
    }


@pytest.mark.parametrize("name", ["garden-50k", "garden"])
def test_dragging(benchmark, tmp_path, name):
    scene = data_scene(f"scenes/{name}.npz")
    found = find_viewpoints(scene, 1)
    start, up = found.cameras[0], found.up
    distance = paths.focus_distance(scene, start, up)
    gn.save(scene, tmp_path / "scene.ply")

    def measure(client, pid):
        for height, rate in (480, 60), (480, 500), (1080, 60):
            camera = start.resized(height=height)
            client.send("view", **view(camera))  # compiles the kernels
            client.sharp_frame()
            wait_until_idle(pid)
            result = drag(client, paths.sway(camera, distance, up), rate)
            benchmark.extra_info[f"{height}p, {rate} poses a second"] = result
            print(name, client.hello["scenes"][0]["device"], f"{height}p", f"{rate} Hz", result)

    with viewer_process(tmp_path / "scene.ply") as (url, pid), connected(url) as client:
        benchmark.pedantic(measure, (client, pid))
    assert all(result["fps"] > 0 for result in benchmark.extra_info.values())


def test_encode_300_frames(benchmark, tmp_path):
    _, image = golden_case("garden")

    def encode():
        return save_video((np.roll(image, i, axis=1) for i in range(300)), tmp_path / "a.mp4", 30)

    assert benchmark.pedantic(encode, rounds=2) == image.shape[1::-1]
