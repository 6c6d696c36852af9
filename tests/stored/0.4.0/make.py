"""Writes the files beside it. It must run on release 0.4.0: see README.md."""

import os
import pickle
from pathlib import Path

import numpy as np

import gsplat_nano as gn

COUNT = 20
POSE = gn.transform_matrix(translate=(0, 0, 3))
CAMERAS = [
    gn.Camera(32, 24, 30, 27, 14, 13, POSE, distortion=(-0.1, 0.02, 0.001, -0.002), time=0.5),
    gn.Camera(32, 24, 20, 20, 16, 12, POSE, distortion=(0.01, 0, 0, 0), lens="fisheye"),
    gn.Camera(32, 16, 16 / np.pi, 16 / np.pi, 16, 8, POSE, lens="equirectangular"),
    gn.Camera(32, 24, 10, 10, 16, 12, POSE, lens="orthographic"),
]


def made_up():
    random = np.random.RandomState(40)
    return gn.Scene(
        means=random.uniform(-1, 1, (COUNT, 3)),
        scales=random.uniform(0.05, 0.3, (COUNT, 3)),
        quats=random.normal(size=(COUNT, 4)),
        opacities=random.uniform(0.2, 1, COUNT),
        sh=random.normal(0, 0.3, (COUNT, 4, 3)),
        camera=gn.Camera(32, 24, 30, 30, 16, 12, POSE),
        extras={"label": np.arange(COUNT, dtype=np.int32)},
    )


def picture(scene, camera):
    with gn.Renderer(scene, "numpy", near=0.2) as renderer:
        return renderer.render(camera)


if __name__ == "__main__":
    assert gn.__version__ == "0.4.0"
    os.chdir(Path(__file__).parent)  # so that no file holds a folder's name
    scene = made_up()
    expected = {"scene.pickle": picture(scene, scene.camera)}
    Path("scene.pickle").write_bytes(pickle.dumps(scene))
    for name in "scene.ply", "scene.sog", "scene.glb":
        gn.save(scene, name)
        expected[name] = picture(gn.load(name), scene.camera)
    Path("cameras.pickle").write_bytes(pickle.dumps(CAMERAS))
    gn.save_cameras(CAMERAS, "cameras.json")
    expected.update({camera.lens: picture(scene, camera) for camera in CAMERAS})
    np.savez_compressed("expected.npz", **expected)
