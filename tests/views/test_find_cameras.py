import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from tests.data import data_scene
from tests.views import shapes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

Z_UP, Y_DOWN = (0, 0, 1), (0, -1, 0)


def similarity(seed=None, scale=1, shift=0):
    matrix = np.eye(4)
    turn = np.eye(3) if seed is None else Rotation.random(random_state=seed).as_matrix()
    matrix[:3, :3], matrix[:3, 3] = scale * turn, shift
    return matrix


def assert_upright(camera, up, degrees=5):
    right, down, forward = camera.world_to_camera[:3, :3] @ up / np.linalg.norm(up)
    assert abs(right) < np.sin(np.radians(degrees))
    assert down < -0.6
    assert forward < np.sin(np.radians(degrees))


def drawn(scene, camera, width=48):
    with gn.Renderer(scene, backend="numpy") as renderer:
        return renderer.render(camera.resized(width)), renderer.stats.coverage


def share_in_frame(points, camera):
    x, y, z = (points @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
    return np.mean((abs(camera.fx * x) < z * camera.cx) & (abs(camera.fy * y) < z * camera.cy))


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    ("name", "up", "coverage"),
    [
        ("scenes/garden.npz", Z_UP, 0.9),
        ("scenes/showroom.npz", Z_UP, 0.9),
        ("scenes/showroom-50k.npz", Z_UP, 0.9),
        ("scenes/flowers-50k.npz", Y_DOWN, 0.5),
        ("scenes/bonsai.npz", Y_DOWN, 0.1),
        ("formats/playbot.ply", Y_DOWN, 0.3),
        ("formats/angel.compressed.ply", (0, 1, 0), 0.08),
    ],
)
def test_the_first_view_of_a_capture_is_upright_and_filled(name, up, coverage, seed):
    turn = similarity(seed)
    scene = data_scene(name).transformed(turn)
    (camera,) = gn.find_cameras(scene, 1)
    assert_upright(camera, turn[:3, :3] @ up)
    assert drawn(scene, camera)[1] > coverage


@pytest.mark.parametrize("name", ["skull.sog", "plant.splat", "guitar.compressed.ply"])
def test_an_object_with_no_ground_is_upright_and_whole(name):
    scene = data_scene(f"formats/{name}")
    for camera in gn.find_cameras(scene, 4):
        assert_upright(camera, Y_DOWN)
        assert share_in_frame(scene.means, camera) > 0.97
        alpha = gn.Renderer(scene, "numpy").render_rgbd(camera.resized(214)).alpha
        assert max(alpha[[0, -1]].max(), alpha[:, [0, -1]].max()) < 0.1


@pytest.mark.parametrize("seed", [None, 2, 3])
def test_a_closed_room_is_seen_from_inside(seed):
    turn = similarity(seed)
    for camera in gn.find_cameras(shapes.room().transformed(turn), 8):
        position = turn[:3, :3].T @ camera.position
        assert (position > 0).all() and (position < shapes.ROOM_SIZE).all()
        assert_upright(camera, turn[:3, 2])


@pytest.mark.parametrize(
    "matrix",
    [similarity(), similarity(4, 0.001), similarity(5, 1000), similarity(6, 1, (4e5, 5e6, 300))],
)
def test_an_object_is_circled_at_any_scale_and_place(matrix):
    scene = shapes.statue().transformed(matrix)
    column = scene.means[scene.colors[:, 0] > 0.5]
    cameras = gn.find_cameras(scene, 6)
    for camera in cameras:
        assert_upright(camera, matrix[:3, 2])
        assert share_in_frame(column, camera) > 0.99
    sides = np.array([camera.world_to_camera[0, :3] for camera in cameras])  # level at any tilt
    assert (sides @ sides.T).min() < -0.9
    image, _ = drawn(scene, cameras[0])
    assert (image[..., 0] > 128).any(axis=1).mean() > 0.75  # the column is as tall as the picture


def test_a_fine_object_in_coarse_surroundings_is_the_subject():
    low, high = (2.8, 2.3, 0), (3.2, 2.7, 0.6)
    vase = shapes.box(low, high, (1, 0, 0), 0.007, faces=[0, 1, 2, 3, 5])
    scene = shapes.scene_of(shapes.box((0, 0, 0), shapes.ROOM_SIZE, (0, 1, 1), 0.08), vase)
    for camera in gn.find_cameras(scene, 4):
        assert share_in_frame(vase[:, :3], camera) > 0.9
        assert (drawn(scene, camera)[0][..., 0] > 128).mean() > 0.15


def test_a_solid_is_seen_from_outside():
    scene = shapes.cloud()
    assert share_in_frame(scene.means, gn.find_cameras(scene, 1)[0]) > 0.97


def test_the_callers_up_beats_the_scenes_which_beats_the_estimate():
    statue = shapes.statue()
    arrays = (statue.means, statue.scales, statue.quats, statue.opacities, statue.colors)
    scene = gn.Scene(*arrays, up=(1, 0, 0))
    assert_upright(gn.find_cameras(scene, 1)[0], (1, 0, 0), degrees=1e-6)
    assert_upright(gn.find_cameras(scene, 1, up=(0, 3, 4))[0], (0, 3, 4), degrees=1e-6)


def test_a_larger_count_only_adds_views_and_all_differ():
    scene = shapes.statue()
    few, many = ([c.position for c in gn.find_cameras(scene, count)] for count in (3, 100))
    np.testing.assert_array_equal(few, many[:3])
    assert len(np.unique(many, axis=0)) == 100


@pytest.mark.parametrize(
    ("size", "expected"),
    [({}, (854, 480)), ({"width": 1920}, (1920, 1080)), ({"height": 480}, (854, 480))],
)
def test_sizes(size, expected):
    (camera,) = gn.find_cameras(shapes.cloud(10), 1, **size)
    assert (camera.width, camera.height) == expected


def test_a_tall_picture_still_holds_the_object():
    scene = shapes.cloud()
    assert share_in_frame(scene.means, gn.find_cameras(scene, 1, width=200, height=600)[0]) > 0.97


@pytest.mark.parametrize(
    "means",
    [
        [(0, 0, 5)],
        [(1, 2, 3)] * 50,
        [(0, 0, 0), (1, 0, 0)],
        [(x / 9, 0, 0) for x in range(9)],
        [(x / 9, y / 9, 0) for x in range(9) for y in range(9)],
        [(0, 0, 0)] * 500 + [(1e30, -1e30, 0)],
    ],
)
def test_degenerate_scenes_are_seen(means):
    scene = shapes.scene_of(
        np.hstack([means, np.full((len(means), 3), 0.1), np.ones((len(means), 3))])
    )
    assert drawn(scene, gn.find_cameras(scene, 2)[0])[1] > 0.02


def test_splats_of_no_size_get_cameras():
    means = np.random.RandomState(0).normal(size=(100, 3))
    scene = shapes.scene_of(np.hstack([means, 0 * means, 0 * means]))
    assert share_in_frame(means, gn.find_cameras(scene, 1)[0]) > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "count"),
        ({"count": 2.5}, "count"),
        ({"count": 10**9}, "count"),
        ({"up": (0, 0, 0)}, "up must"),
        ({"up": (0, np.nan, 1)}, "up holds"),
        ({"width": 0}, "width"),
        ({"scene": "scene.ply"}, "must be a Scene"),
        ({"scene": shapes.cloud(10)[:0]}, "no visible splats"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gn.SplatError, match=message):
        gn.find_cameras(**{"scene": shapes.cloud(10), **arguments})
