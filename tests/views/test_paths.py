import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.views import find_viewpoints, paths, viewpoints_of
from tests.views.shapes import cloud, room, statue

UP = np.array([0.0, 0, 1])


def on_a_ring(degrees, facing=0, fov=50):
    """Looks down at the origin, or at `facing` times its own place."""
    eye = np.array([5 * np.cos(np.radians(degrees)), 5 * np.sin(np.radians(degrees)), 2])
    return gn.Camera.look_at(eye, facing * eye, UP, 64, 48, fov)


def test_an_orbit_keeps_its_subject_in_the_middle():
    start = on_a_ring(0)
    distance = paths.focus_distance(cloud(), start, UP)
    assert distance == pytest.approx(29**0.5, rel=0.03)
    quarter = paths.orbit(start, 29**0.5, UP)(0.25)
    np.testing.assert_allclose(quarter.world_to_camera, on_a_ring(90).world_to_camera, atol=1e-9)


def test_a_camera_that_sees_nothing_still_has_a_focus():
    assert paths.focus_distance(cloud(), on_a_ring(0, facing=2), UP) > 0


def test_a_sway_keeps_to_the_line_of_sight_and_closes():
    start = on_a_ring(0)
    move = paths.sway(start, 5, UP)
    for share in (0.25, 0.5, 0.75):
        x, y, z, _ = start.world_to_camera @ (*move(share).position, 1)
        assert np.hypot(x, y) < 1e-9 < z < 1
    assert move(0.25).world_to_camera[2, 1] < -0.2 and move(0.75).world_to_camera[2, 1] > 0.2
    np.testing.assert_allclose(move(1).world_to_camera, start.world_to_camera, atol=1e-9)


def test_a_smooth_path_has_an_even_pace_and_no_corners():
    move, length = paths.through([on_a_ring(degrees) for degrees in (0, 10, 60, 100, 180)], 5)
    places = np.array([move(share).position for share in np.linspace(0, 1, 200)])
    steps = np.linalg.norm(np.diff(places, axis=0), axis=1)
    assert steps.max() < 1.3 * steps.min() and length == pytest.approx(2 * np.pi, rel=0.05)
    assert np.linalg.norm(np.diff(places, 2, axis=0), axis=1).max() < 0.05 * steps.mean()


def test_a_path_may_only_zoom_or_not_move_at_all():
    wide, narrow = on_a_ring(0), on_a_ring(0, fov=20)
    assert wide.fx < paths.through([wide, narrow], 5)[0](0.5).fx < narrow.fx
    assert paths.through([wide, wide], 5)[0](0.5) is wide


def test_a_mirrored_camera_is_refused():
    camera = on_a_ring(0)
    with pytest.raises(gn.SplatError, match="mirrored"):
        paths.through([camera, camera.with_pose(camera.camera_to_world * (-1, 1, 1, 1))], 5)


def test_up_is_told_from_tilted_cameras():
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xy", (50, 20), degrees=True).as_matrix()
    cameras = [on_a_ring(degrees) for degrees in range(0, 90, 10)]
    turned = [camera.with_pose(turn @ camera.camera_to_world) for camera in cameras]
    assert viewpoints_of(cloud(10), turned).up @ turn[:3, 2] > np.cos(np.radians(1))


def test_only_a_surrounded_subject_is_orbited():
    def is_around(degrees, facing=0):
        return viewpoints_of(cloud(10), [on_a_ring(d, facing) for d in degrees]).is_around

    assert is_around(range(0, 360, 30))
    assert not is_around(range(0, 60, 10)) and not is_around(range(0, 360, 30), facing=2)
    assert find_viewpoints(statue(), 1).is_around and not find_viewpoints(room(), 1).is_around


def test_given_cameras_in_a_room_are_not_around_it():
    def facing_the_middle(degrees):
        eye = 3 + 1.5 * np.cos(np.radians(degrees)), 2.5 + 1.5 * np.sin(np.radians(degrees)), 1.5
        return gn.Camera.look_at(eye, (3, 2.5, 1.4), UP, 64, 48, 60)

    cameras = [facing_the_middle(degrees) for degrees in range(0, 360, 30)]
    assert not viewpoints_of(room(), cameras).is_around
    assert not viewpoints_of(room(), cameras[:1]).is_around


def test_one_given_camera_that_faces_an_object_is_around_it():
    assert viewpoints_of(statue(), [on_a_ring(0)]).is_around
    assert not viewpoints_of(statue(), [on_a_ring(0, facing=2)]).is_around
    assert not viewpoints_of(statue()[:0], [on_a_ring(0)]).is_around
