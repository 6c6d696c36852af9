"""Size, quality and time of the SOG files that we write, beside splat-transform's on its CPU path.

    pytest bench/test_sog.py

Times are CPU seconds of whole commands, from a PLY.
"""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import gsplat_nano as gn
from bench.test_loading import PEAK, splat_transform
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path, data_scene
from tests.io.scenes.samples import attribute_errors

pytestmark = pytest.mark.filterwarnings("ignore::gsplat_nano.SplatWarning")

SCENES = {
    "train-1000": "formats/train-1000.ply",
    "playbot": "formats/playbot.ply",
    "angel": "formats/angel.compressed.ply",
    "guitar": "formats/guitar.compressed.ply",
    "plant": "formats/plant.splat",
    **{
        name: f"scenes/{name}.npz"
        for name in ("showroom-50k", "garden-50k", "bonsai", "flowers", "showroom", "garden")
    },
}
SKULL = "formats/skull.sog"
VIEWS, WIDTH, HEIGHT = 8, 480, 270
LEADS = {}  # of our PSNR over splat-transform's, by scene

SAVE = f"""{PEAK}
import json, time
scene = gn.load(sys.argv[1])
before, started = peak(), time.process_time()
gn.save(scene, sys.argv[2])
print(json.dumps([time.process_time() - started, peak() - before]))
"""


def cpu_seconds(*command):
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def pictures(scene, cameras):
    renderer = gn.Renderer(scene, backend="numpy")
    return [renderer.render(camera) for camera in cameras]


@pytest.mark.parametrize("name", SCENES)
def test_beside_splat_transform(name, tmp_path, report):
    source, ours, theirs = (tmp_path / file for file in ("in.ply", "ours.sog", "theirs.sog"))
    gn.save(data_scene(SCENES[name]), source)
    seconds = {
        ours: cpu_seconds(sys.executable, "-m", "gsplat_nano", "convert", source, ours),
        theirs: cpu_seconds(splat_transform(), "--gpu", "cpu", source, theirs),
    }
    scene = gn.load(source)
    cameras = gn.find_cameras(scene, VIEWS, width=WIDTH, height=HEIGHT)
    expected = pictures(scene, cameras)
    kilobytes, scores, errors = {}, {}, {}
    for path in (ours, theirs):
        again, kilobytes[path] = gn.load(path), path.stat().st_size / 1e3
        # The median, since one view in which two large splats change places would decide a mean.
        scores[path] = np.median(list(map(psnr, pictures(again, cameras), expected)))
        errors[path] = attribute_errors(again, scene)
        columns = {"kB": kilobytes[path], "dB": scores[path], "s": seconds[path]}
        report("SOG", name, **{f"{path.stem} {unit}": value for unit, value in columns.items()})
    ratios = {
        key: errors[ours][key] / error for key, error in errors[theirs].items() if error > 1e-7
    }
    report("SOG: our error over splat-transform's", name, **ratios)
    LEADS[name] = scores[ours] - scores[theirs]
    assert kilobytes[ours] <= kilobytes[theirs]
    assert max(ratios.values()) < 1.001  # rotations and opacities have fixed steps, and so tie
    assert seconds[ours] < 10
    # Rounding swaps the depths of some splats, by chance. Moving garden-50k by a few thousandths
    # of a unit moves the difference between -0.5 and +1.6 dB. docs/formats.md has the misses.
    assert scores[ours] >= scores[theirs]


def test_no_worse_on_average():
    """Over all the scenes, the chance in each one's PSNR cancels."""
    if len(LEADS) < len(SCENES):
        pytest.skip("needs every scene's comparison in the same run")
    assert np.mean(list(LEADS.values())) >= 0
    assert np.median(list(LEADS.values())) >= 0


def test_skull(tmp_path, report):
    """splat-transform takes many minutes over it, so the published file stands for its output."""
    source, ours = data_path(SKULL), tmp_path / "ours.sog"
    seconds = cpu_seconds(sys.executable, "-m", "gsplat_nano", "convert", source, ours)
    scene = gn.load(source)
    cameras = gn.find_cameras(scene, VIEWS, width=WIDTH, height=HEIGHT)
    score = np.median(list(map(psnr, pictures(gn.load(ours), cameras), pictures(scene, cameras))))
    sizes = {"ours kB": ours.stat().st_size / 1e3, "theirs kB": source.stat().st_size / 1e3}
    report("SOG", "skull", **sizes, **{"ours dB": score, "ours s": seconds})
    assert sizes["ours kB"] <= sizes["theirs kB"]
    assert seconds < 10


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("copies", [3, 11])
def test_many_splats_of_sh_degree_3(copies, tmp_path, report):
    """Each copy of the capture is turned another way, so that no two share their SH."""
    skull, turns = (
        data_scene(SKULL),
        np.random.default_rng(0).uniform(0, 360, (copies, 3)),
    )
    moves = [gn.transform_matrix(rotate=turns[i], translate=(1.5 * i, 0, 0)) for i in range(copies)]
    scene = gn.join(map(skull.transformed, moves))
    gn.save(scene, tmp_path / "in.ply")
    command = [sys.executable, "-c", SAVE, tmp_path / "in.ply", tmp_path / "out.sog"]
    seconds, peak = json.loads(subprocess.check_output(command))
    megabytes = (tmp_path / "out.sog").stat().st_size / 1e6
    report("Saving SOG", f"{len(scene):,} splats", s=seconds, MB=megabytes, peak_MB=peak / 1e6)
    assert seconds < 30e-6 * len(scene)
    assert peak < 3 * scene.nbytes
