"""`Renderer(scene, fps=...)` on the slice: frames in time, the picture, jumps, popping and opening.

    pytest bench/test_frame_rate.py

The large captures are streamed SOGs from GitHub. Clone 277868748-max/HeadquarterGarden,
277868748-max/LaCadiereShowroom and sygnac4813/Taebak_Streaming into large/ of the test data.
2.7 ms stands for 30 FPS on a Nano, and 1.35 ms for 60. A frame's time has everything in it, and
the picture stays on the GPU. Scores are in dB, against the whole scene supersampled four times.
"""

import json
import subprocess
import sys

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR
from bench.gpu_slice import slice_stream
from bench.walks import LARGE, by_size, goals, prepared, timed
from gsplat_nano.backends.cuda.choosing import Chooser
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path

CASES = [*((name, 2.7) for name in LARGE), *((n, 1.35) for n in ("garden", "showroom", "flowers"))]
SETTLING = 10  # frames
MARGIN = 40  # pixels that a turn brings into view, which the last cut lacks


def paced(scene, ms):
    return gn.Renderer(scene, "cuda", near=NEAR, stream=slice_stream(), fps=1000 / ms)


def walked(renderer, walks):
    """The frames' times, and the mean score at the walks' ends. Each walk begins with a jump."""
    for walk, *_ in walks:  # so that buffers have grown
        timed(renderer, walk[::6])
    times, scores = [], []
    for walk, truth, _ in walks:
        milliseconds, picture = timed(renderer, walk)
        times.append(milliseconds)
        scores.append(psnr(picture, truth))
    return np.array(times), np.mean(scores)


def after_jumps(renderer, walks):
    """The mean scores of the first frame, of the tenth, and once the view has long been still."""
    counts = 1, SETTLING - 1, 3 * SETTLING
    scores = [
        [psnr(timed(renderer, [walk[-1]] * count)[1], truth) for count in counts]
        for walk, truth, _ in walks
    ]
    return dict(zip(("first", "tenth", "still"), np.mean(scores, axis=0)))


def popping(renderer, walks):
    """How far apart two cuts in turn draw one view, in dB: on the walk, and standing still."""
    backend, moving, standing = renderer._backend, [], []
    for walk, *_ in walks:
        timed(renderer, walk[:-1])
        last = backend._last
        by_last_cut = last._replace(camera=last.camera.with_pose(walk[-1].camera_to_world))
        before, after = backend._backend.draw(by_last_cut, False)[0], timed(renderer, walk[-1:])[1]
        moving.append(psnr(*(each[MARGIN:-MARGIN, MARGIN:-MARGIN] for each in (before, after))))
        standing.append(psnr(*(timed(renderer, walk[-1:] * count)[1] for count in (20, 1))))
    return {"pop_moving": np.median(moving), "pop_still": np.median(standing)}


@pytest.mark.parametrize("size", [(854, 480), (1920, 1080)], ids=["480p", "1080p"])
@pytest.mark.parametrize(("name", "ms"), CASES)
def test_walk(cupy, report, monkeypatch, name, ms, size):
    walks, table, row = goals(name, size), f"{size[1]}p", f"{name}, {ms} ms"
    with paced(prepared(name), ms) as renderer:
        times, score = walked(renderer, walks)
        report(
            f"walks, {table}",
            row,
            in_time=np.mean(times <= ms),
            median_ms=np.median(times),
            p95_ms=np.percentile(times, 95),
            worst_ms=times.max(),
            jump_ms=times[:, 0].max(),
            width=renderer._backend._last.camera.width,
            splats=renderer.stats.visible,
            db=score,
            whole_db=np.mean([psnr(whole, truth) for _, truth, whole in walks]),
        )
        report(f"stages, {table}, ms", row, **renderer.profile(walks[-1][0][-1]))
        report(
            f"jumps and popping, {table}",
            row,
            **after_jumps(renderer, walks),
            **popping(renderer, walks),
        )
        assert renderer.render_rgbd(walks[0][0][-1]).alpha.mean() > 0.3
    monkeypatch.setattr(Chooser, "trust_cover", lambda *_: None)
    with paced(by_size(prepared(name)), ms) as renderer:
        report(f"walks, {table}", row, by_size_db=walked(renderer, walks)[1])


OPENING = """
import json, sys, time
started = time.perf_counter()
import gsplat_nano as gn
from bench.frames import views
from bench.gpu_slice import slice_stream
renderer = gn.Renderer(gn.load(sys.argv[1]), "cuda", stream=slice_stream(), fps=1000 / 2.7)
renderer.render(views("garden")[0])
seconds = time.perf_counter() - started
for camera in views("garden") * 10:
    renderer.render(camera)
status = dict(line.split(":") for line in open("/proc/self/status"))
host = {name: int(status[name].split()[0]) / 1e3 for name in ("VmRSS", "VmHWM")}
print(json.dumps({"seconds": seconds, "gpu_mb": renderer.gpu_bytes / 1e6, **host}))
"""


def test_opening(cupy, report):
    """From the start of Python, with the file and the kernels cached."""
    command = [sys.executable, "-c", OPENING, data_path(f"large/{LARGE['large garden']}.npz")]
    for _ in range(2):
        output = subprocess.run(command, check=True, capture_output=True).stdout
    report("opening", "large garden", **json.loads(output))
