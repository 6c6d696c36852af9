"""A write gives a good picture, or is refused with the remedy."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.quality.metrics import psnr
from tests.io.scenes.samples import in_order_of, picture, random_scene

FLOAT32 = ["spz", "splat", "compressed.ply", "sog", "glb"]
SUBJECT = random_scene(2000, 2, scales=random_scene(2000).scales / 4)


def joined(a, b):
    names = ("means", "scales", "quats", "opacities", "sh")
    return gn.Scene(**{n: np.concatenate([getattr(a, n), getattr(b, n)]) for n in names})


def dome(count, radius):
    directions = np.random.default_rng(1).normal(size=(count, 3))
    sh = np.zeros((count, 9, 3))
    sh[:, 0] = (-0.5, 0.3, 1.3)
    return random_scene(
        count,
        means=radius * directions / np.linalg.norm(directions, axis=1, keepdims=True),
        scales=np.full((count, 3), 2.5 * radius / count**0.5),
        opacities=np.full(count, 0.9),
        sh=sh,
    )


def compressed(scene, folder):
    gn.save(scene, folder / "out.compressed.ply")
    return gn.load(folder / "out.compressed.ply")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("count", "radius"), [(500, 100), (100, 5000), (6000, 30)])
def test_a_dome_does_not_blur_a_compressed_scene(tmp_path, count, radius):
    scene = joined(SUBJECT, dome(count, radius))
    again = compressed(scene, tmp_path)
    assert len(again) == len(scene) and not again.provenance.dropped
    subject = in_order_of(again[np.abs(again.means).max(axis=1) < 2], SUBJECT)
    assert np.abs(subject.means - SUBJECT.means).max() < 1e-3
    without = psnr(picture(compressed(SUBJECT, tmp_path)), picture(SUBJECT))
    assert psnr(picture(again), picture(scene)) > min(without, 48)


def test_one_very_bright_splat_leaves_the_colours_of_the_others(tmp_path):
    again = compressed(joined(SUBJECT, random_scene(1, sh=np.full((1, 9, 3), 3.0) * 300)), tmp_path)
    others = in_order_of(again[again.colors[:, 0] < 10], SUBJECT)
    np.testing.assert_allclose(others.colors, SUBJECT.colors, atol=1 / 255)


def moved(scale=1.0, offset=(0, 0, 0), scene=SUBJECT):
    matrix = np.diag([scale, scale, scale, 1.0])
    matrix[:3, 3] = offset
    return scene.transformed(matrix)


SURVEYED = (5e5, 5.4e6, 300)


@pytest.mark.parametrize(
    ("suffixes", "scene", "remedy"),
    [
        (FLOAT32, moved(offset=SURVEYED), "--translate -500000 -5400000 -300"),
        (["spz"], moved(offset=(0, 2e7, 0)), "--translate 0 -20000000 0"),
        (["ply"], moved(1, SURVEYED, random_scene(degree=None, dynamic=True)), "--translate"),
        (["spz"], joined(SUBJECT, random_scene(1, 2, means=[[4e6, 0, 0]])), "--crop"),
        (["sog"], joined(moved(1e-3), random_scene(1, 2, means=[[4e6] * 3])), "--crop"),
        (["spz"], moved(1e-3), "--scale"),
        (["spz"], moved(1e5), "--scale"),
        (["spz"], joined(SUBJECT, dome(100, 5000)), "scales from"),
        (["compressed.ply"], moved(1e-9), "--scale"),
        (["spz", "splat"], random_scene(degree=None, colors=np.full((300, 3), 3)), "colours from"),
    ],
)
def test_a_write_that_would_ruin_the_picture_is_refused(tmp_path, suffixes, scene, remedy):
    for suffix in suffixes:
        path = tmp_path / f"out.{suffix}"
        path.write_text("older")
        with pytest.raises(gn.SplatError, match=f"out.{suffix} cannot hold .*{remedy}"):
            gn.save(scene, path)
        assert path.read_text() == "older"


def test_far_positions_that_came_from_float32_can_go_back_to_it(tmp_path):
    scene = random_scene(degree=0, means=moved(offset=SURVEYED).means[:300].astype("f4"))
    gn.save(scene, tmp_path / "out.splat")
    np.testing.assert_allclose(
        gn.load(tmp_path / "out.splat").means, scene.means, atol=1e-6, rtol=0
    )
