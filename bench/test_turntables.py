"""The cost of each kind of transparent turntable, in CPU time, which includes ffmpeg's.

pytest bench/test_turntables.py
"""

import os
import shlex
from itertools import cycle, islice

import pytest

import gsplat_nano as gn
from bench.test_commands import run
from tests.data import data_path, data_scene
from tests.io.videos import WITH_ALPHA

SCENE = "formats/plant.splat"
FRAMES = 30

pytestmark = pytest.mark.filterwarnings("ignore:.*does not keep")


def cpu_ms_a_frame(work):
    before = sum(os.times()[:4])
    work()
    return 1e3 * (sum(os.times()[:4]) - before) / FRAMES


@pytest.fixture(scope="module", params=[480, 1080])
def frames(request):
    """A few steps of a six-second turn, back and forth."""
    scene, side = data_scene(SCENE).with_antialiasing(), request.param
    cameras = gn.camera_path(scene, 180, width=side, height=side, fov=30)[:6]
    with gn.Renderer(scene) as renderer:
        drawn = [renderer.render_rgba(camera) for camera in cameras]
    return list(islice(cycle(drawn + drawn[-2:0:-1]), FRAMES))


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_encoding(report, frames, name, tmp_path):
    ms = cpu_ms_a_frame(lambda: gn.save_video(frames, tmp_path / name))
    size = sum(path.stat().st_size for path in tmp_path.rglob("*.*"))
    side = len(frames[0])
    report("save_video, a frame", name, **{f"ms, {side}": ms, f"kB, {side}": size / FRAMES / 1e3})


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_command(report, name, tmp_path):
    scene, output = (shlex.quote(str(path)) for path in (data_path(SCENE), tmp_path / name))
    options = f"--alpha --fov 30 --width 480 --height 480 --seconds 1 --fps {FRAMES}"
    ms = cpu_ms_a_frame(lambda: run(f"render {scene} {options} -o {output}"))
    report("render at 480x480, a frame", name, ms=ms)
