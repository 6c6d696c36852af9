import json

import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from tests.io.scenes.samples import (
    ply_bytes,
    random_columns,
    random_scene,
    spz_bytes,
    written,
    zip_bytes,
)
from tests.views.shapes import statue


def info(*arguments):
    result = CliRunner().invoke(main, ["info", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_json(tmp_path):
    means = [[0, 0, 0], [1, 2, 3], [-1, 0, 0], [0, 0, 1]]
    gn.save(random_scene(4, 1, means=means, opacities=[0.01, 1, 1, 1]), tmp_path / "a.ply")
    report = json.loads(info(tmp_path / "a.ply", "--json"))
    assert (report["count"], report["sh_degree"], report["haze"]) == (4, 1, 0.25)
    assert report["extent"] == {"min": [-1, 0, 0], "max": [1, 2, 3]}
    assert report["memory_bytes"] == 4 * 4 * (11 + 12)
    assert report["provenance"]["format"] == "PLY"


def test_gpu_memory_is_what_more_splats_cost(tmp_path, cuda):
    said, held = [], []
    for count in (20_000, 60_000):
        gn.save(scene := random_scene(count, 2), tmp_path / "a.ply")
        said.append(json.loads(info(tmp_path / "a.ply", "--json"))["gpu_memory_bytes"])
        with gn.Renderer(scene, cuda) as renderer:
            held.append(renderer.gpu_bytes)
    assert said[1] - said[0] == pytest.approx(held[1] - held[0], rel=0.2)


def test_up_is_estimated_unless_it_is_stored(tmp_path):
    scene, path = statue(), tmp_path / "a.ply"
    gn.save(scene, path)
    assert "Up          not stored; estimated as 0 0 1\n" in info(path)
    assert scene.summary()["estimated_up"] == [0, 0, 1]
    gn.save_cameras(gn.find_cameras(scene, 8, up=(1, 0, 0)), tmp_path / "a.cameras.json")
    assert json.loads(info(path, "--json"))["estimated_up"][0] > 0.99
    gn.save(scene.with_up((0, 1, 0)), path)
    assert "Up          0 1 0\n" in info(path)


def test_comments_are_shown_as_plain_text(tmp_path):
    text = info(written(tmp_path, ply_bytes(random_columns(1200), comments=["by\x1b]0;me"])))
    assert "Splats      1,200\n" in text
    assert "Comment     by?]0;me\n" in text


def test_spz_axes_are_said_to_be_unknown(tmp_path):
    assert "--axes rub" in info(written(tmp_path, spz_bytes(), "a.spz"))


def test_an_archive_lists_its_members(tmp_path):
    path = written(tmp_path, zip_bytes({"train/a.ply": bytes(1500)}), "models.zip")
    assert info(path).split() == ["1,500", "train/a.ply"]
    assert json.loads(info(path, "--json")) == {"members": {"train/a.ply": 1500}}
