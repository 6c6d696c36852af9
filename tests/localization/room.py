"""A closed room whose walls have blotches of many sizes, and pictures of it."""

from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

import gsplat_nano as gn

DEPTH = 3  # about the usual distance to a wall
PINHOLE = gn.Camera(192, 144, 150, 150)


@lru_cache(maxsize=None)
def room(seed=0):
    """6 by 4 by 6 units, with a pillar."""
    rng, side = np.random.default_rng(seed), (np.arange(36) + 0.5) / 18 - 1
    wall = np.stack([*np.meshgrid(side, side), np.ones((36, 36))], axis=-1).reshape(-1, 3)
    cube = np.vstack([np.roll(sign * wall, axis, axis=1) for axis in range(3) for sign in (1, -1)])
    pillar, specks = cube[::5], rng.uniform(-1, 1, (6000, 3))
    specks /= np.abs(specks).max(axis=1, keepdims=True)
    size = np.array([3, 2, 3])
    means = np.vstack([cube * size, pillar * (0.3, 2, 0.3) + (0.9, 0, 1.9), specks * 0.97 * size])
    means += rng.normal(0, 0.02, means.shape)  # in one plane, a slight turn reverses their order
    is_speck = np.arange(len(means))[:, None] >= len(means) - len(specks)
    is_normal = np.abs(np.vstack([cube, pillar, specks])) == 1
    scales = np.where(is_normal, 0.01, np.where(is_speck, 0.035, 0.11))
    waves = rng.normal(size=(3, 40)) * np.geomspace(0.6, 6, 40)
    colors = 0.5 + np.sin(means @ waves + rng.uniform(0, 7, 40)) @ rng.normal(0, 0.03, (40, 3))
    colors += np.where(is_speck, 0.25, 0.08) * rng.normal(size=(len(means), 1))
    quats = np.tile([1, 0, 0, 0], (len(means), 1))
    return gn.Scene(means, scales, quats, np.full(len(means), 0.95), colors.clip(0, 1))


def placed(lens=PINHOLE, azimuth=15, position=(-0.4, 0.2, -0.5)):
    return lens.with_pose(gn.transform_matrix(rotate=(-8, azimuth, 3), translate=position))


def photograph(camera, scene=None):
    """Drawn at twice the size, with another exposure and with noise."""
    large = camera.resized(2 * camera.width, 2 * camera.height)
    rgb = gn.Renderer(room() if scene is None else scene, "numpy").render(large)
    rgb = rgb.reshape(camera.height, 2, camera.width, 2, 3).mean(axis=(1, 3))
    noise = np.random.default_rng(0).normal(10, 3, rgb.shape)
    return (0.8 * rgb + noise).clip(0, 255).astype(np.uint8)


def moved(camera, degrees, depth=DEPTH):
    """Turned by this many degrees, and moved by as many percent of the depth."""
    turn, move = np.array([[2, -2, 1], [-2, 1, 2]]) * degrees / 3
    return camera.with_pose(
        camera.camera_to_world @ gn.transform_matrix(rotate=turn, translate=move * depth / 100)
    )


def error(camera, truth, depth=DEPTH):
    """The larger of degrees and percent of the depth."""
    turn = Rotation.from_matrix((camera.world_to_camera @ truth.camera_to_world)[:3, :3])
    move = camera.position - truth.position
    if truth.lens == "orthographic":  # no picture shows a move along its axis
        move = (truth.world_to_camera[:3, :3] @ move)[:2]
    return max(np.degrees(turn.magnitude()), 100 * np.linalg.norm(move) / depth)


def assert_found(location, truth, within=0.3):
    assert location.found
    assert error(location.camera, truth) < within
