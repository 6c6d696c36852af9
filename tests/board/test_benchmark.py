import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.backends.request import FrameStats
from gsplat_nano.board import benchmark
from gsplat_nano.cli import main
from gsplat_nano.quality import timing
from tests.board.tegrastats import NANO_THROTTLED

WALL = gn.Scene([[0, 0, 2]], [[5, 5, 0.1]], [[1, 0, 0, 0]], [0.9], colors=[[1, 0.5, 0]])
FACING = gn.Camera(64, 48, 50, 50, name="facing")
AWAY = gn.Camera(64, 48, 50, 50, world_to_camera=np.diag([-1, 1, -1, 1]), name="away")
QUICK = ("--seconds=0.01", "--backend=numpy", "--height=24")


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def wall(tmp_path):
    """The arguments that name the scene and these cameras."""

    def arguments(*cameras):
        gn.save(WALL, tmp_path / "wall.ply")
        gn.save_cameras(cameras, tmp_path / "views.json")
        return (tmp_path / "wall.ply", "--cameras", tmp_path / "views.json", *QUICK)

    return arguments


def test_figures_leave_out_the_warm_up_and_empty_views(monkeypatch, board):
    clock = SimpleNamespace(now=0.0, full_frames=0)

    def render(camera):
        """500 ms for the first second and a half; then 10 ms, and 40 ms for one frame in ten."""
        renderer.stats = FrameStats(1, 1, 0.9 if camera is FACING else 0.05)
        clock.full_frames += camera is FACING
        warm = 0.001 if camera is AWAY else 0.04 if clock.full_frames % 10 == 0 else 0.01
        clock.now += 0.5 if clock.now < 1.5 else warm

    renderer = SimpleNamespace(
        backend="cuda",
        fps=None,
        device_name="GPU",
        gpu_bytes=5e6,
        render=render,
        profile=lambda camera: {"rasterize": 7 if camera is FACING else 0},
    )
    monkeypatch.setattr(timing, "perf_counter", lambda: clock.now)
    measured = benchmark.measure(renderer, [AWAY, FACING, AWAY], seconds=1.295)
    assert (measured.fps, measured.median_ms, measured.p95_ms) == pytest.approx((100, 10, 40))
    assert (measured.frames, measured.stages_ms, measured.gpu_mb) == (100, {"rasterize": 7}, 5)
    assert [view.median_ms for view in measured.views] == [None, pytest.approx(10), None]


def test_json_and_picture(wall, tmp_path, board):
    done = bench(*wall(AWAY, FACING), "--json", "-o", tmp_path / "view.png")
    result = json.loads(done.stdout)
    assert (result["splats"], result["backend"], result["gpu_mb"]) == (1, "numpy", 0)
    assert result["jetson"] is result["telemetry"] is None
    assert 0 < result["median_ms"] <= result["p95_ms"]
    assert "rasterize" in result["stages_ms"]
    away, facing = result["views"]
    assert (away["coverage"], away["median_ms"]) == (0, None)
    assert (facing["width"], facing["median_ms"]) == (32, result["median_ms"])
    expected = gn.Renderer(WALL, "numpy").render(FACING.resized(height=24))
    np.testing.assert_array_equal(Image.open(tmp_path / "view.png"), expected)


def test_table_on_a_throttled_nano(wall, nano):
    nano.reports(NANO_THROTTLED)
    table = " ".join(bench(*wall(FACING, AWAY), "--seconds=0.5").stdout.split())
    for part in (
        "Board NVIDIA Jetson Nano Developer Kit, power mode MAXN",
        "whole board 3,100 MB",
        "Power mean 7.7 W, peak 7.7 W Temperature peak 51 C",
        "Throttled YES",
        "away 32x24 0% 0 left out: nearly empty",
    ):
        assert part in table


def test_many_cameras_are_sampled_evenly(wall):
    cameras = [gn.Camera(64, 48, 50, 50, name=f"view{index}") for index in range(9)]
    views = json.loads(bench(*wall(*cameras), "--views=3", "--json").stdout)["views"]
    assert [view["name"] for view in views] == ["view0", "view3", "view6"]


def test_no_scene_means_the_demo():
    assert f"demo: {len(gn.demo_scene()):,} splats" in bench(*QUICK).stdout


def test_no_cameras_means_found_views(wall):
    scene, *_ = wall(FACING)
    views = json.loads(bench(scene, *QUICK, "--views=2", "--json").stdout)["views"]
    assert [view["height"] for view in views] == [24, 24]


@pytest.mark.parametrize(("near", "status"), [(1.5, 0), (2.5, 1)])
def test_near_leaves_out_what_is_nearer(wall, near, status):
    done = bench(*wall(FACING), "--near", near)
    assert (done.exit_code, "nearly empty" in done.output) == (status, bool(status))


def test_only_empty_views_give_no_figure(wall):
    done = bench(*wall(AWAY))
    assert done.exit_code == 1
    assert "Every view is nearly empty" in done.output


@pytest.mark.parametrize(
    ("option", "status"),
    [("--seconds=0", 1), ("--seconds=inf", 1), ("--seconds=nan", 1), ("--height=0", 2)],
)
def test_bad_numbers_are_refused(option, status):
    done = bench(*QUICK, option)
    assert done.exit_code == status
    assert option[2:].split("=")[0] in done.output


def test_the_kernels_are_timed_stage_by_stage(wall, cuda):
    result = json.loads(bench(*wall(FACING), "--backend=cuda", "--json").stdout)
    assert (result["backend"], result["views"][0]["visible"]) == ("cuda", 1)
    assert {"preprocess", "rasterize"} < set(result["stages_ms"])
    assert result["gpu_mb"] > 0
