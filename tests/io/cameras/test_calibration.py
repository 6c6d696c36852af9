import cv2
import numpy as np
import pytest

import gsplat_nano as gn
from tests.io.cameras import robots
from tests.io.cameras.robots import CALIBRATIONS, KALIBR, OPENCV, ORB_SLAM, ROS, ROS1_ECHO, written

pytestmark = pytest.mark.filterwarnings("error")

FOUR_COEFFICIENTS = OPENCV.replace("1.0e-05, 0. ]", "1.0e-05 ]")
POINTS = np.random.RandomState(0).uniform((-0.4, -0.3, 1), (0.4, 0.3, 2), (20, 3))


@pytest.fixture
def load(tmp_path):
    return lambda text, name="": gn.load_calibration(f"{written(tmp_path / 'c.yaml', text)}{name}")


@pytest.mark.parametrize("text", CALIBRATIONS.values(), ids=CALIBRATIONS)
@pytest.mark.parametrize(
    "edit", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n")], ids=["plain", "windows"]
)
def test_every_format_gives_the_same_camera(text, edit, load):
    camera = load(edit(text))
    assert (camera.width, camera.height, camera.cx, camera.cy) == (64, 48, 30.5, 20.5)
    assert (camera.lens, camera.distortion, camera.K.tolist()) == ("pinhole", robots.D, robots.K)
    np.testing.assert_array_equal(camera.camera_to_world, np.eye(4))


@pytest.mark.parametrize("is_fisheye", [0, 1])
def test_a_file_of_opencv_projects_as_opencv_does(is_fisheye, tmp_path):
    matrix, distortion, still = np.array(robots.K), np.array([robots.D]), np.zeros(3)
    file = cv2.FileStorage(str(tmp_path / "c.yml"), cv2.FILE_STORAGE_WRITE)
    for key, value in {"image_width": 64, "image_height": 48, "fisheye_model": is_fisheye}.items():
        file.write(key, value)
    file.write("K", matrix)
    file.write("D", distortion)
    file.release()
    project = cv2.fisheye.projectPoints if is_fisheye else cv2.projectPoints
    expected = project(POINTS[None], still, still, matrix, distortion)[0].reshape(-1, 2)
    camera = gn.load_calibration(tmp_path / "c.yml")
    np.testing.assert_allclose(camera.project(POINTS) - 0.5, expected, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        ROS.replace("plumb_bob", "equidistant"),
        FOUR_COEFFICIENTS + "distortion_model: equidistant",
        ORB_SLAM.replace("PinHole", "KannalaBrandt8").replace(".p1", ".k3").replace(".p2", ".k4"),
    ],
)
def test_fisheyes(text, load):
    assert (load(text).lens, load(text).distortion) == ("fisheye", robots.D)


def test_one_camera_of_several_is_named_after_the_file(load):
    second = load(KALIBR, "::cam1")
    assert (second.fx, second.lens, second.distortion) == (40, "fisheye", (0.1, 0.2, 0.3, 0.4))
    with pytest.raises(gn.SplatError, match=r"no camera 'cam2'\. It has cam0, cam1"):
        load(KALIBR, "::cam2")
    pair = ORB_SLAM + "Camera2.fx: 9\nCamera2.fy: 9\nCamera2.cx: 1\nCamera2.cy: 1\n"
    assert (load(pair, "::cam1").fx, load(pair, "::cam1").distortion) == (9, None)


def test_models_that_are_plain_pinholes(load):
    assert load(KALIBR.replace("radtan", "none")).distortion is None
    omni = KALIBR.replace("pinhole", "omni").replace("[60.5,", "[0, 60.5,")
    assert (load(omni).K.tolist(), load(omni).distortion) == (robots.K, robots.D)


def test_a_message_of_a_cropped_and_binned_picture(load):
    text = ROS1_ECHO.replace("binning_x: 0", "binning_x: 2").replace("x_offset: 0", "x_offset: 8")
    camera = load(text.replace("  width: 0", "  width: 40"))
    assert (camera.width, camera.height) == (20, 48)
    np.testing.assert_allclose(
        camera.project(POINTS), (load(ROS).project(POINTS) - (8, 0)) / (2, 1)
    )


def test_only_the_start_of_a_long_dump_is_read(load):
    assert load(ROS1_ECHO * 5000).fx == 60.5


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)
BAD = [
    (FOUR_COEFFICIENTS, "distCoeffs could be a pinhole's .* or a fisheye's"),
    (ROS.replace("image_height: 48", ""), "'image_height' is missing"),
    (ROS.replace("image_width: 64", "image_width: 0"), "image_width must be a whole number"),
    (ROS.replace("60.5, 0, ", "60.5, "), "camera_matrix must hold 9 numbers, not 8"),
    (ROS.replace("60.5, 0, ", "60.5, 2, "), "camera_matrix: K must be"),
    (ROS.replace("60.5", "0"), "camera_matrix: fx must be above zero"),
    (ROS.replace("0.07", ".nan"), "distortion_coefficients holds '.nan'"),
    (ROS.replace("0.07, 0.0002,", ""), "distortion_coefficients must hold 4 or 5"),
    (ROS.replace("coefficients", "coefficents"), "'distortion_coefficients' is missing"),
    (ROS.replace("plumb_bob", "equidistant").replace("05, 0", "05, 1"), "4 numbers for a fisheye"),
    (KALIBR.replace("radtan", "fov"), "cam0: distortion_model is 'fov'"),
    (KALIBR.replace("pinhole", "omni").replace("[60.5,", "[1, 60.5,"), "camera_model is 'omni'"),
    (KALIBR.replace("pinhole", "ds").replace("[60.5,", "[0, 1, 60.5,"), "camera_model is 'ds'"),
    (KALIBR.replace("pinhole", "eucm").replace("[60.5,", "[1, 1, 60.5,"), "model is 'eucm'"),
    (KALIBR.replace("-1.0, 0.0", "-3.0, 0.0"), "T_cam_imu must be a rotation"),
    (ROS[:110], "line 7 is not valid YAML"),
    ("sensor_type: imu", "not a camera's calibration"),
    ("", "not a camera's calibration"),
    ("<?xml version", "XML, not a YAML calibration"),
    ("K: !!python/object/apply:os.getcwd []", "K must hold 9 numbers"),
    (ALIAS_BOMB + "K: [*a60, *a60, *a60, *a60, 1]", "K must hold only numbers"),
    ("[" * 2000, "not valid YAML"),
    ("%YAML:1.0\n---\n" + "a: 1\n" * 300_000, "limit of 1 MiB"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_calibration_names_its_file_and_key(text, message, load):
    with pytest.raises(gn.SplatError, match=rf"c\.yaml.*{message}"):
        load(text)
