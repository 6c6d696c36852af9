"""Trains with FastGS's own scripts, in a checkout whose extensions can be imported."""

import re
import subprocess
import sys
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from gsplat_nano.quality.metrics import psnr

OPTIONS = "--eval", "--densification_interval", "500"  # what all runs of its train_base.sh share


class Result(NamedTuple):
    splats: int
    psnr: float  # of its own renders
    seconds: float  # by its own clock, which leaves out loading and saving


def train(checkout, dataset, folder):
    """It holds out every eighth photograph of `dataset`."""

    def run(*arguments):
        command = [sys.executable, *arguments, "-m", folder / "model"]
        return subprocess.check_output(command, cwd=checkout, text=True)

    write_colmap(dataset, folder)
    log = run("train.py", "-s", folder, *OPTIONS)
    run("render.py", "--skip_train")
    renders = sorted(folder.glob("model/test/*/renders/*.png"))
    photographs = dataset.split()[1].images
    assert len(renders) == len(photographs)
    return Result(
        splats=int(re.search(r"Gaussian number: (\d+)", log)[1]),
        psnr=np.mean([psnr(np.array(Image.open(a)), b) for a, b in zip(renders, photographs)]),
        seconds=float(re.search(r"Training time: ([\d.]+)", log)[1]),
    )


def write_colmap(dataset, folder):
    """The same undistorted pixels and points that we are given."""
    model, images = folder / "sparse/0", folder / "images"
    model.mkdir(parents=True)
    images.mkdir()
    rows = {"cameras": [], "images": []}
    for number, (cam, image) in enumerate(zip(dataset.cameras, dataset.images)):
        assert np.allclose([cam.cx, cam.cy], [cam.width / 2, cam.height / 2]), "FastGS assumes it"
        name, pose = f"{number:04}.png", cam.world_to_camera
        Image.fromarray(image).save(images / name, compress_level=0)
        quat = np.roll(Rotation.from_matrix(pose[:3, :3].copy()).as_quat(), 1)
        lens = cam.width, cam.height, cam.fx, cam.fy, cam.cx, cam.cy
        rows["cameras"].append([number, "PINHOLE", *lens])
        rows["images"] += [[number, *quat, *pose[:3, 3], number, name], []]
    levels = np.rint(255 * dataset.point_colors).astype(int)
    rows["points3D"] = [[0, *point, *color, 0] for point, color in zip(dataset.points, levels)]
    for name, lines in rows.items():
        (model / f"{name}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in lines))
