"""Which filter each command draws with."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.agreement import psnr
from tests.cli.test_render import CAMERAS, SCENE, assert_shows, folder, run  # noqa: F401
from tests.data import REPOSITORY, data_path

ANTIALIASED = SCENE.with_antialiasing()


def write_views(choices):
    entries = json.loads(Path("views.json").read_text())
    marked = [{**entry, "antialias": choice} for entry, choice in zip(entries, choices)]
    Path("seen.json").write_text(json.dumps(marked))


def test_a_found_view_of_a_capture_drawn_small_is_near_to_supersampling():
    path = data_path("formats/playbot.ply")
    run(f"render {path} --width 96 -o found.png")
    run(f"render {path} --width 96 --no-antialias -o classic.png")
    scene = gn.load(path)
    camera = gn.find_cameras(scene, 1, width=96)[0]
    assert_shows("classic.png", camera, scene)
    large = gn.Renderer(scene, "numpy").render(camera.resized(384))
    truth = large.reshape(54, 4, 96, 4, 3).mean(axis=(1, 3))
    found, classic = (psnr(np.asarray(Image.open(n)), truth) for n in ("found.png", "classic.png"))
    assert found > classic + 6


@pytest.mark.parametrize(
    ("options", "scene"),
    [
        ("--cameras views.json", SCENE),
        ("--cameras views.json --antialias", ANTIALIASED),
        ("--cameras seen.json", ANTIALIASED),
        ("--cameras seen.json --no-antialias", SCENE),
    ],
)
def test_the_option_decides_and_then_the_camera_file(options, scene):
    write_views([True])
    run(f"render scene.ply {options} -o out.png")
    assert_shows("out.png", CAMERAS[0], scene)


def test_a_saved_view_beside_the_scene():
    write_views([True])
    shutil.copy("seen.json", "scene.cameras.json")
    run("render scene.ply -o out.png")
    assert_shows("out.png", CAMERAS[0], ANTIALIASED)


def test_cameras_of_an_earlier_release_draw_as_they_did():
    stored = REPOSITORY / "tests/stored/0.2.1"
    run(f"render {stored}/rgb.ply --cameras {stored}/cameras.json --near 0.2 -o out.png")
    expected = np.load(stored / "expected.npz")["cameras/picture"]
    np.testing.assert_allclose(Image.open("out.png"), expected.astype(int), rtol=0, atol=1)


def test_views_that_disagree_or_are_unclear():
    write_views([True, None])
    assert "Only some" in run("render scene.ply --cameras seen.json -o out.png")
    assert_shows("out.png", CAMERAS[0])
    write_views(["false"])
    assert "true or false" in run("render scene.ply --cameras seen.json -o out.png", False)


@pytest.mark.parametrize(("option", "scene"), [("", SCENE), ("--antialias", ANTIALIASED)])
def test_bench_keeps_the_trainers_filter_unless_asked(option, scene):
    size = "--views 1 --width 64 --seconds 0.01"
    result = json.loads(run(f"bench scene.ply {size} {option} --json -o out.png"))
    assert (result["antialiased"], result["dilation"]) == (scene.antialiased, scene.dilation)
    assert_shows("out.png", gn.find_cameras(SCENE, 1, width=64)[0], scene)


@pytest.mark.parametrize(("option", "scene"), [("", SCENE), ("--antialias", ANTIALIASED)])
def test_compare_draws_both_scenes_with_one_filter(option, scene):
    gn.save(SCENE[::2], "half.ply")
    result = json.loads(run(f"compare half.ply scene.ply --cameras views.json {option} --json"))
    expected = gn.compare(scene[::2], scene, CAMERAS, backend="numpy")
    assert result["psnr"] == pytest.approx(expected.psnr, abs=0.01)
