"""The protocol for a fixed frame rate: captures, walks, the true pictures, and the baseline."""

from functools import lru_cache
from time import perf_counter

import numpy as np

import gsplat_nano as gn
from bench.frames import NEAR, scene_named, views
from tests.data import DATA, data_scene

LARGE = {
    "large garden": "HeadquarterGarden",
    "large showroom": "LaCadiereShowroom",
    "aerial": "Taebak_Streaming",
}
SUPERSAMPLING = 4
STEPS = 60  # of a walk
TURN, STRIDE = 1.0, 0.003  # for each step, in degrees and as a share of the view's median depth


@lru_cache(maxsize=1)
def prepared(name):
    """A large capture is read from large/REPOSITORY.npz, if `gsplat-nano prepare` has made that."""
    if name not in LARGE:
        return gn.prepare(scene_named(name))
    path = f"large/{LARGE[name]}"
    return gn.prepare(data_scene(f"{path}.npz" if (DATA / f"{path}.npz").exists() else path))


@lru_cache(maxsize=None)
def goals(name, size):
    """For each view: its walk, the true picture at its end, and the picture of every splat."""
    scene, results = prepared(name), []
    if name == "aerial":
        cameras = [camera.fitted(*size) for camera in gn.find_cameras(scene, 4)]
    else:
        cameras = views(name.split()[-1], size)
    with gn.Renderer(scene, near=NEAR) as renderer:
        for camera in cameras:
            large = renderer.render(camera.resized(SUPERSAMPLING * size[0]), dtype=np.float32)
            truth = large.reshape(size[1], SUPERSAMPLING, size[0], -1, 3).mean(axis=(1, 3))
            depth = renderer.render_rgbd(camera).depth
            results.append((walk_to(camera, np.median(depth[depth > 0])), truth))
    with gn.Renderer(scene.with_antialiasing(), near=NEAR) as renderer:
        return [(walk, truth, renderer.render(walk[-1])) for walk, truth in results]


def walk_to(camera, depth):
    """Forwards along a curve, turning all the way."""
    back = gn.transform_matrix(rotate=(0, -TURN, 0), translate=(0, 0, -STRIDE * depth))
    poses = [camera.camera_to_world @ np.linalg.matrix_power(back, n) for n in range(STEPS)]
    return [camera.with_pose(pose) for pose in reversed(poses)]


def timed(renderer, cameras):
    """Each frame's milliseconds, and the last picture."""
    milliseconds = []
    for camera in cameras:
        started = perf_counter()
        picture = renderer.render(camera, on_gpu=True)
        milliseconds.append(1e3 * (perf_counter() - started))
    return np.array(milliseconds), picture.get()


def by_size(scene):
    """The same tree, for a cut by size over distance. The caller must also withhold the cover."""
    errors = np.square(scene.hierarchy.radii)
    return scene._derive("ranked by size", hierarchy=scene.hierarchy._replace(errors=errors))
