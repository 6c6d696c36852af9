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


def scorer(scene):
    """The median PSNR, since one view in which two large splats swap would decide a mean."""
    cameras = gn.find_cameras(scene, VIEWS, width=WIDTH, height=HEIGHT)
    expected = pictures(scene, cameras)
    return lambda other: np.median(list(map(psnr, pictures(other, cameras), expected)))


@pytest.mark.parametrize("name", SCENES)
def test_beside_splat_transform(name, tmp_path, report):
    source, ours, theirs = (tmp_path / file for file in ("in.ply", "ours.sog", "theirs.sog"))
    gn.save(data_scene(SCENES[name]), source)
    seconds = {
        ours: cpu_seconds(sys.executable, "-m", "gsplat_nano", "convert", source, ours),
        theirs: cpu_seconds(splat_transform(), "--gpu", "cpu", source, theirs),
    }
    scene = gn.load(source)
    score = scorer(scene)
    kilobytes, scores, errors = {}, {}, {}
    for path in (ours, theirs):
        again, kilobytes[path] = gn.load(path), path.stat().st_size / 1e3
        scores[path] = score(again)
        errors[path] = attribute_errors(again, scene)
        columns = {"kB": kilobytes[path], "dB": scores[path], "s": seconds[path]}
        report("SOG", name, **{f"{path.stem} {unit}": value for unit, value in columns.items()})
    ratios = {
        key: errors[ours][key] / error for key, error in errors[theirs].items() if error > 1e-7
    }
    report("SOG: our error over splat-transform's", name, **ratios)
    LEADS[name] = scores[ours] - scores[theirs]
    assert kilobytes[ours] <= kilobytes[theirs]
    assert max(ratios.values()) < 1.001  # opacities have fixed steps, and so tie
    assert seconds[ours] < 10
    assert scores[ours] >= scores[theirs]


def test_no_worse_on_average():
    """Over all the scenes, the chance in each one's PSNR cancels."""
    if len(LEADS) < len(SCENES):
        pytest.skip("needs every scene's comparison in the same run")
    assert np.mean(list(LEADS.values())) >= 0
    assert np.median(list(LEADS.values())) >= 0


@pytest.mark.parametrize(("name", "moves"), [("angel", 4), ("showroom-50k", 32), ("garden", 6)])
def test_the_lead_is_not_luck(name, moves, tmp_path, report):
    """A small move changes the rounding of every position, and so which splats swap depths."""
    source, ours, theirs = (tmp_path / file for file in ("in.ply", "ours.sog", "theirs.sog"))
    original, leads = data_scene(SCENES[name]), []
    for move in np.random.default_rng(0).normal(0, 0.002 * original.radius, (moves, 3)):
        gn.save(original.transformed(gn.transform_matrix(translate=move)), source)
        scene = gn.load(source)
        gn.save(scene, ours)
        cpu_seconds(splat_transform(), "--overwrite", "--gpu", "cpu", source, theirs)
        score = scorer(scene)
        leads.append(score(gn.load(ours)) - score(gn.load(theirs)))
    mean, error = np.mean(leads), np.std(leads, ddof=1) / moves**0.5
    columns = {"moves": moves, "wins": np.greater(leads, 0).sum(), "least": min(leads)}
    report("SOG: our lead in dB, after small moves", name, **columns, mean=mean, error=error)
    assert mean > 2 * error


def test_skull(tmp_path, report):
    """splat-transform takes many minutes over it, so the published file stands for its output."""
    source, ours = data_path(SKULL), tmp_path / "ours.sog"
    seconds = cpu_seconds(sys.executable, "-m", "gsplat_nano", "convert", source, ours)
    score = scorer(gn.load(source))(gn.load(ours))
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
