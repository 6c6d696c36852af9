"""The protocol for localisation: maps, queries, starts, errors, and the baseline."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from bench.datasets import DATASETS, dataset, folder_in
from tests.data import data_path
from tests.gpu import has_gpu

SPLATS = 50_000
DRAWN = "showroom", "garden"
TUNED_ON = *DRAWN, "tumbler"
REAL = "desk", "mouse", "fox", "bonsai", "toy"  # not tuned on, though the mouse has been looked at
# As splat-transform merged them, which blurs them far more than `simplify` on a GPU does.
BLURRED = "showroom-50k", "garden-50k", "flowers-50k"


class Query(NamedTuple):
    image: np.ndarray
    camera: gn.Camera
    depth: float  # the median of its view

    def start(self, degrees, share, rng):
        """Off by a turn about a random axis, and by a share of the depth in a random direction."""
        axis, direction = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 3)))
        pose = self.camera.camera_to_world
        pose[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(np.radians(degrees) * axis).as_matrix()
        pose[:3, 3] += share * self.depth * direction
        return self.camera.with_pose(pose)

    def error(self, camera):
        """In degrees, and in percent of the depth."""
        turn = camera.world_to_camera[:3, :3] @ self.camera.camera_to_world[:3, :3]
        move = np.linalg.norm(camera.position - self.camera.position)
        return np.degrees(Rotation.from_matrix(turn).magnitude()), 100 * move / self.depth


def mapping_cameras(name):
    if name in DATASETS:
        return dataset(name)[0].cameras
    return gn.load_cameras(data_path(f"scenes/{name.split('-')[0]}.fit.json"))


@lru_cache(maxsize=None)
def map_of(name):
    if name in BLURRED:
        return gn.load(data_path(f"scenes/{name}.npz"))
    if path := folder_in("MAPS", f"{name}.ply"):
        return gn.load(path)
    if not has_gpu():
        pytest.skip(f"needs a GPU, or {name}.ply in the folder MAPS")
    if name in DRAWN:
        full = gn.load(data_path(f"scenes/{name}.npz"))
        return gn.simplify(full, SPLATS, cameras=mapping_cameras(name))
    return gn.train(dataset(name)[0], SPLATS)


@lru_cache(maxsize=None)
def queries(name):
    """A dataset's held-out photographs, or the full scene with another exposure and with noise."""
    if name in DATASETS:
        held_out, scene = dataset(name)[1], map_of(name)
        cameras, photographs = held_out.cameras, held_out.images
    else:
        stem = f"scenes/{name.split('-')[0]}"
        cameras, photographs = gn.load_cameras(data_path(f"{stem}.eval.json")), None
        cameras = cameras[::2] if name in BLURRED else cameras  # many of their searches fail slowly
        scene = gn.load(data_path(f"{stem}.npz"))
    rng, made = np.random.default_rng(0), []
    with gn.Renderer(scene) as renderer:
        for index, camera in enumerate(cameras):
            rgb, depth, _ = renderer.render_rgbd(camera)
            noisy = np.rint(0.8 * rgb + rng.normal(10, 4, rgb.shape)).clip(0, 255).astype(np.uint8)
            image = photographs[index] if photographs else noisy
            made.append(Query(image, camera, float(np.median(depth[depth > 0]))))
    return made


def baseline(renderer, image, camera):
    """Draws once, matches SIFT features, and solves PnP. Gives `camera` back if that fails."""
    rgb, depth, _ = renderer.render_rgbd(camera)
    sift = cv2.SIFT_create()
    (seen, seen_descriptors), (drawn, drawn_descriptors) = (
        sift.detectAndCompute(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), None) for each in (image, rgb)
    )
    if min(len(seen), len(drawn)) < 6:
        return camera
    pairs = cv2.BFMatcher().knnMatch(seen_descriptors, drawn_descriptors, 2)
    matches = [best for best, second in pairs if best.distance < 0.8 * second.distance]
    pixels = np.reshape([seen[match.queryIdx].pt for match in matches], (-1, 2))
    places = np.reshape([drawn[match.trainIdx].pt for match in matches], (-1, 2))
    columns, rows = np.rint(places).astype(int).T
    points = camera.unproject(depth)[rows, columns]
    has_depth = np.isfinite(points[:, 0])
    if has_depth.sum() < 6:
        return camera
    is_solved, turn, move, _ = cv2.solvePnPRansac(
        points[has_depth], pixels[has_depth], camera.K, None, None, None, False, 1000, 3
    )
    if not is_solved:
        return camera
    pose = np.eye(4)
    pose[:3] = np.hstack([cv2.Rodrigues(turn)[0], move])
    return camera.with_pose(np.linalg.inv(pose))
