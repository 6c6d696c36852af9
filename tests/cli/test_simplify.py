"""What `simplify` writes, and what it says of it."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.shrink import simplifying
from tests.io.scenes.samples import CAMERA, random_scene

SCENE = random_scene()
SURVEYED = random_scene(means=SCENE.means + np.array([5e5, 5.4e6, 300]))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(SCENE, "in.ply")
    gn.save_cameras([CAMERA] * 16, "views.json")


def simplify(line):
    return CliRunner().invoke(main, f"simplify --seconds 0 {line}".split(), catch_exceptions=False)


def test_the_score_is_that_of_the_file():
    output = simplify("in.ply --cameras views.json -o out.splat --json").stdout
    score = json.loads(output[output.index("{") :])["held_out"]["psnr"]
    expected = gn.compare(gn.load("out.splat"), SCENE, [CAMERA]).psnr
    assert score == pytest.approx(expected, abs=0.01) and expected < 40


@pytest.mark.parametrize("splats", [20, 300])
def test_up_is_kept(splats):
    assert simplify(f"in.ply --up -y --splats {splats} -o out.ply").exit_code == 0
    assert gn.load("out.ply").up.tolist() == [0, -1, 0]


def test_an_output_that_cannot_hold_the_scene_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr(simplifying, "simplify", None)
    gn.save(SURVEYED, "far.ply")
    result = simplify("far.ply --splats 20 -o out.spz")
    assert result.exit_code != 0 and "--translate" in result.output
    assert not list(Path().glob("out*"))


def test_a_result_that_the_output_cannot_hold_is_not_lost(monkeypatch):
    monkeypatch.setattr(simplifying, "simplify", lambda *_, **__: SURVEYED)
    result = simplify("in.ply --cameras views.json --splats 20 -o out.spz")
    (spare,) = Path().glob("out*")
    assert result.exit_code != 0 and spare.name in result.output
    np.testing.assert_allclose(gn.load(spare).means, SURVEYED.means, atol=1e-6, rtol=0)
