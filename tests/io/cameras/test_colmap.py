import shutil

import numpy as np
import pytest

import gsplat_nano as gn
from tests.data import data_path
from tests.io.cameras.files import assert_same_cameras, ring, write_colmap

pytestmark = pytest.mark.filterwarnings("error")
both_colmaps = pytest.mark.parametrize("suffix", [".bin", ".txt"])


@both_colmaps
@pytest.mark.parametrize(
    ("model", "parameters", "fy", "distortion"),
    [
        ("SIMPLE_PINHOLE", (60, 30, 20), 60, None),
        ("SIMPLE_RADIAL", (60, 30, 20, 0.1), 60, (0.1, 0, 0, 0)),
        ("RADIAL", (60, 30, 20, 0.1, 0.2), 60, (0.1, 0.2, 0, 0)),
        ("OPENCV", (60, 70, 30, 20, 0, 0, 0, 0), 70, None),
        ("OPENCV", (60, 70, 30, 20, 1, 2, 3, 4), 70, (1, 2, 3, 4)),
        ("FULL_OPENCV", (60, 70, 30, 20, *range(1, 9)), 70, tuple(range(1, 9))),
    ],
)
def test_colmap_keeps_distortion(suffix, model, parameters, fy, distortion, tmp_path):
    (tmp_path / "images").mkdir()
    folder = write_colmap(tmp_path / "sparse/0", ring(1), suffix, model, parameters)
    (camera,) = gn.load_cameras(folder / f"images{suffix}")
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (60, fy, 30, 20)
    assert (camera.distortion, camera.image_path) == (distortion, tmp_path / "images/0.jpg")


@both_colmaps
@pytest.mark.parametrize(("model", "count"), [("FOV", 5), ("THIN_PRISM_FISHEYE", 12), ("EUCM", 6)])
def test_other_colmap_models_are_refused_by_name(suffix, model, count, tmp_path):
    with pytest.raises(gn.SplatError, match=f"{model} lens model"):
        gn.load_cameras(write_colmap(tmp_path, ring(), suffix, model, [50] * count))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n").replace(" ", "\t"),
        lambda text: text.rstrip(),
        lambda text: "".join(line for line in text.splitlines(True) if "2.5 -1" not in line),
    ],
    ids=["windows", "spaced", "trimmed", "no-keypoint-lines"],
)
def test_colmap_text_as_editors_save_it(edit, tmp_path):
    for path in write_colmap(tmp_path, ring(), ".txt").iterdir():
        path.write_bytes(edit(path.read_text()).encode())
    assert_same_cameras(gn.load_cameras(tmp_path), ring())


def test_every_cut_of_a_binary_model_is_refused(tmp_path):
    for path in write_colmap(tmp_path, ring(2), ".bin").iterdir():
        whole = path.read_bytes()
        for length in range(len(whole)):
            path.write_bytes(whole[:length])
            with pytest.raises(gn.SplatError, match="cut off"):
                gn.load_cameras(tmp_path)
        path.write_bytes(whole)


def test_real_colmap_poses_put_points_on_their_keypoints():
    folder = data_path("cameras/colmap-txt")
    cameras = gn.load_cameras(folder)
    assert_same_cameras(gn.load_cameras(data_path("cameras/colmap-bin")), cameras, 1e-4)
    table = np.loadtxt(folder / "points3D.txt", usecols=range(4))
    points = dict(zip(table[:, 0], table[:, 1:]))
    pose_line, keypoint_line = (folder / "images.txt").read_text().splitlines()[4:6]
    (camera,) = (camera for camera in cameras if pose_line.endswith(camera.name))
    keypoints = np.array(keypoint_line.split(), float).reshape(-1, 3)
    keypoints = keypoints[keypoints[:, 2] >= 0]
    local = np.array([[*points[n], 1] for n in keypoints[:, 2]]) @ camera.world_to_camera.T
    slopes = local[:, :2] / local[:, 2:3]
    slopes *= 1 + camera.distortion[0] * (slopes**2).sum(axis=1, keepdims=True)
    assert np.median(abs(slopes * camera.fx + (camera.cx, camera.cy) - keypoints[:, :2])) < 1


@pytest.mark.parametrize("suffix", [".bin", ".txt"])
def test_colmap_suffixes_in_capitals(tmp_path, suffix):
    write_colmap(tmp_path, ring(2), suffix)
    expected = gn.load_cameras(tmp_path)
    for path in list(tmp_path.glob(f"*{suffix}")):
        path.rename(path.with_suffix(suffix.upper()))
    assert_same_cameras(gn.load_cameras(tmp_path / f"images{suffix.upper()}"), expected)


@both_colmaps
@pytest.mark.parametrize("parent", ["sparse", "colmap/sparse", "."])
def test_the_largest_colmap_model_is_used_and_named(suffix, parent, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "data"
    for number, count in ((0, 3), (2, 4), (10, 7), (11, 2)):
        write_colmap(folder / parent / str(number), ring(count), suffix)
    (folder / parent / "11" / f"images{suffix}").unlink()
    for source in (folder, shutil.make_archive(tmp_path / "data", "zip", folder)):
        with pytest.warns(gn.SplatWarning, match=r"4 COLMAP models.*10, which has 7"):
            assert len(gn.load_cameras(source)) == 7
    assert len(gn.load_cameras(folder / parent / "0")) == 3
