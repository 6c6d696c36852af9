import os
import re
import subprocess
import sys

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from tests.data import REPOSITORY
from tests.gpu import has_gpu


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


def test_dlpack():
    assert ("memory is shared" if has_gpu() else "needs a CUDA GPU") in run("dlpack_handoff.py")


def test_the_pixels_have_their_worked_values():
    output = run("explain_pixels.py")
    shares = np.array(re.findall(r"[#.]{30} (\S+)", output), float)
    worked = [0.600, 0.218, 0.182, 0.195, 0.725, 0.081, 0.059, 0.941]
    np.testing.assert_allclose(shares, worked, atol=0.002)
    bars = [line for line in output.splitlines() if "#" in line]
    assert "\n".join(bars[:3]) in (REPOSITORY / "docs/picture.md").read_text(encoding="utf-8")
