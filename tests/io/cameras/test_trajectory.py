import numpy as np
import pytest

import gsplat_nano as gn
from tests.io.cameras import files, robots
from tests.io.cameras.files import assert_same_cameras, ring, write_json
from tests.io.cameras.robots import EUROC_HEADER, TUM_HEADER, euroc, tum, written

pytestmark = pytest.mark.filterwarnings("error")

EXPECTED = [gn.Camera.from_opencv(robots.K, 64, 48, camera.camera_to_world) for camera in ring()]
TUM = tum(ring())


@pytest.fixture
def sensor(tmp_path):
    return written(tmp_path / "cam0/sensor.yaml", robots.EUROC)


def scalar_first(line):
    words = line.split()
    return " ".join([*words[:4], words[7], *words[4:7]]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        TUM,
        TUM_HEADER + TUM + "\n# the end",
        "\ufeff" + (TUM_HEADER + TUM).replace("\n", " \r\n").replace(" ", "\t"),
        TUM.replace(" ", ", "),
        "Run 3\ntime;x;y;z;qx;qy;qz;qw\n" + TUM.replace(" ", ";"),
        "# time stamp (s) x y z qw qx qy qz\n" + "".join(map(scalar_first, TUM.splitlines())),
        ",timestamp,x,y,z,qx,qy,qz,qw\n"
        + "".join(f"{n},{line}\n" for n, line in enumerate(TUM.replace(" ", ",").splitlines())),
    ],
    ids=["plain", "header", "windows", "commas", "spreadsheet", "scalar-first", "pandas"],
)
def test_tum_poses_are_the_cameras_own(text, sensor, tmp_path):
    cameras = gn.load_cameras(written(tmp_path / "groundtruth.txt", text), sensor)
    assert_same_cameras(cameras, EXPECTED)
    assert [camera.name for camera in cameras] == [f"1305031102.17530{n}" for n in range(3)]
    assert (cameras[1].distortion, cameras[1].time) == (robots.D, None)


def test_nanoseconds_between_spaces_are_in_tums_layout(sensor, tmp_path):
    path = written(tmp_path / "f_orb.txt", TUM.replace("02.17530", "0217530000"))
    assert_same_cameras(gn.load_cameras(path, sensor), EXPECTED)


@pytest.mark.parametrize("calibration", [robots.EUROC, robots.KALIBR], ids=["T_BS", "T_cam_imu"])
@pytest.mark.parametrize(
    "text",
    [
        EUROC_HEADER + euroc(ring()),
        euroc(ring()),
        euroc(ring(), 0),
        (EUROC_HEADER + euroc(ring(), 1)).replace(",", " "),
        "# timestamp[ns],tx,ty,tz,qw,qx,qy,qz\n" + euroc(ring(), 0),
    ],
    ids=["header", "plain", "short", "spaces", "tum-vi"],
)
def test_euroc_poses_are_of_the_body(text, calibration, tmp_path):
    path, file = written(tmp_path / "data.csv", text), written(tmp_path / "c.yaml", calibration)
    for given in (
        file,
        gn.load_calibration(file),
        gn.load_calibration(file).resized(128).resized(64),
    ):
        cameras = gn.load_cameras(path, calibration=given)
        assert_same_cameras(cameras, EXPECTED)
        assert cameras[2].name == "1403636580838555643"


def test_euroc_poses_of_a_marker(sensor, tmp_path):
    """The marker is where the camera is, so its poses are the camera's."""
    written(tmp_path / "vicon0/sensor.yaml", robots.EUROC.replace("type: camera", "type: pose"))
    path = written(tmp_path / "vicon0/data.csv", EUROC_HEADER + euroc(ring(), 0, np.eye(4)))
    assert_same_cameras(gn.load_cameras(path, sensor), EXPECTED)


def test_euroc_poses_with_no_place_for_the_camera(tmp_path):
    path = written(tmp_path / "data.csv", euroc(ring(), 9, np.eye(4)))
    with pytest.warns(gn.SplatWarning, match="no T_BS"):
        assert_same_cameras(gn.load_cameras(path, EXPECTED[1]), EXPECTED)


def test_a_calibration_replaces_the_lens_of_any_camera_file(sensor, tmp_path):
    cameras = gn.load_cameras(write_json(tmp_path / "cameras.json", files.inria(ring())), sensor)
    assert_same_cameras(cameras, EXPECTED)
    assert (cameras[1].name, cameras[1].distortion) == ("1.jpg", robots.D)


def test_the_second_argument_may_be_a_dataparser_file(tmp_path):
    dataset = write_json(tmp_path / "data/transforms.json", files.transforms(ring()))
    move = write_json(tmp_path / "move.json", {"transform": np.eye(4)[:3].tolist(), "scale": 2})
    cameras = gn.load_cameras(dataset, move)
    assert_same_cameras(cameras, gn.load_cameras(dataset, dataparser=move))
    np.testing.assert_allclose(cameras[1].position, 2 * ring()[1].position)


BAD = [
    (TUM + "1305031103 1 2", "line 4 has 3 values"),
    (TUM + "1305031103 1 2 x 0 0 0 1", "line 4 is not a pose"),
    (TUM + "1305031103 1 2 3 0 0 0 0", "1305031103 must have .* length 1"),
    (TUM + "1305031103 1 2 nan 0 0 0 1", "1305031103 must have a finite position"),
    (TUM.replace(" ", ";").replace(".", ","), "decimal commas"),
    ("1 0 0 0 0 1 0 0 0 0 1 0", "line 1 has 12 values"),
    ("#timestamp [ns],filename\n1403636579763555584,1403636579763555584.png", "has 2 values"),
    (TUM_HEADER, "holds no cameras"),
    (robots.ROS, "If it is a calibration"),
    ("1 0 0 0 0 0 0 1\n" * 200_001, "limit of 200,000"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_trajectory(text, message, sensor, tmp_path):
    with pytest.raises(gn.SplatError, match=rf"path\.txt.*{message}"):
        gn.load_cameras(written(tmp_path / "path.txt", text), sensor)


def test_a_trajectory_needs_a_calibration(tmp_path):
    with pytest.raises(gn.SplatError, match="Give a calibration"):
        gn.load_cameras(written(tmp_path / "path.txt", TUM))


def test_a_saved_trajectory_loads_again(tmp_path):
    far = gn.transform_matrix(rotate=(10, 200, -30), translate=(5e5, 4e6 + 0.001, 12))
    lens, path = gn.Camera(8, 8, 8, 8), tmp_path / "path.txt"
    cameras = [lens, lens.with_pose(far)]
    gn.save_trajectory(cameras, path)
    assert [camera.name for camera in gn.load_cameras(path, lens)] == ["0", "1"]
    gn.save_trajectory(cameras, path, ["1403636579.763555584", 1.5])
    gn.save_trajectory(gn.load_cameras(path, lens), path)
    loaded = gn.load_cameras(path, lens)
    assert [camera.name for camera in loaded] == ["1403636579.763555584", "1.5"]
    assert np.abs(loaded[1].camera_to_world - far).max() < 1e-6
    for timestamps in [1], [1, "2 3"], [1, np.nan], 5:
        with pytest.raises(gn.SplatError, match="2 numbers"):
            gn.save_trajectory(cameras, path, timestamps)
