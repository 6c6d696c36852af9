import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gsplat_nano as gn
from gsplat_nano.geometry.rotations import rotation_matrices
from gsplat_nano.merging.flat import merge
from gsplat_nano.shrink.visibility import estimated_weights
from tests.backends.scenes import splats
from tests.data import data_path, data_scene
from tests.shrink.scenes import facing, walls


def covariances(scene):
    axes = rotation_matrices(scene.quats) * scene.scales[:, None]
    return axes @ axes.transpose(0, 2, 1)


def test_a_pair_keeps_its_moments_and_a_lone_splat_stays():
    sh = np.random.RandomState(0).normal(0, 0.1, (3, 9, 3))
    scales, quats = [[1, 1, 1], [1, 1, 1], [1, 2, 3]], [[1, 0, 0, 0]] * 2 + [[1, 2, 3, 4]]
    means = [[-1, 0, 0], [1, 0, 0], [0, 50, 0]]
    scene = gn.Scene(means, scales, quats, [0.2, 0.2, 0.7], sh=sh, antialiased=True, up=(0, 0, 1))
    merged = merge(scene, 2)
    merged = merged[np.argsort(merged.means[:, 1])]
    np.testing.assert_allclose(merged.means, [[0, 0, 0], means[2]], atol=1e-6)
    expected = [np.diag([2, 1, 1]), covariances(scene)[2]]
    np.testing.assert_allclose(covariances(merged), expected, atol=1e-4)
    np.testing.assert_allclose(merged.opacities, [0.4 * np.sqrt(3 / 5), 0.7], rtol=1e-3)
    np.testing.assert_allclose(merged.sh, [sh[:2].mean(axis=0), sh[2]], atol=1e-6)
    assert (merged.antialiased, merged.up.tolist()) == (True, [0, 0, 1])


def test_weights_move_detail_and_leave_no_holes():
    scene, front, back = walls(2.5, -2.5), facing(1), facing(-1)
    even, weighted = merge(scene, 600), merge(scene, 600, scene.means[:, 2] > 0)
    assert len(even) == len(weighted) == 600
    assert gn.compare(weighted, scene, [front]).psnr > gn.compare(even, scene, [front]).psnr + 1
    assert gn.Renderer(weighted).render_rgbd(back).alpha[6:-6, 6:-6].min() > 0.6
    np.testing.assert_array_equal(merge(scene, 600, np.zeros(len(scene))).means, even.means)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 4e6)])
def test_units_and_place_do_not_matter(scale, offset):
    scene, move = walls(2.5), np.diag([scale, scale, scale, 1.0])
    move[:3, 3] = offset
    merged = merge(scene.transformed(move), 400).transformed(np.linalg.inv(move))
    scores = (gn.compare(each, scene, [facing(1)]).psnr for each in (merged, merge(scene, 400)))
    assert next(scores) == pytest.approx(next(scores), abs=1)


def test_identical_splats_merge_too():
    merged = merge(splats(np.ones((20_000, 3))), 1)
    np.testing.assert_allclose([*merged.means[0], *merged.opacities], 1)


@settings(max_examples=40)
@given(arrays(np.float32, (9, 11), elements=st.floats(0, 2.0**100, width=32)), st.integers(1, 8))
def test_any_scene_gives_a_valid_one(values, count):
    means, scales, quats, opacities = np.hsplit(values, [3, 6, 10])
    scene = gn.Scene(means, scales, quats, opacities[:, 0], colors=means)
    merged = merge(scene, count, estimated_weights(scene, [facing(1)]))
    assert 1 <= len(merged) <= count
    assert merged.opacities.max() <= 1
    for values in (merged.means, merged.scales, merged.quats, merged.opacities, merged.colors):
        assert np.isfinite(values).all()


def test_estimated_weights_are_shares_of_the_picture():
    scene = walls(2.2, 2.6, -2.5)
    front, hidden, behind = estimated_weights(scene, [facing(1)] * 2).reshape(3, -1).sum(axis=1)
    assert front + hidden == pytest.approx(1, abs=0.02)
    assert (front > 10 * hidden, behind) == (True, 0)


def test_beats_splat_transform_on_a_real_capture():
    scene, peer = data_scene("scenes/garden.npz"), data_scene("scenes/garden-50k.npz")
    cameras = [c.resized(214) for c in gn.load_cameras(data_path("scenes/garden.eval.json"))[::4]]
    ours = gn.compare(merge(scene, 50_000), scene, cameras)
    assert ours.psnr > gn.compare(peer, scene, cameras).psnr
