import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from tests.backends.scenes import floor, splats
from tests.data import REPOSITORY
from tests.gpu import has_gpu

CALIBRATION = """\
image_width: 80
image_height: 60
camera_matrix: {rows: 3, cols: 3, data: [40, 0, 30, 0, 40, 35, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def run(name, *arguments):
    """What the example printed."""
    command = [sys.executable, REPOSITORY / "examples" / name, *arguments]
    paths = filter(None, [str(REPOSITORY), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.check_output(command, env=environment, text=True, timeout=300)


def test_the_datasets_depths_and_poses_give_back_the_scene(tmp_path):
    folder = tmp_path / "dataset"
    run("rgbd_dataset.py", folder, "--frames", "2")
    stamp, *pose = np.loadtxt(folder / "groundtruth.txt")[1]
    listed, name = (folder / "depth.txt").read_text().splitlines()[1].split()
    assert float(listed) == stamp > 0
    assert np.std(Image.open(folder / name.replace("depth", "rgb"))) > 10

    depth = np.asarray(Image.open(folder / name)) / 5000
    rows, columns = np.nonzero(depth)
    rays = np.column_stack([(columns - 319.5) / 525, (rows - 239.5) / 525, np.ones(len(rows))])
    points = Rotation.from_quat(pose[3:]).apply(rays * depth[rows, columns, None]) + pose[:3]
    x, y, z = gn.demo_scene().means.T
    distances, _ = KDTree(np.column_stack([x, z, -y])).query(points[::20])
    assert len(rows) > 50_000 and np.percentile(distances, 90) < 0.03


def test_the_dataset_of_a_users_scene_and_calibration(tmp_path):
    (tmp_path / "camera.yaml").write_text(CALIBRATION)
    gn.save(floor(), tmp_path / "floor.ply")
    arguments = ["--scene", tmp_path / "floor.ply", "--calibration", tmp_path / "camera.yaml"]
    run("rgbd_dataset.py", tmp_path / "dataset", "--frames", "1", *arguments)
    depth = np.asarray(Image.open(tmp_path / "dataset/depth/0.000000.png")) / 5000
    assert depth.shape == (60, 80)
    assert depth[55] == pytest.approx(0.6 * 40 / (55 - 35), abs=0.002)  # the camera is 0.6 up


def test_mujocos_bodies_are_seen_where_they_are():
    mujoco = pytest.importorskip("mujoco")
    example = runpy.run_path(str(REPOSITORY / "examples/mujoco_camera.py"))
    model = mujoco.MjModel.from_xml_string(example["DEMO_MODEL"])
    scenes, camera = example["demo_bodies"](), example["DEMO_CAMERA"].resized(240)
    # The model's camera, in words that do not depend on MuJoCo's axes.
    eye = model.cam_pos[0]
    level = gn.Camera.look_at(eye, np.add(eye, (0, 1, -0.3)), (0, 0, 1), 9, 9, 60)
    placed, seen = camera.with_pose(level.camera_to_world), []
    for data, views in example["film"](model, scenes, camera, 8):
        seen.append(placed.project([data.body("ball").xpos, data.body("egg").xpos]))
        for index, centre in enumerate(seen[-1], 1):
            rows, columns = np.nonzero(views.ids[0] == index)
            assert np.abs(np.mean([columns, rows], axis=1) + 0.5 - centre).max() < 1.5
    assert (seen[-1] - seen[0])[:, 1].min() > 20  # both fell down the picture


def test_a_users_model_scenes_and_calibration_are_filmed(tmp_path):
    pytest.importorskip("mujoco")
    (tmp_path / "model.xml").write_text(
        """<mujoco><worldbody>
          <body pos="0 -2 0"> <camera xyaxes="1 0 0  0 0 1"/> </body>
          <body name="arm" pos="0.5 0 0" euler="0 -90 0"/>
        </worldbody></mujoco>"""
    )
    (tmp_path / "camera.yaml").write_text(CALIBRATION)
    gn.save(splats([[1, 0, 0]], 0.05, 0.9, (1, 0, 0)), tmp_path / "tip.ply")
    arguments = ["--model", tmp_path / "model.xml", "--calibration", tmp_path / "camera.yaml"]
    arguments += ["--body", "arm", tmp_path / "tip.ply", "--frames", "1"]
    run("mujoco_camera.py", tmp_path / "frames", *arguments)

    # The arm points up, so its tip is 0.5 to the right and 1 above the axis, at a depth of 2.
    tip = np.argwhere(np.load(tmp_path / "frames/0000.ids.npy") == 0).mean(axis=0)
    assert tip == pytest.approx((35 - 20, 30 + 10), abs=0.1)
    red, green, _ = Image.open(tmp_path / "frames/0000.png").getpixel((40, 15))
    assert red > 200 and green < 40


def scan(path, *arguments):
    run("lidar_scan.py", path, *arguments)
    vertices = PlyData.read(str(path))["vertex"]
    return np.column_stack([vertices[axis] for axis in "xyz"]), vertices


def test_the_lidars_cloud_lies_on_the_scene(tmp_path):
    points, vertices = scan(tmp_path / "cloud.ply")
    x, y, z = gn.demo_scene().means.T
    distances, _ = KDTree(np.column_stack([x, z, -y])).query(points[::10])
    assert len(points) > 50_000 and np.percentile(distances, 99) < 0.03
    is_blossom = points[:, 2] > 1.1
    assert np.mean(vertices["red"][is_blossom] > vertices["green"][is_blossom]) > 0.95


def test_the_lidars_rings_are_circles_on_a_floor(tmp_path):
    gn.save(floor(), tmp_path / "floor.ply")
    beams = ["--rings", "5", "--columns", "360", "--elevation", "-50", "10"]
    beams += ["--position", "0.5", "0", "1"]
    points, _ = scan(tmp_path / "cloud.ply", "--scene", tmp_path / "floor.ply", *beams)
    x, y, z = (points - (0.5, 0, 0)).T.reshape(3, -1, 360)
    radii = 1 / np.tan(np.radians([[20], [35], [50]]))  # the two rings above these miss it
    assert np.abs(np.hypot(x, y) - radii).max() < 0.005 and np.abs(z).max() < 0.002
    assert np.abs(np.degrees(np.arctan2(y, x)) - np.arange(179.5, -180, -1)).max() < 0.01


def test_a_planar_lidar_has_one_level_ring(tmp_path):
    points, _ = scan(tmp_path / "cloud.ply", "--rings", "1", "--elevation", "0", "0")
    assert len(points) > 10 and points[:, 2] == pytest.approx(0.5)


def test_dlpack():
    assert ("memory is shared" if has_gpu() else "needs a CUDA GPU") in run("dlpack_handoff.py")


def test_the_pixels_have_their_worked_values():
    output = run("explain_pixels.py")
    shares = np.array(re.findall(r"[#.]{30} (\S+)", output), float)
    worked = [0.600, 0.218, 0.182, 0.195, 0.725, 0.081, 0.059, 0.941]
    np.testing.assert_allclose(shares, worked, atol=0.002)
    bars = [line for line in output.splitlines() if "#" in line]
    assert "\n".join(bars[:3]) in (REPOSITORY / "docs/picture.md").read_text(encoding="utf-8")


def test_the_tour_shows_the_object_move_in_each_of_its_three_pictures(tmp_path):
    run("tour.py", f"{tmp_path}/frames/", "--frames", "2")
    right, left = (np.array(Image.open(each), int) for each in sorted(tmp_path.glob("frames/*")))
    for change in np.hsplit(np.abs(right - left).max(axis=2), 3):
        assert 0.01 < np.mean(change > 60) < 0.2
