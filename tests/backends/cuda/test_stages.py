"""Each kernel's output against its numpy twin's."""

from types import SimpleNamespace

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano import spec
from gsplat_nano.backends.cuda import constants, structs
from gsplat_nano.backends.cuda.buffers import Grids
from gsplat_nano.backends.cuda.stages import Plan
from gsplat_nano.backends.draws import SceneObject, draws_of
from gsplat_nano.backends.reference.preprocess import preprocess
from gsplat_nano.backends.reference.rasterize import alphas
from gsplat_nano.backends.reference.sort import depth_order, list_by_tile
from gsplat_nano.backends.request import Request
from gsplat_nano.backends.settings import Settings
from tests.backends.scenes import camera, random_fields, random_scene

CAMERA = camera(300, 170)
GRID = (5, 3)


def drawn(scene, near=0.2):
    """The GPU's buffers after a frame, and the reference's ellipses for the same one."""
    renderer = gn.Renderer(scene, "cuda", near=near)
    renderer.render_rgbd(CAMERA)  # with depth, the keys are kept
    backend = renderer._backend

    def buffer(name, dtype=np.uint32):
        with backend._device:
            return backend._device.download(backend._pipeline.buffers.arrays[name]).view(dtype)

    (totals,) = buffer("counters", np.uint8)[: structs.TOTALS.size].view(structs.TOTALS.dtype)
    items = buffer(Plan(sorts_top_digit=totals["needs_top_digit"]).sorted_items, np.uint64)
    items = items[: totals["visible"]].view(np.int64)
    order = items % (1 << constants.SLOT_BITS)
    rects = items[np.argsort(order)] >> constants.SLOT_BITS
    settings = Settings.for_scenes([scene], near=near)
    twin = preprocess(draws_of([SceneObject.of(scene)], Request(CAMERA, 0), settings), settings)
    return SimpleNamespace(
        buffer=buffer, rects=rects, visible=np.sort(order), order=order, twin=twin
    )


def pairs_of_bin(frame):
    first_chunk, length = frame.buffer("bin_lists").reshape(2, 32, 32)[:, : GRID[1], : GRID[0]]
    return [
        int(chunk) * constants.BLOCK + np.arange(count)
        for chunk, count in zip(first_chunk.flat, length.flat)
    ]


def test_preprocess(cuda):
    frame = drawn(random_scene(5000, sh_degree=3))
    twin = frame.twin
    np.testing.assert_array_equal(frame.visible, twin.slot)
    np.testing.assert_array_equal(
        frame.buffer("key_of_slot")[twin.slot],
        twin.sort_depth.view(np.uint32) - np.float32(0.2).view(np.uint32),
    )

    ellipses = frame.buffer("ellipses", structs.ELLIPSE.dtype)[twin.slot]

    def fields(*names):
        return np.column_stack([ellipses[name] for name in names])

    np.testing.assert_allclose(fields("x", "y"), twin.centre, rtol=1e-5, atol=1e-3)
    falloff = fields("a", "b", "c") / np.sqrt(constants.EXPONENT_PER_LOG)
    falloff[:, 2] = np.abs(falloff[:, 2])
    np.testing.assert_allclose(falloff, twin.falloff, rtol=1e-4, atol=1e-5)
    opacity = spec.MAX_ALPHA * np.exp(-ellipses["exponent"] / constants.EXPONENT_PER_LOG)
    np.testing.assert_allclose(opacity, twin.opacity, rtol=1e-5)
    np.testing.assert_allclose(
        fields("a_red", "green_blue").view(np.float16)[:, 1:].astype(float) + 0.5,
        twin.color,
        atol=1e-3,
    )
    rects = frame.rects[:, None] >> np.array([0, 5, 10, 15]) & 31
    rects[:, 2:] += rects[:, :2]
    np.testing.assert_array_equal(rects, twin.box // constants.BIN)


def test_long_batches_sort_as_short_ones_do(cuda, monkeypatch):
    """Only millions of slots on a large GPU get them unasked."""
    scene, filling = random_scene(30_000), Grids.filling
    short = drawn(scene)
    long = {"most_first_spans": 2, "sort": 2, "sorts_long_batches": True}
    monkeypatch.setattr(Grids, "filling", lambda *given: filling(*given)._replace(**long))
    assert len(short.order) > 2 * 16 * constants.BLOCK
    np.testing.assert_array_equal(drawn(scene).order, short.order)


@pytest.mark.parametrize("count", [1, 33, 1024, 3073, 70_000])
@pytest.mark.parametrize("depths", ["spread", "few", "vast"])
def test_the_depth_sort_is_numpys_stable_sort(any_size_gpu, count, depths):
    rng = np.random.default_rng(count)
    depth = {
        "spread": rng.uniform(-20, 100, count),
        "few": rng.integers(1, 4, count),
        "vast": np.append(10 ** rng.uniform(0, 12, count - 1), 1e12),
    }[depths][:, None]
    fields = random_fields(count, size=0.002)
    means = depth * np.column_stack([rng.uniform(-0.6, 0.6, (count, 2)), np.ones(count)])
    frame = drawn(gn.Scene(**{**fields, "means": means}))
    assert len(frame.visible) >= count // 4
    by_depth = np.argsort(depth[frame.visible, 0].astype(np.float32), kind="stable")
    np.testing.assert_array_equal(frame.order, frame.visible[by_depth])


def test_binning(any_size_gpu):
    frame = drawn(random_scene(20_000, size=0.03))
    nearest = frame.twin.take(depth_order(frame.twin))
    twin = list_by_tile(nearest.box, (constants.BIN, constants.BIN), GRID)
    for pairs, wanted in zip(pairs_of_bin(frame), np.split(twin.ellipse, twin.start[1:-1])):
        np.testing.assert_array_equal(frame.buffer("slot_of_pair")[pairs], nearest.slot[wanted])


def test_tile_masks_miss_no_pixel_and_add_few_tiles(cuda):
    frame = drawn(random_scene(2000))
    words, slot_of_pair = frame.buffer("masks").reshape(-1, 64, 8), frame.buffer("slot_of_pair")
    marked = needed = 0
    for index, pairs in enumerate(pairs_of_bin(frame)):
        masks = words[pairs // 256, :, pairs % 256 // 32] >> (pairs % 32)[:, None] & 1
        ellipses = frame.twin.take(np.searchsorted(frame.twin.slot, slot_of_pair[pairs]))
        row, column = divmod(index, GRID[0])
        alpha = alphas(ellipses, 64 * column + np.arange(64) + 0.5, 64 * row + np.arange(64) + 0.5)
        is_touched = alpha.reshape(-1, 8, 8, 8, 8).any(axis=(2, 4))
        is_touched[:, -(-(CAMERA.height - 64 * row) // 8) :] = False
        is_touched[:, :, -(-(CAMERA.width - 64 * column) // 8) :] = False
        is_touched = is_touched.reshape(-1, 64)
        assert masks[is_touched].all()
        marked, needed = marked + masks.sum(), needed + is_touched.sum()
    assert needed > 20_000
    assert marked < 1.02 * needed
