import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.views import find_viewpoints
from gsplat_nano.views.film import plan_film
from gsplat_nano.views.geometry import share_in_view
from tests.data import data_scene
from tests.views import shapes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

INDOORS = gn.Camera.look_at((5, 1, 1.5), (0, 3, 0.8), (0, 0, 1), 160, 120, 70)
UPRIGHT = gn.Camera.look_at((2, 2, 1.2), (0, 0, 0.6), (0, 0, 1), 120, 160, 40)


@pytest.fixture(scope="module", params=["a room", "a statue with no sky"])
def photographed(request):
    scene, camera = (
        (shapes.room(), INDOORS) if request.param == "a room" else (shapes.statue(), UPRIGHT)
    )
    return shapes.predicted(scene, camera), camera


def assert_near_the_origin(cameras, scene):
    for camera in cameras:
        assert np.linalg.norm(camera.position) < 0.2 * np.median(scene.means[:, 2])
        assert np.diag(camera.world_to_camera).min() > 0.99


def test_it_is_seen_from_the_origin_along_z(photographed):
    scene, photograph = photographed
    views = find_viewpoints(scene, 20, close_ups=True)
    first = views.cameras[0]
    np.testing.assert_array_equal(first.world_to_camera, np.eye(4))
    assert first.cx / first.fx == pytest.approx(photograph.cx / photograph.fx, rel=0.03)
    np.testing.assert_allclose(views.up, (0, -1, 0), atol=1e-9)
    assert not views.is_around
    assert_near_the_origin(views.cameras, scene)
    assert len(np.unique([camera.position for camera in views.cameras], axis=0)) == 20


def test_a_field_of_view_zooms_and_does_not_move_the_camera(photographed):
    (camera,) = gn.find_cameras(photographed[0], 1, fov=20)
    np.testing.assert_array_equal(camera.world_to_camera, np.eye(4))
    assert max(camera.cx, camera.cy) / camera.fx == pytest.approx(np.tan(np.radians(10)))


def test_its_video_stays_near_and_moves(photographed):
    scene, _ = photographed
    film = plan_film(scene, find_viewpoints(scene, 1), None, seconds=1, fps=12)
    cameras = [camera for camera, _ in film.shots(None)]
    assert_near_the_origin(cameras, scene)
    assert np.ptp([camera.position[0] for camera in cameras]) > 0.1


def test_it_is_known_in_opengls_axes(photographed):
    flip = np.diag([1.0, -1, -1, 1])
    (camera,) = gn.find_cameras(photographed[0].transformed(flip), 1)
    np.testing.assert_array_equal(camera.world_to_camera, flip)


def test_the_stored_camera_comes_first_wherever_the_scene_is_moved():
    stored = INDOORS.with_pose(np.eye(4))
    scene = shapes.predicted(shapes.room(), INDOORS, stored)
    scene = scene.transformed(INDOORS.camera_to_world)
    first, *others = gn.find_cameras(scene, 5)
    assert (first.width, first.height, first.fx) == (160, 120, INDOORS.fx)
    np.testing.assert_allclose(first.world_to_camera, INDOORS.world_to_camera, atol=1e-9)
    assert max(np.linalg.norm(each.position - first.position) for each in others) < 0.6
    (wide,) = gn.find_cameras(scene, 1, width=640, height=240)
    assert (wide.width, wide.height, wide.fx) == (640, 240, pytest.approx(2 * INDOORS.fx))


def test_a_stored_camera_that_sees_a_part_is_followed_by_found_views():
    room = shapes.room()
    arrays = room.means, room.scales, room.quats, room.opacities, room.colors
    first, *others = gn.find_cameras(gn.Scene(*arrays, camera=INDOORS), 3)
    np.testing.assert_allclose(first.position, INDOORS.position)
    np.testing.assert_allclose(others[0].position, gn.find_cameras(room, 1)[0].position)


@pytest.mark.parametrize("name", ["plant.splat", "skull.sog", "playbot.ply", None])
def test_an_object_ahead_of_the_origin_is_still_an_object(name):
    scene = data_scene(f"formats/{name}") if name else shapes.statue()
    shift = np.eye(4)
    shift[:3, 3] = (0, 0, 3 * scene.radius) - np.median(scene.means, axis=0)
    assert find_viewpoints(scene.transformed(shift), 1).is_around


def heightfield(heights):
    x, y = (axis.ravel() for axis in np.mgrid[-1:1:120j, -0.6:0.6:72j])
    return shapes.scene_of(
        np.column_stack([x, y, heights(x, y), np.full((len(x), 3), 0.01), np.ones((len(x), 3))])
    )


@pytest.mark.parametrize("side", [1, -1])
def test_a_relief_is_seen_from_the_side_that_it_rises_to(side):
    relief = heightfield(lambda x, y: 0.1 * side * np.exp(-4 * (x * x + y * y)))
    (camera,) = gn.find_cameras(relief, 1)
    np.testing.assert_allclose(camera.world_to_camera[1:3, :3], [(0, 1, 0), (0, 0, -side)])
    assert share_in_view(camera, relief.means) > 0.99
    assert not find_viewpoints(relief, 1, up=(0, 0, 1)).is_photograph


@pytest.mark.parametrize("hills", [0, 0.1])
def test_a_floor_or_a_landscape_is_no_relief(hills):
    ground = heightfield(lambda x, y: hills * np.sin(5 * x) * np.cos(4 * y))
    assert not find_viewpoints(ground, 1).is_photograph
