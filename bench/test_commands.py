"""Whole commands, from the start of Python to the last file, with the kernels already compiled.

    pytest bench/test_commands.py --benchmark-columns=min

Folders and videos have 60 frames, or 4 without a GPU. To time fewer cases, add `-k small`.
"""

import shlex
import subprocess
import sys
import timeit
from itertools import cycle, islice

import pytest

import gsplat_nano as gn
from tests.data import REPOSITORY, data_path, data_scene
from tests.gpu import has_gpu

START_UP_LIMIT = 0.1  # seconds beyond importing numpy

COMMANDS = {
    "info": "info {scene}",
    "convert to .spz": "convert {scene} {out}/a.spz",
    "PNG, found view": "render {scene} -o {out}/a.png",
    "PNG, --cameras": "render {scene} --cameras {cameras} --height 480 -o {out}/a.png",
    "PNG folder, 1080p": "render {scene} --cameras {many} --height 1080 -o {out}/",
    "JPEG folder, 1080p": "render {scene} --cameras {many} --height 1080 --format jpg -o {out}/",
    "RGB-D folder, 480p": "render {scene} --cameras {many} --height 480 -o {out}/rgb/"
    " --depth {out}/depth/ --depth-scale 1000",
    "video, 1080p": "render {scene} --cameras {cameras} --height 1080 --seconds 1 --fps {frames}"
    " -o {out}/a.mp4",
    "compare, 480p": "compare {small} {scene} --cameras {cameras} --height 480",
}


def python(*arguments):
    subprocess.run([sys.executable, *arguments], cwd=REPOSITORY, check=True, capture_output=True)


def run(command):
    python("-m", "gsplat_nano", *shlex.split(command))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, large_ply):
    folder = tmp_path_factory.mktemp("commands")

    camera_file = data_path("scenes/showroom.cameras.json")
    cameras, frames = gn.load_cameras(camera_file), 60 if has_gpu() else 4
    gn.save_cameras(list(islice(cycle(cameras), frames)), folder / "many.json")
    gn.save(data_scene("scenes/showroom-50k.npz"), folder / "small.ply")
    files = {"large": large_ply, **{path.stem: path for path in folder.iterdir()}}
    for name in "small", "large":
        with gn.Renderer(gn.load(files[name])[:1000]) as renderer:  # fills the kernel cache
            renderer.render(cameras[0])
            renderer.render_rgbd(cameras[0])
    files["cameras"] = camera_file
    return {"frames": frames, **{name: shlex.quote(str(path)) for name, path in files.items()}}


@pytest.mark.parametrize("name", ["import gsplat_nano", "--help"])
def test_start_up(benchmark, report, name):
    arguments = ("-m", "gsplat_nano", name) if name == "--help" else ("-c", name)
    numpy = min(timeit.repeat(lambda: python("-c", "import numpy"), number=1, repeat=3))
    benchmark.pedantic(python, arguments, rounds=3)
    ours = benchmark.stats["min"]
    report("Start-up, in ms", name, ours=1e3 * ours, numpy=1e3 * numpy)
    assert ours - numpy < START_UP_LIMIT


def test_demo(benchmark, report, tmp_path):
    benchmark.pedantic(python, ("-m", "gsplat_nano", "demo", "-o", tmp_path / "a.png"), rounds=2)
    report("Commands, in seconds", "demo", small=benchmark.stats["min"])


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("name", COMMANDS)
def test_command(benchmark, report, inputs, tmp_path, name, size):
    if name.startswith("video"):
        pytest.importorskip("imageio_ffmpeg")
    command = COMMANDS[name].format(**inputs, scene=inputs[size], out=shlex.quote(str(tmp_path)))
    benchmark.pedantic(run, (command,))
    report("Commands, in seconds", name, **{size: benchmark.stats["min"]})
