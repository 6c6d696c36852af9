"""The benchmark scenes and views, and the method of timing a frame."""

from functools import lru_cache
from time import perf_counter

import numpy as np

import gsplat_nano as gn
from tests.data import data_path, data_scene

SCENES = ["garden-50k", "showroom-50k", "flowers-50k", "garden", "showroom", "flowers", "bonsai"]
NEAR = 0.2  # as the other renderers were given
ROUNDS = 25


@lru_cache(maxsize=None)
def scene_named(name):
    return data_scene(f"scenes/{name}.npz")


def with_fields(scene, **changes):
    fields = {name: getattr(scene, name) for name in ("means", "scales", "quats", "opacities")}
    return gn.Scene(
        **{**fields, **(changes if "sh" in changes else {"colors": scene.colors, **changes})}
    )


def with_sh(scene):
    sh = np.random.default_rng(0).normal(0, 0.03, (len(scene), 16, 3)).astype(np.float32)
    sh[:, :1] = scene.sh
    return with_fields(scene, sh=sh)


def views(name, size=(854, 480), kind="cameras"):
    """The focal length scales with the width."""
    return [
        gn.Camera(*size, *[cam.fx * size[0] / cam.width] * 2, world_to_camera=cam.world_to_camera)
        for cam in gn.load_cameras(data_path(f"scenes/{name.split('-')[0]}.{kind}.json"))
    ]


def seconds_of(draw, camera):
    started = perf_counter()
    draw(camera)
    return perf_counter() - started


def frame_ms(draw, cameras, benchmark=None, rounds=ROUNDS, still=False):
    """The mean over the cameras of each one's median time.

    The camera changes at every frame, unless `still`. `draw(camera)` must finish the frame.
    """
    for cam in cameras * 2:
        draw(cam)
    views = np.arange(len(cameras))
    order = np.repeat(views, rounds) if still else np.tile(views, rounds)
    frames = (cameras[view] for view in order)
    if benchmark and benchmark.enabled:
        benchmark.pedantic(draw, setup=lambda: ((next(frames),), {}), rounds=len(order))
        seconds = np.array(benchmark.stats.stats.data)
    else:
        seconds = np.array([seconds_of(draw, cam) for cam in frames])
    return 1e3 * np.mean([np.median(seconds[order == view]) for view in views])


def on_gpu(renderer):
    return lambda cam: renderer.render(cam, on_gpu=True)
