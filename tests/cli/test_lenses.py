"""--calibration and --panorama."""

import json
import shutil
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.cli.rendering import video
from gsplat_nano.viewer import launch
from gsplat_nano.views import film
from tests.cli.test_render import CAMERAS, SCENE, assert_shows, folder, run  # noqa: F401
from tests.io.cameras import files, robots


@pytest.fixture(autouse=True)
def calibration(folder):  # noqa: F811
    robots.written(folder / "lens.yaml", robots.KALIBR)
    robots.written(folder / "path.txt", robots.tum(CAMERAS))


def calibrated(camera, name="lens.yaml"):
    return gn.load_calibration(name).with_pose(camera.camera_to_world)


def level(camera, up, width):
    heading = camera.camera_to_world[:3, 2]
    ahead = camera.position + heading - (heading @ up) * np.array(up)
    pose = gn.Camera.look_at(camera.position, ahead, up, 8, 8, 60).camera_to_world
    return gn.Camera.panorama(width, pose)


@pytest.fixture
def filmed(monkeypatch):
    """The cameras of the video's frames."""
    cameras, draw = [], video.draw_layers

    def recording(renderer, shots, *arguments):
        shots = list(shots)
        cameras.extend(camera for camera, _ in shots)
        return draw(renderer, shots, *arguments)

    monkeypatch.setattr(video, "draw_layers", recording)
    return cameras


def test_a_camera_files_distortion_is_drawn():
    files.write_colmap(Path("model"), CAMERAS, ".bin", "OPENCV", (60, 70, 30, 20, 1, 0, 0, 0))
    assert "arning" not in run("render scene.ply --cameras model -o out.png")
    assert_shows("out.png", gn.load_cameras("model")[0])


def test_a_trajectory_through_a_calibration():
    run("render scene.ply --cameras path.txt --calibration lens.yaml::cam1 -o frames/")
    assert_shows("frames/0002_1305031102_175302.png", calibrated(CAMERAS[2], "lens.yaml::cam1"))
    assert "--calibration" in run("render scene.ply --cameras path.txt -o out.png", False)


def test_found_and_saved_views_through_a_calibration():
    run("render scene.ply --calibration lens.yaml --width 128 -o out.png")
    found = gn.find_cameras(SCENE, 1, width=64, height=48)[0]
    assert_shows("out.png", calibrated(found).resized(128), SCENE.with_antialiasing())
    shutil.copy("views.json", "scene.cameras.json")
    run("render scene.ply --calibration lens.yaml --view 1 -o out.png")
    assert_shows("out.png", calibrated(CAMERAS[1]))


@pytest.mark.parametrize("cameras", ["", "--cameras path.txt"])
def test_a_video_keeps_the_calibrated_lens(cameras, filmed):
    run(f"render scene.ply {cameras} --calibration lens.yaml --seconds 1 --fps 4 -o out.mp4")
    assert [(camera.fx, camera.distortion) for camera in filmed] == [(60.5, robots.D)] * 4


def test_a_video_of_a_long_trajectory_reaches_both_ends(filmed, monkeypatch):
    monkeypatch.setattr(film, "_MOST_STOPS", 2)
    run("render scene.ply --cameras path.txt --calibration lens.yaml --seconds 1 --fps 3 -o a.mp4")
    first, last = CAMERAS[0].position, CAMERAS[2].position
    expected = [first, (first + last) / 2, last]
    np.testing.assert_allclose([camera.position for camera in filmed], expected, atol=1e-6)


def test_a_panorama_is_level():
    run(
        "render scene.ply --cameras views.json --up -y --panorama --height 64 -o p.png "
        "--depth d.npy"
    )
    camera = level(CAMERAS[0], (0, -1, 0), 128)
    assert_shows("p.png", camera)
    expected = gn.Renderer(SCENE, "numpy").render_rgbd(camera).depth
    np.testing.assert_allclose(np.load("d.npy"), expected, rtol=1e-5)


def test_a_panorama_from_a_found_view():
    run("render scene.ply --panorama --up z -o p.png")
    panorama = level(gn.find_cameras(SCENE, 1, up=(0, 0, 1))[0], (0, 0, 1), 2048)
    assert_shows("p.png", panorama, SCENE.with_antialiasing())


def test_a_panoramic_video(filmed):
    output = run("render scene.ply --panorama --up z --height 32 --seconds 1 --fps 3 -o p.mp4")
    assert "3 frames of 64x32" in output
    assert next(imageio_ffmpeg.read_frames("p.mp4"))["size"] == (64, 32)
    np.testing.assert_allclose([c.camera_to_world[2, 1] for c in filmed], [-1] * 3)


def test_what_a_panorama_cannot_take():
    assert "Leave out" in run("render scene.ply --panorama --calibration lens.yaml -o p.png", False)
    assert "twice" in run("render scene.ply --panorama --width 9 --height 9 -o p.png", False)


def test_bench_draws_at_the_calibrations_size():
    run("bench scene.ply --calibration lens.yaml --views 1 --seconds 0.01 -o out.png")
    assert_shows("out.png", calibrated(gn.find_cameras(SCENE, 1, width=64, height=48)[0]))


def test_compare_through_a_calibration():
    other = gn.load("scene.ply").cropped((-9, -9, -9), (0, 9, 9))
    gn.save(other, "other.ply")
    output = run("compare other.ply scene.ply --cameras path.txt --calibration lens.yaml --json")
    expected = gn.compare(other, SCENE, list(map(calibrated, CAMERAS)), backend="numpy")
    assert json.loads(output)["psnr"] == pytest.approx(expected.psnr, abs=0.01)


def test_view_starts_from_calibrated_views(monkeypatch):
    from gsplat_nano.viewer import scenes

    served = []
    monkeypatch.setattr(scenes, "ServedScenes", lambda _, views, *rest: served.append(views))
    monkeypatch.setattr(launch, "Viewer", lambda *arguments: sys.exit(0))
    run("view scene.ply --calibration lens.yaml")
    assert {camera.distortion for camera in served[0].cameras} == {robots.D}


def test_simplify_judges_through_the_calibration(monkeypatch):
    from gsplat_nano.shrink import simplifying

    fitted = []
    monkeypatch.setattr(simplifying, "simplify", lambda s, n, v, *a, **k: fitted.extend(v[0]) or s)
    line = "simplify scene.ply --calibration lens.yaml -o small.ply"
    assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
    assert {(camera.width, camera.distortion) for camera in fitted} == {(64, robots.D)}


@pytest.mark.parametrize(
    "line",
    [
        "render scene.ply -o lens.png",
        "bench scene.ply -o lens.png",
        "compare scene.ply scene.ply --sheet lens.png",
    ],
)
def test_a_calibration_is_never_overwritten(line):
    shutil.copy("lens.yaml", "lens.png")
    assert "part of this command's input" in run(f"{line} --calibration lens.png::cam1", False)
    assert Path("lens.png").read_text() == robots.KALIBR


def test_compare_says_to_unpack_a_dataset():
    files.write_colmap(Path("data/sparse/0"), CAMERAS, ".bin")
    shutil.make_archive("colmap", "zip", ".", "data")
    assert "is a dataset in an archive. Unpack it" in run("compare scene.ply colmap.zip", False)
    shutil.copy("scene.ply", "data")
    shutil.make_archive("both", "zip", "data")
    run("compare scene.ply both.zip --views 1 --width 32")
