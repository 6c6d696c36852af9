import json
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.localization.localizer import Localizer
from tests.cli.test_render import run
from tests.localization.room import PINHOLE, error, photograph, placed, room

PATH = [placed(azimuth=azimuth) for azimuth in (0, 3, 6, 9)]
IMAGES = [photograph(camera) for camera in PATH]
CALIBRATION = f"""image_width: 384
image_height: 288
camera_matrix: {{rows: 3, cols: 3, data: {PINHOLE.resized(384).K.ravel().tolist()}}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(room(), "room.ply")
    gn.save_cameras([placed(position=(0, 0, 0))], "room.cameras.json")
    Path("cam.yaml").write_text(CALIBRATION)
    for index, image in enumerate(IMAGES):
        gn.save_image(
            image * (index != 2), f"photos/{1403636579000000000 + index * 50_000_000}.png"
        )


def assert_at(cameras, indices):
    assert len(cameras) == len(indices)
    assert max(error(camera, PATH[index]) for camera, index in zip(cameras, indices)) < 0.3


def test_a_video_to_a_trajectory():
    gn.save_video(IMAGES, "drive.mp4", fps=10)
    assert "4 of 4" in run("locate room.ply drive.mp4 --calibration cam.yaml -o path.txt")
    cameras = gn.load_cameras("path.txt", "cam.yaml")
    assert_at(cameras, range(4))
    assert [float(camera.name) for camera in cameras] == [0, 0.1, 0.2, 0.3]


def test_photographs_with_one_that_is_not_found():
    printed = run("locate room.ply photos --calibration cam.yaml -o path.txt --sheet sheet.png")
    assert "Not found: 1403636579100000000.png." in printed
    cameras = gn.load_cameras("path.txt", "cam.yaml")
    assert_at(cameras, [0, 1, 3])
    assert cameras[1].name == "1403636579.050000000"
    (sheet,) = gn.open_footage("sheet.png")
    assert sheet.image.shape == (4 * 144, 3 * 192, 3)


def test_the_lens_of_other_cameras():
    gn.save_image(IMAGES[1], "one.jpg")
    run("locate room.ply one.jpg --cameras room.cameras.json -o poses.json")
    assert_at(cameras := gn.load_cameras("poses.json"), [1])
    assert (cameras[0].name, cameras[0].fx) == ("one.jpg", PINHOLE.fx)


def test_a_trajectory_says_where_to_search():
    gn.save_trajectory(PATH, "earlier.txt")
    run("locate room.ply photos --cameras earlier.txt --calibration cam.yaml -o path.txt")
    assert_at(gn.load_cameras("path.txt", "cam.yaml"), [0, 1, 3])


def test_the_poses_of_a_nerfstudio_export_draw_the_photographs_again():
    rigid = gn.transform_matrix(rotate=(90, 0, 0), translate=(1, 2, 3))
    Path("run").mkdir()
    gn.save(room().transformed(gn.transform_matrix(scale=0.2) @ rigid), "run/splat.ply")
    settings = {"transform": rigid[:3].tolist(), "scale": 0.2}
    Path("run/dataparser_transforms.json").write_text(json.dumps(settings))
    gn.save_trajectory(PATH, "earlier.txt")
    for output in "path.txt", "poses.json":
        run(f"locate run/splat.ply photos --cameras earlier.txt --calibration cam.yaml -o {output}")
        run(f"render run/splat.ply --cameras {output} --calibration cam.yaml --width 192 -o a.png")
        (drawn,) = gn.open_footage("a.png")
        assert np.corrcoef(drawn.image.ravel(), IMAGES[0].ravel())[0, 1] > 0.95
    assert_at(gn.load_cameras("path.txt", "cam.yaml"), [0, 1, 3])


def test_bad_photographs_do_not_lose_the_others():
    gn.save_image(np.zeros((192, 144), np.uint8), "photos/1.png")
    Path("photos/last.jpg").write_bytes(b"cut off")
    printed = run("locate room.ply photos --calibration cam.yaml -o a.json", succeeds=False)
    assert "Skipped 1.png" in printed
    assert "last.jpg" in printed
    assert_at(gn.load_cameras("a.json"), [0, 1, 3])


def test_an_interrupted_run_keeps_its_poses(monkeypatch):
    follow = Localizer.follow

    def interrupted(*arguments):
        yield next(follow(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(Localizer, "follow", interrupted)
    assert "Interrupted" in run("locate room.ply photos --calibration cam.yaml -o a.json", False)
    assert_at(gn.load_cameras("a.json"), [0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("photos -o path.txt", "--calibration"),
        ("photos --cameras zooms.json -o path.txt", "different lenses"),
        ("photos --calibration cam.yaml -o path.csv", ".txt or .json"),
        ("photos --calibration cam.yaml -o room.cameras.json", "part of this command's input"),
        ("photos --calibration cam.yaml -o missing/path.txt", "not a folder"),
        ("a.png --calibration cam.yaml -o path.txt --sheet a.png", "part of this command's input"),
        ("a.png --calibration cam.yaml -o path.txt", "No picture was found"),
        ("tall.png --calibration cam.yaml -o path.txt", "cropped or turned"),
    ],
)
def test_refusals(line, message):
    gn.save_image(np.zeros((144, 192), np.uint8), "a.png")
    gn.save_image(np.zeros((192, 144), np.uint8), "tall.png")
    gn.save_cameras([PINHOLE, gn.Camera(192, 144, 180, 180)], "zooms.json")
    assert message in run(f"locate room.ply {line}", succeeds=False)
    assert not Path("path.txt").exists()
