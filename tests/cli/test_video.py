import sys

import imageio_ffmpeg
import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import psnr
from tests.cli.test_render import run
from tests.data import data_path
from tests.io.cameras import files
from tests.views.shapes import cloud, drifting

SCENE = cloud(100)


def ring(degrees):
    eye = 6 * np.cos(np.radians(degrees)), 6 * np.sin(np.radians(degrees)), 0
    return gn.Camera.look_at(eye, (0, 0, 0), (0, 0, 1), 192, 128, 50)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(SCENE, "scene.ply")
    gn.save_cameras([ring(0), ring(40), ring(40), ring(80)], "views.json")
    return tmp_path


def decoded(path):
    """The frames, and their rate."""
    reader = imageio_ffmpeg.read_frames(str(path))
    meta = next(reader)
    width, height = meta["size"]
    frames = [np.frombuffer(frame, np.uint8).reshape(height, width, 3) for frame in reader]
    return frames, meta["fps"]


def assert_shows(frame, camera, scene=SCENE):
    expected = gn.Renderer(scene, "numpy").render(camera)
    assert expected.std() > 10 and psnr(frame, expected) > 30


def test_an_orbit_goes_once_round_by_default():
    pillar = gn.Scene(
        [(0, 0, z) for z in (-1, 1)], [[0.3] * 3] * 2, [[1, 0, 0, 0]] * 2, [1, 1], [[1] * 3] * 2
    )
    gn.save(pillar, "pillar.ply")
    run("render pillar.ply --cameras views.json --path orbit --seconds 1 --fps 4 -o pillar.mp4")
    for frame in decoded("pillar.mp4")[0]:
        assert_shows(frame, ring(0), pillar)  # it looks alike from all sides

    assert "8 frames of 192x108" in run("render scene.ply --width 192 --seconds 1 --fps 8 -o a.mp4")
    frames, fps = decoded("a.mp4")
    assert (len(frames), fps) == (8, 8)
    assert_shows(frames[0], gn.find_cameras(SCENE, 1, width=192)[0])
    assert max(psnr(frame, frames[0]) for frame in frames[1:]) < 25


def test_a_smooth_path_passes_through_the_cameras():
    run("render scene.ply --cameras views.json --seconds 1 --fps 5 -o new/a.mp4")
    frames, _ = decoded("new/a.mp4")
    assert len(frames) == 5
    for frame, degrees in zip(frames[::2], (0, 40, 80)):
        assert_shows(frame, ring(degrees))


def test_a_nerfstudio_path_is_followed_frame_by_frame(folder):
    cameras = [ring(degrees) for degrees in (0, 5, 90)]
    fov = np.degrees(2 * np.arctan(64 / cameras[0].fy))
    poses = [(camera.camera_to_world * (1, -1, -1, 1)).tolist() for camera in cameras]
    path = [{"camera_to_world": pose, "fov": fov} for pose in poses]
    meta = {"render_width": 192, "render_height": 128, "fps": 24, "camera_path": path}
    files.write_json(folder / "tour.JSON", meta)
    run("render scene.ply --cameras tour.JSON -o a.mp4")
    frames, fps = decoded("a.mp4")
    assert (len(frames), fps) == (3, 24)
    for frame, camera in zip(frames, cameras):
        assert_shows(frame, camera)


def test_a_nerfstudio_path_keeps_its_times(folder):
    gn.save(clip := drifting(SCENE), "clip.ply")
    path = files.camera_path([ring(0)] * 2, render_width=192, render_height=128)
    for frame, time in zip(path["camera_path"], (0.9, 0.2)):
        frame.update(render_time=time, fov=35)
    cameras = gn.load_cameras(files.write_json(folder / "tour.json", path))
    run("render clip.ply --cameras tour.json -o a.mp4")
    first, second = decoded("a.mp4")[0]
    assert_shows(first, cameras[0], clip.at(0.9))
    assert_shows(second, cameras[1], clip.at(0.2))


def test_a_real_nerfstudio_path_keeps_its_length():
    path = data_path("cameras/nerfstudio/example_camera_path.json")
    run(f"render scene.ply --cameras {path} --width 64 -o a.mp4")
    frames, fps = decoded("a.mp4")
    assert (len(frames), fps) == (96, 24)


@pytest.mark.parametrize(("option", "times"), [("", [0, 0.5, 1]), ("--time 0.3", [0.3] * 3)])
def test_a_dynamic_scene_plays_through(option, times):
    gn.save(clip := drifting(SCENE), "clip.ply")
    run(f"render clip.ply --cameras views.json --view 3 --seconds 1 --fps 3 {option} -o a.mp4")
    frames, _ = decoded("a.mp4")
    assert len(frames) == 3
    for frame, time in zip(frames, times):
        assert_shows(frame, ring(80), clip.at(time))


def test_odd_sizes_keep_every_pixel_and_colours_stay_true():
    options = "--width 191 --height 127 --background #2060c0 --seconds 0.1"
    assert "192x128" in run(f"render scene.ply --cameras views.json {options} -o ./-a:b.mp4")
    frame = decoded("./-a:b.mp4")[0][0]
    renderer = gn.Renderer(SCENE, "numpy", np.divide((32, 96, 192), 255))
    assert psnr(frame[:127, :191], renderer.render(ring(0).fitted(191, 127))) > 30
    assert abs(frame[-1, -1] - np.array([32, 96, 192])).max() <= 3


@pytest.mark.parametrize("reading", ["", "cat >/dev/null"], ids=["at once", "at the end"])
def test_a_failed_encode_is_reported_and_keeps_the_older_file(reading, folder, monkeypatch):
    encoder = folder / "ffmpeg"
    encoder.write_text(f"#!/bin/sh\n{reading}\necho No space left >&2\nexit 1\n")
    encoder.chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", str(encoder))
    (folder / "a.mp4").write_text("older")
    before = set(folder.iterdir())
    (line,) = run("render scene.ply --cameras views.json --fps 2 -o a.mp4", False).splitlines()
    assert "could not write a.mp4" in line and "No space left" in line
    assert set(folder.iterdir()) == before and (folder / "a.mp4").read_text() == "older"


def test_an_interrupted_video_leaves_no_file(folder):
    def frames():
        yield from np.zeros((3, 64, 64, 3), np.uint8)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gn.save_video(frames(), folder / "out/a.mp4", 30)
    assert not list((folder / "out").iterdir())


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "`video` extra" in run("render scene.ply -o a.mp4", succeeds=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o a.mp4 --seconds 0", "above zero"),
        ("-o a.mp4 --fps nan", "--fps"),
        ("-o a.mp4 --seconds 1e9", "limit"),
        ("-o a.mp4 --alpha", "no alpha"),
        ("-o a.png --path orbit", "for video"),
        ("-o a.png --path orbit --alpha", "ends in .webm, .webp, .gif or /"),
        ("-o a/ --path orbit --alpha --format jpg", "PNG"),
        ("-o a.gif --alpha --background red", "--background"),
        ("-o a.webp --depth d/", "no depth"),
        ("-o a.gif --fov 30", "Leave out --cameras"),
        ("-o a.avi", ".mp4"),
    ],
)
def test_bad_options(options, cause, folder):
    assert cause in run(f"render scene.ply --cameras views.json {options}", succeeds=False)
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--path smooth", {"kind": "smooth"}),
        ("--cameras ring.json", {"cameras": [ring(0), ring(40), ring(80)]}),
    ],
)
@pytest.mark.parametrize("scene", [SCENE, drifting(SCENE)], ids=["static", "dynamic"])
def test_a_program_makes_the_same_video(scene, options, keywords):
    gn.save(scene, "own.ply")
    gn.save_cameras([ring(0), ring(40), ring(80)], "ring.json")
    run(f"render own.ply {options} --width 96 --seconds 1 --fps 5 -o a.mp4")
    cameras = gn.camera_path(gn.load("own.ply"), 5, width=96, **keywords)
    scene = scene if "cameras" in keywords else scene.with_antialiasing()
    gn.save_video(gn.Renderer(scene).render_many(cameras), "b.mp4", fps=5)
    by_command, by_program = (
        np.frombuffer(b"".join([*imageio_ffmpeg.read_frames(name)][1:]), np.uint8)
        for name in ("a.mp4", "b.mp4")
    )
    assert by_command.std() > 5 and psnr(by_program, by_command) > 45
