"""Scenes made to show up half-precision blending."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano import spec
from gsplat_nano.backends.cuda import constants, pipeline, structs
from tests.agreement import assert_same_picture, levels_apart, psnr
from tests.backends.scenes import camera, draw, random_fields, random_scene, splats


def test_the_stand_in_for_exp_at_every_fp16_value():
    exponent = np.arange(0x3C01, dtype=np.uint16).view(np.float16).astype(float)  # 0 to 1
    k = np.array(constants.EXP_COEFFICIENT, np.float16).astype(float)

    def mad(a, b, c):
        return (a * b + c).astype(np.float16).astype(float)

    p = mad(exponent, k[0], k[1])
    p = mad(mad(p, p, k[2]), exponent, k[3])
    p = mad(p, p, k[4])
    p = mad(p, p, 0)
    alpha = np.where(np.abs(p) < 2**-14, 0, p) * spec.MIN_ALPHA * 2**14

    is_drawn = exponent < constants.CUTOFF_EXPONENT
    np.testing.assert_array_equal(alpha != 0, is_drawn)
    exact = spec.MAX_ALPHA * np.exp(-exponent[is_drawn] / constants.EXPONENT_PER_LOG)
    np.testing.assert_allclose(alpha[is_drawn], exact, rtol=0, atol=0.003)
    np.testing.assert_allclose(alpha[is_drawn], exact, rtol=0.008)


def recolored(colors, count=3000, **options):
    return gn.Scene(
        **{**random_fields(count, **options), "colors": np.broadcast_to(colors, (count, 3))}
    )


def hard_scenes():
    rng = np.random.default_rng(0)
    haze = {"size": 0.5, "opacity": (0.004, 0.012)}
    return {
        "white haze": recolored(1, **haze),
        "barely visible haze": recolored(1, 200, size=1, opacity=(0.004, 0.005)),
        "thick white haze": recolored(1, 1000, size=1, opacity=(0.02, 0.1)),
        "bright behind a wall": splats(
            [[0, 0, 2 + n / 10] for n in range(9)],
            50,
            [0.5415] * 8 + [1],
            [[0.1] * 3] * 8 + [[8] * 3],
        ),
        "black haze": recolored(0, **haze),
        "coloured haze": random_scene(6000, **haze),
        "faint specks": recolored(1, 60_000, size=0.03, opacity=(0.004, 0.03)),
        "black and white": recolored(rng.integers(0, 2, (3000, 1)), opacity=(0.9, 1)),
        "sharp": recolored(rng.integers(0, 2, (20_000, 1)), 20_000, size=0.001, opacity=(1, 1)),
        "bright": recolored(rng.uniform(0, 4, (300, 3)), 300, opacity=(0.02, 0.3)),
        "almost bright": recolored(rng.uniform(-0.74, 1.74, (3000, 3))),
        "copies": splats([[0.01, 0.02, 2]] * 300, [0.3, 0.2, 0.1], 0.3),
        "one faint sheet, many times": splats(rng.normal((0, 0, 5), 0.1, (400, 3)), 100, 0.005),
    }


@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("name", hard_scenes())
def test_hard_scenes_agree(cuda, name, background):
    scene, cam, options = hard_scenes()[name], camera(160, 120), {"background": [background] * 3}
    assert_same_picture(draw(scene, cam, cuda, **options), draw(scene, cam, **options))


@pytest.mark.parametrize("scales", [(0.001, 0.001, 0.001), (0.5, 0.001, 0.001), (0.3, 0.3, 0.001)])
def test_thin_splats_agree_in_strips(cuda, monkeypatch, scales):
    """A strip's pixels lie twice as far from its middle as a tile's."""
    monkeypatch.setattr(pipeline, "usable_multiprocessors", lambda _: 1)
    fields, cam = random_fields(1500, opacity=(0.9, 1)), camera(400, 300)
    colors = np.random.default_rng(0).integers(0, 2, (1500, 1)).repeat(3, axis=1)
    scene = gn.Scene(**{**fields, "scales": np.tile(scales, (1500, 1)), "colors": colors})
    renderer = gn.Renderer(scene, cuda)
    assert_same_picture(renderer.render(cam), draw(scene, cam))
    counters = renderer._backend._pipeline.buffers.arrays["counters"][: structs.TOTALS.size]
    (totals,) = counters.get().view(structs.TOTALS.dtype)
    assert totals["jobs_by_tile"] < totals["jobs"] / 2


@pytest.mark.parametrize("sigma", [1e4, 1e5, 1e6, 1e7])
def test_a_vast_splat_agrees_in_strips(cuda, monkeypatch, sigma):
    """In pixels. Its falloff along a row is too slight for fp16."""
    monkeypatch.setattr(pipeline, "usable_multiprocessors", lambda _: 1)
    cam = gn.Camera(128, 64, 1000, 1000)
    scene = splats([[sigma / 800, 0, 1]], (sigma / 1000, sigma / 1000, 1e-6), 0.9)
    image, wanted = (draw(scene, cam, backend, near=0.2) for backend in (cuda, "numpy"))
    assert wanted.min() > 50
    assert levels_apart(image, wanted).max() <= 1


def test_a_median_is_found_where_rounding_reaches_it(cuda):
    """A batch in fp32 leaves a little over half of the light, which in fp16 is just half."""
    veil = splats([[0, 0, 2]] * 32, (500, 500, 1e-3), 1 - 0.5001 ** (1 / 32))
    wall = splats([[0, 0, 3]], (500, 500, 1e-3), 0.95)
    depth = gn.Renderer([veil, wall], cuda, near=0.2).render_rgbd(camera(16, 16)).depth
    np.testing.assert_allclose(depth, 3, rtol=1e-3)


def test_a_gpu_without_fast_fp16_blends_in_fp32(cuda, monkeypatch):
    assert not pipeline.can_use_fp16([random_scene(9)], (6, 1))
    monkeypatch.setattr(pipeline, "can_use_fp16", lambda *_: False)
    scene = random_scene(300)
    assert psnr(draw(scene, camera(), cuda), draw(scene, camera())) > 65
