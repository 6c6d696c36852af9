"""Poses from real photographs and from a rendered video, against reference poses.

pytest bench/test_poses.py
"""

import os

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.training.poses import estimate_poses
from tests.data import data_path, data_scene

pytest.importorskip("pycolmap")


def measured(benchmark, source, folder, reference_of):
    """Errors are medians, after the best similarity, and in % of the cameras' mean radius."""
    started = sum(os.times()[:4])  # with ffmpeg and COLMAP, which are child processes
    found = benchmark.pedantic(estimate_poses, (source, folder))
    seconds = sum(os.times()[:4]) - started
    ours = np.array([camera.camera_to_world for camera in found.cameras])
    true = np.array([reference_of(camera.name).camera_to_world for camera in found.cameras])
    places, targets = (poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0) for poses in (ours, true))
    turn, _ = Rotation.align_vectors(targets, places)
    places = turn.apply(places)
    misses = np.linalg.norm(places * (places * targets).sum() / (places**2).sum() - targets, axis=1)
    angles = (
        turn * Rotation.from_matrix(ours[:, :3, :3] @ true[:, :3, :3].swapaxes(1, 2))
    ).magnitude()
    return found, {
        "placed": len(found),
        "unplaced": len(found.unplaced),
        "position %": 100 * np.median(misses) / np.linalg.norm(targets, axis=1).mean(),
        "degrees": np.degrees(np.median(angles)),
        "CPU seconds": seconds,
    }


def test_tumbler(benchmark, report, tmp_path):
    folder = data_path("photos/tumbler")
    reference = {camera.name: camera for camera in gn.load_cameras(folder)}
    _, row = measured(benchmark, folder / "images", tmp_path, reference.get)
    report("poses", "tumbler", **row)


def test_a_shaky_walk(benchmark, report, tmp_path):
    """Round a spot on a flat path, and through a bush. It has two pauses, and most is blurred."""
    turns = np.r_[np.linspace(0, 1, 120), [1] * 60, np.linspace(1, 3, 120), [3] * 30]
    eyes = np.column_stack(
        [4 + 3 * np.cos(turns), -18 - 3 * np.sin(turns), 1.5 + np.sin(turns) / 2]
    )
    cameras = [gn.Camera.look_at(eye, (4, -18, 0.5), (0, 0, 1), 640, 360, 40) for eye in eyes]
    is_blurred = np.random.default_rng(0).random(len(cameras)) < 2 / 3
    images = map(gn.Renderer(data_scene("scenes/garden.npz")).render, cameras)
    frames = (uniform_filter1d(i, 7, 1) if blur else i for i, blur in zip(images, is_blurred))
    gn.save_video(frames, tmp_path / "walk.mp4")

    def index_of(name):
        return int(name[len("frame_") : -len(".jpg")])

    found, row = measured(
        benchmark, tmp_path / "walk.mp4", tmp_path / "set", lambda name: cameras[index_of(name)]
    )
    blurred = sum(is_blurred[index_of(camera.name)] for camera in found.cameras)
    report("poses", "a shaky walk", **row, blurred=blurred)
