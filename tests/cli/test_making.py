import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import gsplat_nano as gn
from gsplat_nano import training
from gsplat_nano.cli import main
from gsplat_nano.shrink import simplifying
from gsplat_nano.training import start
from gsplat_nano.training.loop import Interrupted
from tests.io import datasets
from tests.io.cameras import files
from tests.io.datasets import SCENE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(SCENE, "scene.ply")
    gn.save(SCENE[::2], "half.ply")
    gn.save_cameras(datasets.cameras(16), "views.json")
    datasets.write_colmap(tmp_path / "photos", 9)


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report(line):
    """Warnings come first, where click mixes the two streams."""
    output = run(f"{line} --json").stdout
    return json.loads(output[output.index("{") :])


def interrupt(*arguments, **options):
    raise Interrupted(SCENE[:7])


def test_compare_two_scenes():
    line = "compare half.ply scene.ply --cameras views.json --views 2"
    expected = gn.compare(gn.load("half.ply"), SCENE, datasets.cameras(16)[::8])
    assert report(line)["psnr"] == pytest.approx(expected.psnr, abs=0.01)
    assert [row.split()[0] for row in run(f"{line} --sheet s.png").stdout.splitlines()] == [
        *("View", "00.png", "08.png", "Mean")
    ]
    with Image.open("s.png") as sheet:
        assert sheet.size == (3 * 64, 2 * 48)


def test_compare_finds_views():
    result = report("compare scene.ply scene.ply --width 32")
    assert (result["psnr"], result["mae"], len(result["views"])) == (100, 0, 16)
    assert result["coverage"] > 0.1


def test_compare_with_photographs():
    result = report("compare scene.ply photos --eval")
    assert [view["name"] for view in result["views"]] == ["00.png", "08.png"]
    assert result["psnr"] > 45 and "eighth" in result["protocol"]


def test_eval_uses_the_datasets_own_split_and_says_so(cuda):
    datasets.write_synthetic(Path("lego"))
    judged = report("compare scene.ply lego --eval")
    for result in (judged, report("train lego --splats 99 --steps 2 --eval -o t.ply")["held_out"]):
        assert [view["name"] for view in result["views"]] == ["04", "05"]
        assert "transforms_test.json" in result["protocol"]
    assert judged["psnr"] > 45
    assert "transforms_test.json" in run("compare scene.ply lego --eval").stdout


def test_compare_takes_near_in_the_datasets_units():
    expected = gn.compare(SCENE, "photos", near=6).psnr
    gn.save(SCENE.transformed(np.diag([0.5, 0.5, 0.5, 1])), "splat.ply")
    files.write_json(Path("move.json"), {"transform": np.eye(3, 4).tolist(), "scale": 0.5})
    result = report("compare splat.ply photos --dataparser move.json --near 6")
    assert result["psnr"] == pytest.approx(expected, abs=0.1) and expected < 30


@pytest.mark.parametrize("reference", ["photos", "export/splat.ply --cameras photos"])
@pytest.mark.parametrize("place", ["export/dataparser_transforms.json", "elsewhere.json"])
def test_compare_follows_a_nerfstudio_export_into_its_frame(reference, place):
    shift = np.eye(4) + 50 * np.eye(4, k=3)
    Path("export").mkdir()
    gn.save(SCENE.transformed(np.diag([0.5, 0.5, 0.5, 1]) @ shift), "export/splat.ply")
    files.write_json(Path(place), {"transform": shift[:3].tolist(), "scale": 0.5})
    option = "" if place.startswith("export") else f"--dataparser {place}"
    result = report(f"compare export/splat.ply {reference} {option}")
    assert result["psnr"] > 45 and result["coverage"] > 0.1


def test_compare_leaves_a_scene_with_its_own_cameras_in_their_frame():
    expected = report("compare scene.ply photos")["psnr"]
    gn.save_cameras(datasets.cameras(3), "scene.cameras.json")
    move = {"transform": np.eye(3, 4).tolist(), "scale": 0.5}
    files.write_json(Path("dataparser_transforms.json"), move)
    assert report("compare scene.ply photos")["psnr"] == expected > 45


def test_simplify_reports_on_what_it_wrote():
    result = report("simplify scene.ply --splats 100 --cameras views.json --seconds 0 -o s.ply")
    views = [datasets.cameras(16)[int(view["name"][:2])] for view in result["held_out"]["views"]]
    small = gn.load("s.ply")
    assert len(small) == result["splats"] == 100
    assert result["held_out"]["psnr"] == pytest.approx(
        gn.compare(small, SCENE, views).psnr, abs=0.1
    )
    assert min(result["frame_ms"], result["frame_ms_before"]) > 0


def test_simplify_leaves_a_small_scene_as_it_is():
    output = run("simplify scene.ply --cameras views.json -o s.ply --sheet s.jpg").stdout
    assert "300 splats, as the scene had" in output
    assert (gn.load("s.ply").means == SCENE.means).all()
    assert Path("s.jpg").is_file()


def test_train_saves_a_scene_that_finds_its_cameras(cuda):
    result = report("train photos --splats 200 --steps 10 --eval -o t.ply")
    assert len(gn.load("t.ply")) == result["splats"] <= 200
    assert len(result["held_out"]["views"]) == 2
    assert len(report("compare t.ply scene.ply")["views"]) == 9


@pytest.mark.parametrize("line", ["train photos", "simplify scene.ply --cameras views.json"])
def test_ctrl_c_saves(cuda, monkeypatch, line):
    monkeypatch.setattr(training, "train", interrupt)
    monkeypatch.setattr(simplifying, "simplify", interrupt)
    assert "Interrupted" in run(f"{line} -o out.ply", 130).output
    assert len(gn.load("out.ply")) == 7


def test_train_needs_a_gpu_before_it_needs_photographs(no_gpu):
    assert "CUDA" in run("train absent -o out.ply", 1).output


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("simplify scene.ply -o scene.ply", 1, "part of this command's input"),
        ("simplify scene.ply -o absent/out.ply", 1, "absent is not a folder"),
        ("simplify scene.ply -o out.obj", 1, "names no format"),
        ("simplify scene.ply --splats 0 -o out.ply", 2, "--splats"),
        ("simplify scene.ply --up z --cameras views.json -o out.ply", 2, "Leave out --cameras"),
        ("compare scene.ply photos --sheet photos/images/00.png", 1, "input"),
        ("compare scene.ply photos --cameras views.json", 2, "its own cameras"),
        ("compare scene.ply half.ply --eval", 2, "not a dataset"),
        ("compare scene.ply half.ply --longest-side 64", 2, "not a dataset"),
        ("compare scene.ply photos --time 0.5", 2, "static"),
        ("compare scene.ply walk.MOV --eval", 1, "is a video"),
        ("render scene.ply --cameras walk.MOV -o a.png", 1, "is a video"),
        ("train photos --frames 9 -o out.ply", 2, "with no poses"),
        ("bench scene.ply --cameras photos/sparse/0 -o photos/images/00.png", 1, "input"),
        ("train photos -o photos/points.ply", 1, "input"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(line, status, message):
    Path("photos/points.ply").write_text("the dataset's")
    Path("walk.MOV").write_bytes(b"\0\0\0\x08wide")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    (only_line,) = run(line, status).output.splitlines()
    assert message in only_line
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def surveyed(scene):
    return scene.transformed(gn.transform_matrix(translate=(5e5, 5.4e6, 300)))


def test_train_checks_the_format_before_the_work(cuda, monkeypatch):
    monkeypatch.setattr(start, "first_splats", lambda *_, **__: surveyed(SCENE))
    monkeypatch.setattr(training, "train", None)
    assert "cannot hold this scene" in run("train photos -o t.spz", 1).output


def test_train_keeps_a_result_that_the_format_refuses(cuda, monkeypatch):
    monkeypatch.setattr(training, "train", lambda *_: surveyed(SCENE))
    output = run("train photos -o t.spz", 1).output
    (spare,) = Path().glob("t-*.ply")
    assert spare.name in output and len(gn.load(spare)) == len(SCENE)
    assert len(gn.saved_cameras(spare)) == 9
