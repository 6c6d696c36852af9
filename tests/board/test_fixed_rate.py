"""`bench --fps`, on a pretended clock that charges a microsecond for each splat that is drawn."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.backends import footprint, paced
from gsplat_nano.backends.reference import ReferenceBackend
from gsplat_nano.quality import timing
from gsplat_nano.quality.metrics import psnr
from tests.backends.test_cuts import CAMERA, walls
from tests.board.test_benchmark import AWAY, bench
from tests.views.shapes import drifting


@pytest.fixture
def clock(monkeypatch):
    clock, draw = SimpleNamespace(now=0.0, poses=set()), ReferenceBackend.draw

    def charged(backend, request, on_gpu):
        clock.now += 1e-6 * len(backend._objects[0].scene)
        clock.poses.add(request.camera.world_to_camera.tobytes())
        return draw(backend, request, on_gpu)

    monkeypatch.setattr(ReferenceBackend, "draw", charged)
    for module in paced, timing:
        monkeypatch.setattr(module, "perf_counter", lambda: clock.now)
    return clock


@pytest.fixture
def run(tmp_path, clock):
    def run(*options, scene=None):
        gn.save(scene or walls(1)[:], tmp_path / "wall.ply")
        gn.save_cameras([AWAY, CAMERA], tmp_path / "views.json")
        quick = "--seconds=0.01", "--backend=numpy", "--height=64"
        return bench(tmp_path / "wall.ply", "--cameras", tmp_path / "views.json", *quick, *options)

    return run


def test_it_reports_the_detail_that_holds_the_rate(run, clock, tmp_path):
    result = json.loads(run("--fps=600", "--json", "-o", tmp_path / "view.png").stdout)
    away, view = result["views"]
    assert result["target_fps"] == 600 and result["in_time"] > 0.7 and len(clock.poses) > 10
    assert 800 < result["max_splats"] == view["splats"] < 1667 < result["splats"] == 4096
    assert view["drawn_width"] <= view["width"] == 96
    assert away["median_ms"] is away["psnr"] is None
    whole = gn.Renderer(walls(1).with_antialiasing(), "numpy").render(CAMERA)
    score = psnr(np.asarray(Image.open(tmp_path / "view.png")), whole)
    assert 20 < result["psnr"] == view["psnr"] == pytest.approx(score, abs=0.05)


@pytest.mark.parametrize("option", [[], ["--no-antialias"]])
def test_a_scene_that_is_fast_enough_stays_whole(run, option):
    result = json.loads(run("--fps=10", "--json", *option).stdout)
    assert (result["max_splats"], result["in_time"], result["psnr"]) == (4096, 1, 100)
    assert result["antialiased"] == (not option)


def test_a_rate_out_of_reach_is_reported(run):
    table = " ".join(run("--fps=100000").stdout.split())
    assert "In time 0.0% of the frames, for 100000 FPS" in table
    assert "dB against the whole scene" in table and "Splats Drawn at PSNR" in table


def test_a_dynamic_scene_gives_up_only_pixels():
    scene = drifting(walls(1)[::4])
    result = gn.benchmark(scene, [CAMERA], height=128, seconds=1e-5, fps=1e5, backend="numpy")
    assert result["max_splats"] == len(scene) and result["views"][0]["drawn_height"] < 100


def test_a_scene_too_large_to_draw_whole_is_not_scored(run, monkeypatch):
    monkeypatch.setattr(footprint, "_SHARE_OF_FREE", 0)
    assert "not scored" in run("--fps=600").stdout


def test_near_leaves_out_what_is_nearer(run):
    assert "Every view is nearly empty" in run("--fps=600", "--near=100").output


def test_a_bad_rate_is_refused(run):
    assert "--fps must be above" in run("--fps=0").output


def test_the_kernels_hold_a_rate(cuda):
    result = gn.benchmark(walls(1), [CAMERA], height=32, seconds=0.01, fps=0.1, backend="cuda")
    assert result["in_time"] == 1 and result["psnr"] > 45 and "choose" in result["stages_ms"]
