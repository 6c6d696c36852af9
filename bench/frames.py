"""The benchmark scenes and views, and the method of timing a frame."""

import time
from functools import lru_cache
from itertools import cycle

import numpy as np

import gsplat_nano as gn
from tests.data import data_path, data_scene

SCENES = ["garden-50k", "showroom-50k", "flowers-50k", "garden", "showroom", "flowers", "bonsai"]
NEAR = 0.2  # as the other renderers were given
ROUNDS = 25


@lru_cache(maxsize=None)
def scene_named(name):
    return data_scene(f"scenes/{name}.npz")


def views(name, size=(854, 480), kind="cameras"):
    """The focal length scales with the width."""
    return [
        gn.Camera(*size, *[cam.fx * size[0] / cam.width] * 2, world_to_camera=cam.world_to_camera)
        for cam in gn.load_cameras(data_path(f"scenes/{name.split('-')[0]}.{kind}.json"))
    ]


def frame_ms(draw, cameras, benchmark=None, rounds=ROUNDS):
    """The mean over the cameras of each one's median time. The camera changes at every frame.

    `draw(camera)` must return only when the frame is finished.
    """
    for cam in cameras * 2:
        draw(cam)
    turn = cycle(cameras)
    if benchmark and benchmark.enabled:
        benchmark.pedantic(draw, setup=lambda: ((next(turn),), {}), rounds=rounds * len(cameras))
        seconds = benchmark.stats.stats.data
    else:
        seconds = []
        for cam in cameras * rounds:
            started = time.perf_counter()
            draw(cam)
            seconds.append(time.perf_counter() - started)
    return 1e3 * np.median(np.reshape(seconds, (rounds, -1)), axis=0).mean()


def on_gpu(renderer):
    return lambda cam: renderer.render(cam, on_gpu=True)
