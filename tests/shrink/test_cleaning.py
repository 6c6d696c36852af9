import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.shrink.cleaning import clean
from tests.data import data_scene
from tests.io.scenes.samples import assert_same_scene, random_scene
from tests.views import shapes

STATUE = shapes.statue()  # a lawn 3 wide, and a column 1.5 high in its middle
AIR = np.array([[1, 1, 0.5], [-1, 0.8, 1.2], [0.8, -1, 1.6], [0, 0, -0.8], [6, 2, 3]])


def balls(means, size, opacity=0.9, **more):
    count = len(means)
    quats, colors = np.tile([1, 0, 0, 0], (count, 1)), np.full((count, 3), 0.5)
    return gn.Scene(
        means, np.full((count, 3), size), quats, np.full(count, opacity), colors, **more
    )


def clumps(centres, count, spread):
    offsets = np.random.default_rng(0).normal(0, spread, (count * len(centres), 3))
    return np.repeat(centres, count, axis=0) + offsets


def assert_removed(scene, added):
    assert np.array_equal(clean(gn.join([scene, added])).means, scene.means)


@pytest.mark.parametrize(
    "floaters",
    [
        balls(AIR, 0.002),
        balls(AIR, 0.08),
        balls(AIR, 0.12, opacity=0.05),
        balls(np.argwhere(np.ones((4, 4, 2))) * 0.35 + (0.5, -0.5, 0.4), 0.1),
        balls(clumps(AIR, 40, 0.02), 0.01),
        balls([[1e30, 0, 0], [0, -1e30, 0]], 0.01),
    ],
    ids=["specks", "blobs", "haze", "many large", "clumps", "very far"],
)
def test_floaters_go_and_nothing_else(floaters):
    assert_removed(STATUE, floaters)


def test_a_room_keeps_its_furniture_and_loses_its_floaters():
    assert_removed(shapes.room(), balls([[3, 2, 1.5], [2, 4, 2], [5, 1, 1]], 0.03))


@pytest.mark.parametrize(
    "part",
    [
        balls(np.linspace((0, 0, 1.5), (0, 0, 1.8), 15), 0.003),
        balls(np.linspace((-1, 1, 1), (1, 1, 1), 100), 0.005),
        balls(np.linspace((1, 1, 0.5), (1, 1.2, 0.7), 50), 0.003),
        balls(clumps(AIR[:1], 400, 0.03), 0.01),
        balls(clumps([[0, 0, 1.68]], 60, 0.02), 0.035),
        balls(clumps([[0, 25, 8]], 5, 0.5), 0.5),
    ],
    ids=["aerial", "loose cable", "loose twig", "second object", "lamp", "far cloud"],
)
def test_thin_and_separate_parts_stay(part):
    assert len(clean(gn.join([STATUE, part]))) == len(STATUE) + len(part)


@pytest.mark.parametrize(("count", "radii"), [(60, 30), (3000, 5), (30_000, 100)])
def test_the_sky_stays_while_floaters_under_it_go(count, radii):
    assert_removed(shapes.with_dome(STATUE, count, radii), balls(AIR[:4], 0.02))


def test_a_sky_stays_though_its_splats_do_not_touch():
    dome = shapes.with_dome(STATUE, 500, 5)[len(STATUE) :]
    assert_removed(
        gn.join([STATUE, balls(dome.means, dome.scales[0, 0] / 5)]), balls(AIR[:4], 0.02)
    )


def test_transparent_splats_go_and_hold_no_floater_up():
    thread = balls(np.linspace((1, 1, 0), (1, 1, 0.5), 50), 0.01, opacity=0.003)
    result = clean(gn.join([STATUE, thread, balls(AIR[:1], 0.01)]))
    assert len(result) == len(STATUE)
    assert result.provenance.steps == (
        "joined 3 scenes",
        f"cleaned away 1 floating, 50 transparent and 0 buried splats, of {len(STATUE) + 51:,}",
    )


def test_the_inside_of_a_solid_goes_and_its_picture_stays():
    solid = balls(np.random.default_rng(0).uniform(-1, 1, (40_000, 3)), 0.045)
    result = clean(solid)
    assert np.abs(result.means).max(axis=1).min() > 1 / 3
    cameras = gn.find_cameras(solid, 2, width=64)
    assert gn.compare(result, solid, cameras, backend="numpy").psnr > 60


def test_rows_keep_their_colours_and_extras_and_the_scene_its_tags():
    both = gn.join([balls(AIR, 0.01), STATUE])
    scene = random_scene(
        len(both),
        means=both.means,
        scales=both.scales,
        extras={"label": np.arange(len(both))},
        up=(0, 0, 1),
        antialiased=True,
    )
    result = clean(scene)
    assert_same_scene(result, scene[len(AIR) :])
    assert np.array_equal(result.extras["label"], np.arange(len(AIR), len(both)))
    assert result.antialiased and result.up.tolist() == [0, 0, 1]


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 5.4e6)])
def test_units_and_place_do_not_matter(scale, shift):
    matrix = gn.transform_matrix(scale=scale, rotate=(20, 30, 40), translate=[shift] * 3)
    scene = gn.join([STATUE, balls(AIR, 0.02)]).transformed(matrix)
    assert np.array_equal(clean(scene).means, scene.means[: len(STATUE)])


def test_a_moving_thing_stays_whenever_its_splats_peak():
    times = np.random.default_rng(0).random(400)
    velocity = np.array([40.0, 0, 0])
    flying = gn.Motion.linear(velocity)._replace(peak_time=times)
    bird = balls(clumps(AIR[:1], 400, 0.03) + np.outer(times, velocity), 0.01, motion=flying)
    flicker = balls(AIR[1:], 0.01, motion=gn.Motion(peak_time=0.1, duration=0.05))
    too_late = balls(STATUE.means[:9], 0.01, motion=gn.Motion(peak_time=3, duration=0.1))
    result = clean(gn.join([STATUE, bird, flicker, too_late]))
    assert np.array_equal(result.at(0.3).means, gn.join([STATUE, bird]).at(0.3).means)


@pytest.mark.parametrize(
    "scene",
    [
        *(random_scene(count) for count in (0, 1, 2, 9, 101, 2000)),
        balls(np.zeros((500, 3)), 0.1),
        balls(np.zeros((500, 3)), 0),
        balls(STATUE.means[::20], 0),
        balls(clumps(np.argwhere(np.ones((6, 6, 6))), 30, 0.01), 0.01),
    ],
    ids=repr,
)
def test_tiny_sparse_and_degenerate_scenes_stay_whole(scene):
    assert len(clean(scene)) == len(scene)


def test_it_takes_a_scene():
    with pytest.raises(gn.SplatError, match="must be a Scene"):
        clean("scan.ply")


def test_a_capture_keeps_its_picture_and_its_detached_hands():
    playbot = data_scene("formats/playbot.ply")
    result, cameras = clean(playbot), gn.find_cameras(playbot, 2, width=200)
    assert len(playbot) - len(result) < 20
    assert gn.compare(result, playbot, cameras, backend="numpy").psnr > 40
