import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.cli import main
from tests.agreement import assert_same_picture
from tests.data import REPOSITORY, data_path
from tests.io.cameras import files
from tests.io.sources.server import serving
from tests.views.shapes import cloud, drifting

SCENE = cloud(300)
CAMERAS = files.ring()
TRAINED = "garden/point_cloud/iteration_7/point_cloud.ply"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(SCENE, "scene.ply")
    gn.save_cameras(CAMERAS, "views.json")
    return tmp_path


@pytest.fixture
def trainer_output(folder):
    (folder / TRAINED).parent.mkdir(parents=True)
    shutil.copy("scene.ply", TRAINED)
    shutil.copy("views.json", "garden/cameras.json")


def run(line, succeeds=True):
    """What the command printed."""
    result = CliRunner().invoke(main, [*line.split(), "--backend", "numpy"], catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def assert_shows(path, camera, scene=SCENE, **options):
    expected = gn.Renderer(scene, "numpy", **options).render(camera)
    assert expected.std() > 10
    with Image.open(path) as image:
        assert_same_picture(np.asarray(image), expected)


def test_demo():
    assert "demo.png" in run("demo --width 96")
    assert_shows("demo.png", gn.demo_camera().resized(96), gn.demo_scene())


@pytest.mark.parametrize(
    ("option", "index"), [("", 0), ("--view 2", 2), ("--view 1.jpg", 1)], ids=str
)
def test_one_view(option, index):
    assert "Warning" not in run(f"render scene.ply --cameras views.json {option} -o new/out.png")
    assert_shows("new/out.png", CAMERAS[index])


@pytest.mark.parametrize("background", ["yellow", "#ffff00", "1,1,0"])
def test_size_and_background(background):
    size = "--width 80 --height 40"
    run(f"render scene.ply --cameras views.json {size} --background {background} -o a.png")
    assert_shows("a.png", CAMERAS[0].fitted(80, 40), background=(1, 1, 0))


def test_a_folder_gets_every_view_under_a_safe_name(folder):
    names = [
        "../../up.jpg",
        "C:\\x\\a.JPG",
        "a.png",
        "a.png",
        "/",
        "$(a b)\n" + "c" * 300,
        "..",
        "",
    ]
    gn.save_cameras(
        [replace(CAMERAS[i % 3], name=name) for i, name in enumerate(names)], "odd.json"
    )
    run("render scene.ply --cameras odd.json -o a/frames/")
    written = sorted(folder.rglob("*.png"))
    assert [path.name for path in written[:5]] == [
        *("0000_up.png", "0001_a.png", "0002_a.png", "0003_a.png", "0004.png")
    ]
    assert [path.parent for path in written] == [folder / "a/frames"] * len(names)
    for index, path in enumerate(written):
        assert_shows(path, CAMERAS[index % 3])


def test_an_instant_of_a_dynamic_scene():
    clip = data_path("formats/spinach.stg.ply")
    run(f"render {clip} --time 0.8 --width 160 -o out.png")
    scene = gn.load(clip).with_antialiasing()
    assert_shows("out.png", gn.find_cameras(scene, 1, width=160)[0], scene.at(0.8))


def test_jpeg_frames():
    run("render scene.ply --cameras views.json --view 1 --format jpg -o frames")
    with Image.open("frames/0001_1.jpg") as image:
        assert (image.format, image.size) == ("JPEG", (64, 48))


def test_without_cameras_views_are_found():
    run("render scene.ply --up -x --count 3 --width 64 -o found/")
    run("render scene.ply --up=-1,0,0 --view 2 --width 64 -o out.png")
    camera = gn.find_cameras(gn.load("scene.ply"), 3, up=(-1, 0, 0), width=64)[2]
    assert_shows("found/0002.png", camera, SCENE.with_antialiasing())
    assert_shows("out.png", camera, SCENE.with_antialiasing())


@pytest.mark.parametrize("source", ["garden", "garden/point_cloud/iteration_7", TRAINED])
def test_a_trainers_cameras_are_found(source, trainer_output):
    assert "cameras.json" in run(f"render {source} --view 1 -o garden/out.png")
    run(f"render {source} --view 2 -o garden/out.png")
    assert_shows("garden/out.png", CAMERAS[2])


@pytest.mark.parametrize("member", ["garden", TRAINED])
def test_a_trainers_cameras_are_found_in_a_remote_archive(
    member, trainer_output, folder, monkeypatch
):
    shutil.make_archive("models", "zip", base_dir="garden")
    with serving(folder, monkeypatch) as server:
        output = run(f"render {server.private_url}/models.zip?SECRET::{member} --view 1 -o out.png")
    assert "SECRET" not in output
    assert_shows("out.png", CAMERAS[1])


def test_only_cameras_named_after_a_lone_scene_are_its_own():
    shutil.copy("views.json", "cameras.json")
    assert "cameras.json" not in run("render scene.ply --width 64 -o out.png")
    shutil.copy("views.json", "scene.cameras.json")
    run("render scene.ply -o out.png")
    assert_shows("out.png", CAMERAS[0])


def test_a_dataparser_beside_the_scene_is_applied(folder):
    shift = np.eye(4) + 50 * np.eye(4, k=3)
    gn.save(SCENE.transformed(shift), "splat.ply")
    files.write_json(folder / "data/nested/transforms.json", files.transforms(CAMERAS))
    line = "render splat.ply --cameras data/nested -o out.png"
    assert "Warning: 1 of 1 pictures show almost nothing. Likely causes" in run(line)
    files.write_json(folder / "dataparser_transforms.json", {"transform": shift[:3].tolist()})
    assert "Warning" not in run(line)
    assert_shows("out.png", CAMERAS[0])


def test_inputs_are_never_overwritten(folder):
    files.write_json(folder / "transforms.json", files.transforms(CAMERAS))
    (folder / "images").mkdir()
    (folder / "images/2.jpg").write_bytes(b"a photograph")
    (folder / "link.png").symlink_to("scene.ply")
    for output in ("images/2.jpg", "link.png"):
        before = (folder / output).read_bytes()
        assert "input" in run(f"render scene.ply --cameras transforms.json -o {output}", False)
        assert (folder / output).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("missing.ply -o a.png", "missing.ply: No such file"),
        ("views.json -o a.png", "views.json"),
        ("scene.ply --cameras scene.ply -o a.png", "is a scene"),
        ("scene.ply --cameras views.json --view 3 -o a.png", "up to 2"),
        ("scene.ply --cameras views.json --view -1 -o a.png", "up to 2"),
        ("scene.ply --cameras views.json --up z -o a.png", "Leave out --cameras"),
        ("scene.ply --cameras views.json -o scene.ply/a.png", "scene.ply"),
        ("scene.ply -o scene.ply", ".png, .jpg"),
        ("scene.ply --cameras views.json --dataparser missing.json -o a.png", "missing.json"),
        ("scene.ply --cameras views.json --time 0.5 -o a.png", "static"),
        ("scene.ply --time 30 -o a.png", "--time"),
        ("scene.ply --format jpg -o a.png", "--format"),
        ("scene.ply --path smooth --view 1 -o a.mp4", "Leave out --view"),
        ("scene.ply --up z --dataparser views.json -o a.png", "Give both"),
        ("scene.ply --up sky -o a.png", "--up"),
        ("scene.ply --width 0 -o a.png", "width"),
        ("scene.ply --background 255,0,0 -o a.png", "0..1"),
        ("scene.ply --background \x1b[2J -o a.png", "--background"),
        ("scene.ply", "--output"),
    ],
)
def test_bad_input_gets_one_line(line, cause, folder):
    (message,) = run(f"render {line}", succeeds=False).splitlines()
    assert message.startswith("Error: ") and cause in message and message.isprintable()
    assert not (folder / "a.png").exists()


def test_help_lists_the_commands_without_importing_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "gsplat_nano", "--help"]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=True)
    assert "\n  render " in result.stdout and "\n  options " not in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(
    ("option", "index"),
    [("", 0), ("--view 0", 1), ("--view 00002", 0), ("--view 2", 2), ("--view b/7", 2)],
    ids=str,
)
def test_a_name_wins_over_an_index(option, index):
    names = ["00002", "0.jpg", "b/7.jpg", "c/7.jpg"]
    cameras = [replace(camera, name=name) for camera, name in zip(files.ring(4), names)]
    gn.save_cameras(cameras, "named.json")
    run(f"render scene.ply --cameras named.json {option} -o out.png")
    assert_shows("out.png", cameras[index])
    assert "cameras 2, 3" in run("render scene.ply --cameras named.json --view 7 -o a.png", False)
    assert "neither" in run("render scene.ply --cameras named.json --view 00001 -o a.png", False)


@pytest.mark.parametrize(("option", "time"), [("", 0.6), ("--time 0", 0)])
def test_a_camera_brings_its_time(option, time):
    gn.save(clip := drifting(SCENE), "clip.ply")
    gn.save_cameras([replace(CAMERAS[0], time=0.6)], "saved.json")
    run(f"render clip.ply --cameras saved.json {option} -o out.png")
    assert_shows("out.png", CAMERAS[0], clip.at(time))


@pytest.mark.parametrize("applied_scale", [1, 3])
@pytest.mark.parametrize("near", [None, 4.0])
def test_depth_and_near_are_in_the_datasets_units(applied_scale, near, folder):
    """SCENE and CAMERAS are in the frame of transforms.json, and the export is 4 times smaller."""
    turn = np.array([[0, 1, 0, 5], [-1, 0, 0, 6], [0, 0, 1, 7], [0, 0, 0, 1]])
    content = files.transforms(CAMERAS, applied_scale=applied_scale)
    files.write_json(folder / "data/transforms.json", content)
    move = {"transform": turn[:3].tolist(), "scale": 0.25 * applied_scale}
    files.write_json(folder / "dataparser_transforms.json", move)
    to_export = np.diag([*[0.25 * applied_scale] * 3, 1]) @ turn
    gn.save(SCENE.transformed(to_export @ np.diag([*[1 / applied_scale] * 3, 1])), "splat.ply")
    option = f"--near {near}" if near else ""
    run(f"render splat.ply --cameras data {option} -o out.png --depth d.npy --depth-kind expected")
    assert_shows("out.png", CAMERAS[0], near=near)
    expected = gn.Renderer(SCENE, "numpy", near=near).render_rgbd(CAMERAS[0], depth="expected")
    assert np.median(abs(np.load("d.npy") - expected.depth)[expected.alpha > 0.5]) < 1e-3
