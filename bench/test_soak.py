"""A long run, and a GPU that is really full. Nothing else may be using the GPU."""

import zlib
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import scene_named, views, with_sh
from bench.playbot import playbot
from bench.small_board import host_bytes
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, moving_scene, overlapping, panel_count

SHOTS, ROUNDS = 2500, 40  # 100,000 frames
SETTLING_ROUNDS = 5
CALLS = (
    lambda renderer, cam, time: [renderer.render(cam, time)],
    lambda renderer, cam, time: [renderer.render(cam, time, on_gpu=True).get()],
    lambda renderer, cam, time: list(renderer.render_many([cam], [time])),
    lambda renderer, cam, time: [renderer.render(cam, time, np.float32)],
    lambda renderer, cam, time: renderer.render_rgbd(cam, time),
    lambda renderer, cam, time: renderer.render_rgbd(cam, time, "expected"),
    lambda renderer, cam, time: renderer.render_batch(cam, [cam.camera_to_world] * 3, time=time)[
        :2
    ],
)
LENSES = (
    {"distortion": (-0.1, 0.02, 0.001, 0)},
    {"lens": "fisheye"},
    {"lens": "equirectangular"},
    {"lens": "orthographic"},
)
LENS_SHARE = 0.05  # each new lens works out its pixels' rays on the CPU
TIGHT_BUDGET = 32_000_000  # on an H100, a little more than a panorama of 50,000 splats needs
PACED_FRAMES = 100  # in a round


def random_shot(rng, stages):
    """Mostly small, so that the time goes into frames and not into copies. A few need panels."""
    stage = rng.integers(len(stages))
    near_to = rng.choice(stages[stage][1])
    pose = near_to.camera_to_world
    pose[:3, 3] += rng.normal(0, 0.1, 3)
    width, height = rng.integers(1, 2500 if rng.random() < 0.005 else 400, 2).tolist()
    focal = max(width, height) * rng.uniform(0.5, 2)
    lens = rng.choice(LENSES) if rng.random() < LENS_SHARE else {}
    cam = gn.Camera(width, height, focal, focal, **lens).with_pose(pose)
    return stage, rng.choice(CALLS), cam, rng.random()


def pace_and_track(scene, cameras, rng):
    """These depend on the clock or on the order of sums, so only their memory is checked."""
    with gn.Renderer(scene, "cuda", fps=3000) as renderer:
        for cam in rng.choice(cameras, PACED_FRAMES):
            renderer.render(cam)
    with gn.Localizer(scene, backend="cuda") as localizer:
        for cam in cameras[:4]:
            localizer.track(localizer.renderer.render(cam), cam)


def test_100_000_frames_repeat_exactly_in_flat_memory(cupy, report):
    stages = [
        (scene_named("garden"), views("garden", kind="eval"), None),
        (scene_named("showroom-50k"), views("showroom", kind="eval"), None),
        (scene_named("showroom-50k"), views("showroom", kind="eval"), TIGHT_BUDGET),
        (with_sh(scene_named("flowers-50k")), views("flowers", kind="eval"), None),
        (moving_scene(20_000), [camera()], None),
        ([scene_named("showroom-50k"), playbot()], views("showroom", kind="eval"), None),
    ]
    rng, prepared = np.random.default_rng(0), gn.prepare(scene_named("showroom"))
    shots = [random_shot(rng, stages) for _ in range(SHOTS)]
    digests, memory = {}, []
    for _ in range(ROUNDS):
        renderers = [gn.Renderer(scene, "cuda", memory_budget=most) for scene, _, most in stages]
        for index in rng.permutation(SHOTS):
            stage, call, cam, time = shots[index]
            digest = [*map(zlib.crc32, call(renderers[stage], cam, time))]
            assert digests.setdefault(index, digest) == digest, shots[index]
        pace_and_track(prepared, views("showroom", kind="eval"), rng)
        free, total = cupy.cuda.Device().mem_info
        memory.append((host_bytes(), total - free))
        for renderer in renderers:
            renderer.close()

    assert len({tuple(digest) for digest in digests.values()}) > 0.9 * SHOTS
    early, late = np.max(memory[:SETTLING_ROUNDS], axis=0), np.max(memory[-SETTLING_ROUNDS:], 0)
    for title, (host, gpu) in ("first rounds", early), ("last rounds", late):
        report("100,000 frames", title, host_MB=host / 1e6, GPU_MB=gpu / 1e6)
    assert (late < 1.05 * early).all()


@contextmanager
def gpu_filled(cupy, leaving):
    """Allocates all of the GPU's memory except that many bytes."""
    cupy.get_default_memory_pool().free_all_blocks()
    spare, taken = cupy.cuda.Memory(leaving), []
    for size in (1 << bits for bits in range(36, 11, -1)):
        with suppress(cupy.cuda.runtime.CUDARuntimeError):
            taken.extend(cupy.cuda.Memory(size) for _ in count())
    del spare
    try:
        yield
    finally:
        taken.clear()


def test_a_full_gpu_refuses_clearly_and_recovers(cupy):
    scene, (cam, *_) = scene_named("showroom"), views("showroom")
    with gn.Renderer(scene, "cuda") as renderer:
        image = renderer.render(cam)
        with gpu_filled(cupy, leaving=0):
            for attempt in (
                lambda: renderer.render(cam.resized(8000)),
                lambda: renderer.render_rgbd(cam.resized(2000), depth="expected"),
                lambda: gn.Renderer(scene, "cuda"),
            ):
                with pytest.raises(gn.SplatError, match="memory"):
                    attempt()
        np.testing.assert_array_equal(renderer.render(cam), image)


def test_a_nearly_full_gpu_draws_in_parts(cupy):
    scene, cam = overlapping(20_000), camera(1280, 720)
    reference = gn.Renderer(scene, "numpy").render(cam)
    with gn.Renderer(scene, "cuda") as renderer, gpu_filled(cupy, leaving=6_000_000):
        assert_same_picture(renderer.render(cam), reference)
        assert panel_count(renderer, cam) > 1
