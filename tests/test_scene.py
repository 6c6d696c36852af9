import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano import scene as scene_module
from gsplat_nano.geometry.sh import colors_seen_along
from tests.agreement import assert_same_picture
from tests.io.scenes.samples import CAMERA, assert_same_scene, covariances, picture, random_scene


def similarity(seed, scale=1.0, mirrored=False):
    rng = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_quat(rng.normal(size=4)).as_matrix()
    matrix[:3, 0] *= -1 if mirrored else 1
    matrix[:3, 3] = scale * rng.normal(size=3)
    return matrix


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"means": np.full((3, 3), np.nan)}, "means holds NaN"),
        ({"scales": -np.ones((3, 3))}, "scales holds negative"),
        ({"quats": np.ones((3, 3))}, "quats must have shape"),
        ({"sh": np.ones((3, 5, 3))}, "sh must hold"),
        ({"colors": np.ones((3, 3))}, "either colors"),
        ({"dilation": np.nan}, "dilation"),
        ({"motion": random_scene(4, dynamic=True).motion}, "peak_time must have shape"),
    ],
)
def test_bad_arguments(changes, message):
    with pytest.raises(gn.SplatError, match=message):
        random_scene(3, **changes)


@pytest.mark.parametrize(
    "derive",
    [
        lambda scene: scene,
        lambda scene: scene[::-2],
        lambda scene: scene.transformed(similarity(0)),
        lambda scene: scene.at(0.5),
        lambda scene: pickle.loads(pickle.dumps(scene)),
    ],
)
def test_arrays_are_read_only_contiguous_float32(derive):
    scene = derive(random_scene(dynamic=True))
    arrays = (scene.means, scene.scales, scene.quats, scene.opacities, scene.sh)
    for values in (*arrays, *(scene.motion or ())):
        assert values.dtype == np.float32
        assert values.flags.c_contiguous and not values.flags.writeable
    with pytest.raises(AttributeError):
        scene.antialiased = True


@pytest.mark.parametrize(
    "indices", [slice(None, None, -3), [5, 0, 5, -1], np.arange(300) % 7 == 0, [], 4]
)
def test_indexing_picks_rows_and_keeps_the_rest(indices):
    scene = random_scene(dynamic=True, antialiased=True, dilation=0.1, up=(0, 0, 1))
    rows, picked = np.atleast_1d(np.arange(300)[indices]), scene[indices]
    for name in ("means", "scales", "quats", "opacities", "sh"):
        assert np.array_equal(getattr(picked, name), getattr(scene, name)[rows])
    assert np.array_equal(picked.at(0.3).means, scene.at(0.3).means[rows])
    assert (picked.antialiased, picked.dilation, picked.up.tolist()) == (True, 0.1, [0, 0, 1])
    assert picked.provenance.steps == (f"kept {len(rows)} of 300 splats",)


@pytest.mark.parametrize("indices", [300, [-301], [0.5], [True], [[1]], "a", None, slice(0, 1, 0)])
def test_bad_indices(indices):
    with pytest.raises(IndexError) as caught:
        random_scene()[indices]
    assert isinstance(caught.value, gn.SplatError)


@given(st.integers(0, 2**32), st.floats(0.01, 100), st.booleans(), st.integers(0, 3))
def test_transformed_moves_shapes_and_turns_colours(seed, scale, mirrored, degree):
    scene, matrix = random_scene(50, degree, seed, up=(0, 0, 1)), similarity(seed, scale, mirrored)
    moved, linear = scene.transformed(matrix), matrix[:3, :3]
    close = np.testing.assert_allclose
    close(moved.means, scene.means @ linear.T + matrix[:3, 3], atol=1e-6 * scale)
    close(covariances(moved), linear @ covariances(scene) @ linear.T, atol=1e-7 * scale**2)
    close(moved.up, linear[:, 2] / scale, atol=1e-12)
    directions = scene.means / np.linalg.norm(scene.means, axis=1, keepdims=True)
    close(
        colors_seen_along(directions @ linear.T / scale, moved.sh, degree),
        colors_seen_along(directions, scene.sh, degree),
        atol=1e-5,
    )


@pytest.mark.parametrize("distance", [0, 5e6])
def test_moving_scene_and_camera_together_keeps_the_picture(distance):
    scene, matrix = random_scene(), similarity(1)
    matrix[:3, 3] += distance
    camera = CAMERA.with_pose(matrix @ np.linalg.inv(CAMERA.world_to_camera))
    moved = scene.transformed(matrix)
    assert_same_picture(picture(moved, camera), picture(scene))
    assert_same_scene(moved.transformed(np.linalg.inv(matrix)), scene, sh=2e-6)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.diag([1, 2, 1, 1]), "similarity"),
        (np.diag([0, 0, 0, 1]), "similarity"),
        (similarity(0).T, "transposed"),
        (np.eye(3), "shape"),
        (np.diag([1e300, 1e300, 1e300, 1]), "too large"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(gn.SplatError, match=message):
        random_scene().transformed(matrix)


def test_an_empty_scene_can_be_derived_from():
    assert len(random_scene(dynamic=True)[:0].transformed(similarity(0)).at(0.5)[:]) == 0


@given(st.integers(0, 2**32), st.floats(0, 1), st.booleans())
def test_motion_turns_with_the_scene(seed, time, mirrored):
    scene, matrix = random_scene(50, None, seed, dynamic=True), similarity(seed, 2.5, mirrored)
    assert_same_scene(
        scene.transformed(matrix).at(time), scene.at(time).transformed(matrix), 1e-5, quats=1e-5
    )


def test_at_rounds_each_step_to_float32_and_keeps_the_origin():
    scene = random_scene(dynamic=True, means=random_scene().means + np.array([5e5, 0, 0]))
    instant, motion = scene.at(0.3), scene.motion

    def rounded(values):
        return values.astype("f4").astype("f8")

    d = rounded(float(np.float32(0.3)) - motion.peak_time.astype("f8"))[:, None]
    centre = motion.path[:, 2]
    for term in (motion.path[:, 1], motion.path[:, 0], scene.local_means):
        centre = rounded(term + rounded(d * centre))
    assert np.array_equal(instant.local_means, centre)
    assert instant.origin.any() and np.array_equal(instant.origin, scene.origin)
    assert "dynamic" in repr(scene) and not instant.dynamic


def test_a_static_scene_is_its_own_instant():
    scene = random_scene()
    assert scene.motion is None
    assert scene.at(0.7) is scene


@pytest.mark.parametrize("time", [np.nan, "noon", 1e30, 30, -0.1])
def test_bad_times(time):
    with pytest.raises(gn.SplatError, match="time"):
        random_scene(dynamic=True).at(time)


def test_moving_and_scaling_do_not_copy_the_sh():
    sh = np.random.RandomState(0).normal(size=(2, 16, 3))
    scene = gn.Scene(np.eye(2, 3), np.ones((2, 3)), np.eye(2, 4), [1, 1], sh=sh)
    moved = scene.transformed([[3, 0, 0, 1], [0, 3, 0, 2], [0, 0, 3, 0], [0, 0, 0, 1]])
    assert np.shares_memory(moved.sh, scene.sh)
    np.testing.assert_allclose(moved.means, [[4, 2, 0], [1, 5, 0]])


def test_cropped_keeps_the_centres_in_a_box():
    scene = gn.demo_scene()
    half = scene.cropped((0, -np.inf, np.inf), (np.inf, np.inf, -np.inf))
    assert np.array_equal(half.means, scene.means[scene.means[:, 0] >= 0])
    for low, message in [((99, 99, 99), "no splat"), ((0, 0), "low"), ((np.nan, 0, 0), "NaN")]:
        with pytest.raises(gn.SplatError, match=message):
            scene.cropped(low, (100, 100, 100))


def test_summary_needs_no_file_and_no_splat():
    scene = gn.demo_scene()
    assert scene.summary()["extent"]["max"] == scene.means.max(axis=0).tolist()
    assert scene[:0].summary()["count"] == 0


def test_a_sample_gives_the_radius_and_origin_of_a_large_scene(monkeypatch):
    means = np.random.default_rng(0).normal(size=(60_000, 3)) + np.array([4e5, 6e6, 0])
    ones = np.ones_like(means)
    arguments = means, 0.01 * ones, np.ones((len(means), 4)), ones[:, 0], ones
    radius = gn.Scene(*arguments).radius
    monkeypatch.setattr(scene_module, "_MOST_MEASURED", 50_000)
    monkeypatch.setattr(scene_module, "_SAMPLE_SIZE", 20_000)
    sampled = gn.Scene(*arguments)
    assert 0 < abs(sampled.radius - radius) < 0.01 * radius
    np.testing.assert_allclose(sampled.means, means, atol=1e-6, rtol=0)
