"""Playbot on the showroom's floor, with a pose of its own in each of many views."""

from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

import gsplat_nano as gn
from bench.frames import scene_named, views
from gsplat_nano.camera import focal_length
from tests.data import data_scene

VIEWS = 256
FOV_X = 70  # degrees, as is usual for the colour camera of an RGB-D sensor

# The showroom has z up, and its unit is about a metre.
_FLOOR = -0.62
_SCALE = 0.8  # playbot is then 0.9 tall, over a patch of ground that is 1.6 wide
_CLEARANCE = 0.6
_DISTANCES = 3.0, 5.5
_TRIES = 64


@lru_cache(maxsize=None)
def playbot():
    """Upright and at its size in the room, so that its poses are rigid."""
    upright = gn.transform_matrix(scale=_SCALE, rotate=(-90, 0, 0))
    return data_scene("formats/playbot.ply").transformed(upright)


def camera(size):
    return gn.Camera(*size, *[focal_length("FOV_X", FOV_X, size[0])] * 2)


@lru_cache(maxsize=None)
def episode():
    """The (views, 4, 4) camera poses, and the (views, 2, 4, 4) poses of the room and playbot."""
    cameras = [cam.camera_to_world for cam in views("showroom", kind="fit")]
    cameras = np.resize(cameras, (VIEWS, 4, 4))  # after the last, the first come again
    room, rng = scene_named("showroom-50k"), np.random.default_rng(0)
    is_obstacle = (room.means[:, 2] > _FLOOR + 0.2) & (room.opacities > 0.3)
    obstacles = cKDTree(room.means[is_obstacle])
    poses = np.tile(np.eye(4), (VIEWS, 2, 1, 1))
    for view, pose in enumerate(cameras):
        spot = _free_spot(pose, obstacles, rng)
        poses[view, 1] = gn.transform_matrix(rotate=(0, 0, rng.uniform(0, 360)), translate=spot)
    return cameras, poses


def _free_spot(camera_to_world, obstacles, rng):
    """The first random spot ahead that is free and in sight, or else the one nearest to that."""
    eye, forward = camera_to_world[:3, 3], camera_to_world[:3, 2]
    bearings = np.arctan2(forward[1], forward[0]) + np.radians(FOV_X) * rng.uniform(
        -0.4, 0.4, _TRIES
    )
    steps = rng.uniform(*_DISTANCES, _TRIES) * np.array([np.cos(bearings), np.sin(bearings)])
    spots = np.column_stack([eye[:2] + steps.T, np.full(_TRIES, _FLOOR)])
    heads = spots + np.array([0, 0, 0.7 * _SCALE])
    room_to_stand = obstacles.query(heads)[0] / _CLEARANCE
    room_to_see = obstacles.query(np.linspace(eye, heads, 16))[0].min(axis=0) / (_CLEARANCE / 2)
    return spots[np.argmax(np.minimum(room_to_stand, room_to_see).clip(max=1))]
