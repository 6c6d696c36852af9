"""Many views a call, and objects that move.

    pytest bench/test_batches.py

A batch is RGB-D of the showroom with playbot in it, from and to GPU arrays. The columns bot_views
and bot_pixels are the percentages whose ids show playbot.

gsplat is timed in the same run if it can be imported, and is compared in its fastest form. On the
slice it is slow, so there both renderers draw every 16th view for that table. gsplat's depth is
the expected depth, since it has no median.
"""

from functools import lru_cache
from time import perf_counter
from timeit import repeat

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, frame_ms, on_gpu, scene_named, views
from bench.peers import as_picture
from bench.playbot import VIEWS, camera, episode, playbot
from tests.agreement import assert_same_picture, psnr

ROUNDS = {"whole": 15, "slice": 3}
GSPLAT_ROUNDS = {"whole": 3, "slice": 1}
GSPLAT_TILE_SIZES = (8, 16, 32)
CHECKED_VIEWS = (0, VIEWS - 16)

each_size = pytest.mark.parametrize("size", [(128, 96), (640, 480)], ids=["128x96", "640x480"])
each_room = pytest.mark.parametrize("name", ["showroom-50k", "showroom"])


def room_with_playbot(name, backend, stream=None):
    return gn.Renderer([scene_named(name), playbot()], backend, near=NEAR, stream=stream)


@lru_cache(maxsize=None)
def reference(name, size, view):
    cameras, poses = episode()
    cam = camera(size).with_pose(cameras[view])
    return room_with_playbot(name, "numpy").render(cam, poses=poses[view])


def call_ms(draw, rounds):
    """The median. The GPU's clock falls while numpy checks the pictures, so it is warmed again."""
    warm = perf_counter() + 0.2
    while perf_counter() < warm:
        draw()
    return 1e3 * np.median(repeat(draw, number=1, repeat=rounds))


def checked_batch(cupy, renderer, name, size, chosen=range(VIEWS)):
    """A function that draws the chosen views, whose pictures have been checked."""
    cam, inputs = camera(size), [cupy.asarray(each[chosen]) for each in episode()]

    def draw(**options):
        return renderer.render_batch(cam, *inputs, on_gpu=True, **options)

    batch = draw()
    for view in CHECKED_VIEWS:
        rgb, depth = (cupy.asnumpy(each[chosen.index(view)]) for each in (batch.rgb, batch.depth))
        assert_same_picture(rgb, reference(name, size, view))
        cameras, poses = episode()
        single = renderer.render_rgbd(cam.with_pose(cameras[view]), poses=poses[view])
        assert np.mean(np.isclose(depth, single.depth, rtol=1e-4)) > 0.99
    return draw


@each_room
@each_size
def test_batch(cupy, report, stream, gpu, size, name):
    with room_with_playbot(name, "cuda", stream) as renderer:
        draw = checked_batch(cupy, renderer, name, size)
        ms = call_ms(draw, ROUNDS[gpu])
        megabytes = renderer.gpu_bytes / 1e6
        shares = cupy.asnumpy((draw(outputs=["ids"]).ids == 1).mean(axis=(1, 2)))
    assert np.mean(shares > 0) > 0.5
    row = {"ms": ms, "kviews/s": VIEWS / ms, "GPU MB": megabytes}
    row.update(bot_views=100 * np.mean(shares > 0), bot_pixels=100 * shares.mean())
    report(f"{gpu}, {VIEWS} views a call", f"{name}, {size[0]}x{size[1]}", **row)


@each_room
def test_poses(report, stream, gpu, name):
    """Single frames, against those of objects that were moved beforehand."""
    cameras, poses = episode()
    cam, poses = camera((640, 480)).with_pose(cameras[0]), poses[0]
    moved = [scene_named(name), playbot().transformed(poses[1])]
    wanted = reference(name, (640, 480), 0)
    with room_with_playbot(name, "cuda", stream) as renderer:
        assert_same_picture(renderer.render(cam, poses=poses), wanted)
        posed = frame_ms(lambda cam: renderer.render(cam, on_gpu=True, poses=poses), [cam])
    still = unposed_ms(moved, [cam], stream, wanted)
    joined = unposed_ms(gn.join(moved), [cam], stream, wanted)
    report(f"{gpu}, objects, ms", f"{name}, playbot", poses=posed, no_poses=still, joined=joined)


@each_room
def test_100_objects(report, stream, gpu, name):
    """The room in 100 slabs, each a little out of place."""
    room, cameras, rng = scene_named(name), views(name), np.random.default_rng(0)
    slabs = [room[rows] for rows in np.array_split(np.argsort(room.means[:, 0]), 100)]
    poses = np.array(
        [
            gn.transform_matrix(rotate=rng.normal(0, 0.1, 3), translate=rng.normal(0, 0.01, 3))
            for _ in slabs
        ]
    )
    moved = [slab.transformed(pose) for slab, pose in zip(slabs, poses)]
    wanted = gn.Renderer(slabs, "numpy", near=NEAR).render(cameras[0], poses=poses)
    with gn.Renderer(slabs, "cuda", near=NEAR, stream=stream) as renderer:
        assert_same_picture(renderer.render(cameras[0], poses=poses), wanted)
        posed = frame_ms(lambda cam: renderer.render(cam, on_gpu=True, poses=poses), cameras)
    still = unposed_ms(moved, cameras, stream, wanted)
    joined = unposed_ms(gn.join(moved), cameras, stream, wanted)
    report(f"{gpu}, objects, ms", f"{name}, 100 parts", poses=posed, no_poses=still, joined=joined)


def unposed_ms(scenes, cameras, stream, first_picture):
    with gn.Renderer(scenes, "cuda", near=NEAR, stream=stream) as renderer:
        # Splats that were moved beforehand round otherwise, so a few change places in the sort.
        assert psnr(renderer.render(cameras[0]), first_picture) >= 55
        return frame_ms(on_gpu(renderer), cameras)


@each_room
@each_size
def test_gsplat(cupy, report, stream, gpu, size, name):
    pytest.importorskip("gsplat")
    from bench.gsplat_batches import batch_drawing

    chosen = range(0, VIEWS, 16 if gpu == "slice" else 1)
    cam, (cameras, poses) = camera(size), episode()
    with room_with_playbot(name, "cuda", stream) as renderer:
        ms = call_ms(checked_batch(cupy, renderer, name, size, chosen), ROUNDS[gpu])
        wanted = {
            chosen.index(view): renderer.render_rgbd(
                cam.with_pose(cameras[view]), depth="expected", poses=poses[view]
            )
            for view in CHECKED_VIEWS
        }

    times, scores, scenes = {}, [], (scene_named(name), playbot())
    with batch_drawing(*scenes, cam, cameras[chosen], poses[chosen, 1], stream) as draw:

        def time_form(*form):
            if form not in times:
                frames = [frame for chunk in draw(*form) for frame in chunk.split(1)]
                scores.extend(checked_score(frames[index], wanted[index]) for index in wanted)
                del frames
                times[form] = call_ms(lambda: draw(*form), GSPLAT_ROUNDS[gpu])
            return times[form]

        # The forms differ only before the splats are put in tiles, so one finds the size for all.
        tile = min(GSPLAT_TILE_SIZES, key=lambda tile: time_form("staged", True, tile))
        row = {
            form + "_pk" * packed: time_form(form, packed, tile)
            for form in ("batched", "staged")
            for packed in (False, True)
        }
    row.update(tile=tile, gsplat_dB=min(scores), ours=ms, vs_gsplat=min(times.values()) / ms)
    table = f"{gpu}, {len(chosen)} views a call, ms, beside gsplat's forms (pk: packed)"
    report(table, f"{name}, {size[0]}x{size[1]}", **row)


def checked_score(frame, wanted):
    """The PSNR of one of gsplat's frames against ours."""
    # It blends the depths of the splats' centres, and we blend those where the ray meets them.
    depth = frame[0, ..., 3].cpu().numpy()
    assert np.median(np.abs(depth - wanted.depth)) < 0.05 * np.median(wanted.depth)
    score = psnr(as_picture(frame), wanted.rgb)
    assert score >= 45
    return score
