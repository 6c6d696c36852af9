from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.io.scenes.writing import WRITERS
from tests.io.scenes.samples import CAMERA, assert_same_scene, picture, random_scene
from tests.views.shapes import statue

SCENE = random_scene(antialiased=True)


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(SCENE, "in.ply")


def convert(arguments):
    return CliRunner().invoke(main, ["convert", *arguments.split()], catch_exceptions=False)


def test_options_apply_in_order():
    options = "--translate 0 0 5 --rotate 0 0 90 --scale 2 --crop 0 1 1 -1 -1 -1 --sh-degree 1"
    assert convert(f"in.ply out.ply {options}").exit_code == 0
    matrix = [[0, -2, 0, 0], [2, 0, 0, 0], [0, 0, 2, 5], [0, 0, 0, 1]]
    result = gn.load("out.ply")
    assert (result.sh_degree, result.antialiased) == (1, True)
    assert_same_scene(result, SCENE[SCENE.means[:, 0] <= 0].transformed(matrix))


@pytest.mark.parametrize(
    "option", ["--rotate 180 0 0", "--transform 1,0,0,0,0,-1,0,0,0,0,-1,0,0,0,0,1"]
)
def test_two_ways_to_turn_a_scene_over(option):
    convert(f"in.ply out.ply {option}")
    assert_same_scene(gn.load("out.ply"), SCENE.transformed(np.diag([1, -1, -1, 1])))


def test_axes():
    convert("in.ply -o out.ply --axes rub")
    assert np.array_equal(gn.load("out.ply").means, SCENE.means * [1, -1, -1])


def test_time_keeps_one_instant():
    clip = random_scene(degree=None, dynamic=True)
    gn.save(clip, "clip.ply")
    convert("clip.ply instant.ply --time 0.3")
    convert("clip.ply copy.ply")
    assert_same_scene(gn.load("instant.ply"), clip.at(0.3))
    assert gn.load("copy.ply").dynamic and not gn.load("instant.ply").dynamic


def test_losses_are_printed():
    assert "out.splat does not keep view-dependent colour" in convert("in.ply out.splat").output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.ply ./in.ply --sh-degree 0", "input"),
        ("in.ply out.obj", "names no format"),
        ("in.ply", "one output"),
        ("in.ply a.ply b.ply", "one output"),
        ("absent.ply in.ply -o ./in.ply", "input"),
        ("in.ply absent/out.ply", "absent is not a folder"),
        ("absent.ply out.ply", "absent.ply"),
        ("in.ply out.ply --crop 5 5 5 6 6 6", "crop keeps no splat"),
        ("in.ply out.ply --transform 1,2,3", "--transform"),
        ("in.ply out.ply --rotate nan 0 0", "--rotate"),
        ("in.ply out.ply --time 30", "outside the clip"),
        ("in.ply out.ply --time 0.5", "static"),
        ("in.ply out.spz --translate 5e5 5.4e6 300", "cannot hold this scene"),
        ("in.ply out.ply --axes xyz", "axes"),
        ("in.ply out.ply --up z", "--upright"),
        ("absent.ply out.ply --upright --up 0,0,0", "direction"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(arguments, message):
    before = Path("in.ply").read_bytes()
    result = convert(arguments)
    assert result.exit_code != 0
    assert message in result.output and result.output.count("\n") == 1
    assert list(Path().iterdir()) == [Path("in.ply")]
    assert Path("in.ply").read_bytes() == before


def test_several_scenes_are_joined():
    gn.save(random_scene(7, 1, antialiased=True), "other.spz")
    assert convert("in.ply other.spz -o both.ply").exit_code == 0
    both = gn.load("both.ply")
    assert np.array_equal(both.means, np.vstack([SCENE.means, gn.load("other.spz").means]))
    assert both.antialiased and both.sh_degree == SCENE.sh_degree


def test_help_lists_the_formats_that_are_written():
    assert ", ".join(WRITERS) in convert("--help").output


def test_clean_and_upright_come_between_the_crop_and_the_moves():
    scene = statue()
    floater = scene[:1].transformed(gn.transform_matrix(translate=(0, 0, -1)))
    gn.save(gn.join([scene, floater]), "scan.ply")
    options = "--translate 0 7 0 --upright --clean --crop -9 0 -9 9 9 9"
    output = convert(f"scan.ply out.ply {options}").output
    assert "Cleaned away 1 floating" in output and "Up was 0 0 1." in output
    x, y, z = scene.means[scene.means[:, 1] >= 0].T
    result = gn.load("out.ply")
    np.testing.assert_allclose(result.means, np.column_stack([x, 7 - z, y]), atol=1e-6)
    assert result.up.tolist() == [0, -1, 0]


@pytest.mark.parametrize("options", ["--upright --up 1,2,3 --scale 2", "--rotate 0 30 0"])
def test_saved_cameras_move_with_the_scene(options):
    gn.save_cameras([CAMERA], "in.cameras.json")
    for arguments in (options, ""):  # the second run must not leave the first one's cameras
        convert(f"in.ply out.ply {arguments}")
        (camera,) = gn.saved_cameras("out.ply")
        assert np.abs(picture(gn.load("out.ply"), camera).astype(int) - picture(SCENE)).max() <= 2


def test_the_cameras_of_a_scene_of_the_same_name_are_not_replaced():
    gn.save_cameras([CAMERA], "in.cameras.json")
    before = Path("in.cameras.json").read_bytes()
    convert("in.ply in.spz --upright --up y")
    assert Path("in.cameras.json").read_bytes() == before
    (camera,) = gn.saved_cameras("in.spz")
    np.testing.assert_allclose(camera.position, CAMERA.position * [1, -1, -1])


def test_a_moved_scene_keeps_its_cameras_through_a_second_conversion():
    gn.save_cameras([CAMERA], "in.cameras.json")
    convert("in.ply in.spz --upright --up y")
    convert("in.spz in.glb")
    np.testing.assert_allclose(
        gn.saved_cameras("in.glb")[0].position, CAMERA.position * [1, -1, -1]
    )


def test_the_users_own_camera_file_is_not_replaced():
    gn.save_cameras([CAMERA], "in.cameras.json")
    gn.save_cameras([CAMERA] * 2, "out.cameras.json")
    convert("in.ply out.spz")
    assert len(gn.load_cameras("out.cameras.json")) == 2
    assert len(gn.saved_cameras("out.spz")) == 1


def test_cameras_do_not_outlive_their_scene():
    gn.save_cameras([CAMERA], "in.cameras.json")
    convert("in.ply out.spz --scale 2")
    gn.save(SCENE, "other.ply")
    convert("other.ply out.spz")
    assert not gn.saved_cameras("out.spz")
    assert "may not fit" in convert("in.ply in.spz --axes rub --upright --up y").output


def test_damaged_cameras_are_left_out_with_a_warning():
    Path("in.cameras.json").write_text("[{")
    result = convert("in.ply out.ply --upright")
    assert result.exit_code == 0 and "Leaving out the cameras" in result.output
