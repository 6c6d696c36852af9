"""Pictures with enough texture for feature matching, and a stand-in for COLMAP."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import gsplat_nano as gn
from gsplat_nano.training import poses
from gsplat_nano.training.poses.sfm import Placement
from tests.backends.scenes import splats
from tests.io import datasets
from tests.io.cameras import files


def walk(count):
    """Cameras on an arc, and their pictures of the speckled corner of a room."""
    rng = np.random.default_rng(0)
    means = rng.uniform(0, 3, (4500, 3))
    means[np.arange(len(means)), np.arange(len(means)) % 3] = 0
    sizes, colors = rng.uniform(0.015, 0.04, (len(means), 1)), rng.random((len(means), 1))
    scene = splats(means, sizes.repeat(3, axis=1), 0.9, colors.repeat(3, axis=1))
    turns = np.linspace(0.35, 1.2, count)
    eyes = np.column_stack([4 * np.cos(turns), 4 * np.sin(turns), 2 + 0.3 * np.sin(9 * turns)])
    cameras = [gn.Camera.look_at(eye, (0.5, 0.5, 0.7), (0, 0, 1), 280, 200, 50) for eye in eyes]
    return cameras, list(map(gn.Renderer(scene, "numpy").render, cameras))


@lru_cache(maxsize=None)
def _wall():
    noise = np.random.default_rng(0).normal(size=(2, 120, 2000))
    pattern = 3 * gaussian_filter(noise[0], 1) + 16 * gaussian_filter(noise[1], 5)
    return (128 + 35 * pattern).clip(0, 255)


def pan(left, blur=0):
    """160x120 pixels of a long, textured wall."""
    grey = gaussian_filter(_wall()[:, left : left + 160], blur)
    return grey.astype(np.uint8)[..., None].repeat(3, axis=2)


def write_photographs(folder, count=5):
    folder.mkdir()
    for index in range(count):
        Image.fromarray(pan(30 * index)).save(folder / f"{index}.jpg")
    return folder


class FakeColmap:
    """Gives made-up poses to all pictures but those at the indices in `left_out` and `apart`."""

    def __init__(self, monkeypatch):
        self.runs, self.left_out, self.apart = [], (), ()
        self.is_well_matched, self.is_sound = False, True
        monkeypatch.setattr(poses, "place", self)
        monkeypatch.setattr(poses, "require_pycolmap", lambda _: None)

    def __call__(self, pictures, work, progress):
        self.runs.append(pictures)
        placed = [p for i, p in enumerate(pictures) if i not in (*self.left_out, *self.apart)]
        cameras = [
            replace(camera, name=picture.name, width=picture.lens.width, height=picture.lens.height)
            for camera, picture in zip(datasets.cameras(len(placed)), placed)
        ]
        if placed:
            files.write_colmap(work / "sparse/0", cameras, ".bin")
        apart = [pictures[index].file for index in self.apart]
        return Placement([p.file for p in placed], apart, self.is_well_matched, self.is_sound, 0.5)
