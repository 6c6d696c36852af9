import json

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.shrink import frame_budget as budget
from tests.shrink.scenes import facing, walls


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """On a machine whose slower view takes a millisecond for each hundred splats."""

    def view_times(renderer, cameras, seconds):
        return np.array([0.1, len(renderer._objects[0].scene) / 100])

    monkeypatch.setattr(budget, "view_times", view_times)
    gn.save(walls(2.5, -2.5), tmp_path / "walls.ply")
    gn.save_cameras([facing(1, (0, 0, -9)), facing(1), facing(1, (0, 0, -20))], tmp_path / "c.json")
    line = f"bench {tmp_path}/walls.ply --cameras {tmp_path}/c.json --views 1 --height 24"
    quick = [*line.split(), "--seconds=0.01", "--backend=numpy"]
    return lambda *options: CliRunner().invoke(main, [*quick, *options], catch_exceptions=False)


def test_finds_the_largest_count_on_the_fullest_view(bench):
    result = json.loads(bench("--fps=30", "--json").stdout)
    assert 3333 / 1.15 <= result["max_splats"] == result["splats"] <= 3333
    assert [view["coverage"] > 0.8 for view in result["views"]] == [True]


def test_each_count_is_tried_with_the_near_plane_given(bench, monkeypatch):
    def view_times(renderer, cameras, seconds):
        return np.array([1000.0 if renderer.render(cameras[0]).any() else 1.0])

    monkeypatch.setattr(budget, "view_times", view_times)
    assert "only 1 FPS" in bench("--fps=30").output
    assert "only 1 FPS" not in bench("--fps=30", "--near=100").output


def test_a_scene_that_is_fast_enough_stays_whole(bench):
    assert "--splats 7200 holds 10 FPS" in bench("--fps=10").stdout


@pytest.mark.parametrize(("fps", "message"), [(500, "only 100 FPS"), (0, "--fps must be above")])
def test_rates_out_of_reach(bench, fps, message):
    result = bench(f"--fps={fps}")
    assert result.exit_code == 1
    assert message in result.output
