import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.views import film, find_viewpoints, viewpoints_of
from gsplat_nano.views.film import plan_film
from gsplat_nano.views.geometry import share_in_view
from gsplat_nano.views.paths import focus_distance
from tests.data import data_scene
from tests.lenses.cameras import cameras as lenses
from tests.views import shapes

UP = (0, 0, 1)
BENCH = shapes.scene_of(shapes.box((0, 0, 0), (3, 0.4, 0.6), (1, 1, 1), 0.03))


def cameras_of(scene, views, path=None, frames=24):
    return [camera for camera, _ in plan_film(scene, views, path, 1, frames).shots(None)]


@pytest.mark.parametrize(("name", "size"), [("skull.sog", (160, 90)), ("plant.splat", (54, 96))])
def test_no_frame_of_an_orbit_cuts_a_capture(name, size):
    scene = data_scene(f"formats/{name}")
    with gn.Renderer(scene, "numpy") as renderer:
        for camera in cameras_of(scene, find_viewpoints(scene, 1, None, *size), frames=8):
            alpha = renderer.render_rgbd(camera).alpha
            assert max(alpha[[0, -1]].max(), alpha[:, [0, -1]].max()) < 0.1 < alpha.mean() * 2


@pytest.mark.parametrize("size", [(320, 180), (108, 192), (400, 60), (60, 400)])
@pytest.mark.parametrize(("path", "count"), [("orbit", 1), ("smooth", 2), ("smooth", 8)])
def test_a_long_subject_stays_whole_at_any_aspect(size, path, count):
    views = find_viewpoints(BENCH, count, UP, *size)
    cameras = cameras_of(BENCH, views, path, frames=100)
    assert min(share_in_view(camera, BENCH.means) for camera in cameras) == 1
    assert cameras[0].fx == views.cameras[0].fx
    np.testing.assert_allclose(cameras[0].position, views.cameras[0].position, atol=1e-9)


def test_a_given_camera_keeps_a_whole_subject_whole_and_a_close_up_close():
    whole, close = (gn.Camera.look_at((6, 0.2, 1), (2, 0.2, 0.3), UP, 64, 64, f) for f in (30, 5))
    orbits = [cameras_of(BENCH, viewpoints_of(BENCH, [each], UP)) for each in (whole, close)]
    assert min(share_in_view(camera, BENCH.means) for camera in orbits[0]) == 1
    assert {camera.fx for camera in orbits[1]} == {close.fx}


@pytest.mark.parametrize("name", ["barrel", "fisheye", "panorama", "orthographic"])
@pytest.mark.parametrize("kind", ["orbit", "sway", "smooth"])
def test_a_path_keeps_its_lens(name, kind):
    lens = lenses()[name]
    plain = [gn.Camera.look_at((6, y, 1), (0, 0, 0), UP, 96, 64, 20) for y in (0, 2, 4)]
    given = [lens.with_pose(plain[0].camera_to_world), *plain[1:]]
    path = gn.camera_path(BENCH, 9, kind, given, up=UP)
    assert {(camera.lens, camera.distortion) for camera in path} == {(lens.lens, lens.distortion)}
    if lens.projection.is_curved:
        np.testing.assert_allclose([camera.K for camera in path], [lens.K] * 9)
    assert not np.allclose(path[0].position, path[4].position)


def test_a_long_trajectory_is_thinned_and_keeps_its_ends(monkeypatch):
    monkeypatch.setattr(film, "_MOST_STOPS", 2)
    given = [
        gn.Camera.look_at((x, y, 1), (0, y, 1), UP, 96, 64, 20) for x, y in ((6, 0), (9, 1), (6, 4))
    ]
    path = gn.camera_path(BENCH, 3, cameras=given, up=UP)
    np.testing.assert_allclose(
        [each.position for each in path], [(6, y, 1) for y in (0, 2, 4)], atol=1e-9
    )


def test_a_panorama_orbits_what_is_ahead_of_it():
    room = shapes.room()
    pose = gn.find_cameras(room, 1, up=UP)[0].camera_to_world
    panorama, wide = gn.Camera.panorama(64, pose), gn.Camera(64, 48, 32, 32).with_pose(pose)
    distances = [focus_distance(room, camera, np.array(UP)) for camera in (panorama, wide)]
    assert distances[0] == pytest.approx(distances[1])


@pytest.mark.parametrize("fov", [5, 30, 120])
@pytest.mark.parametrize("size", [(320, 180), (108, 192)])
@pytest.mark.parametrize("kind", ["orbit", "smooth"])
def test_a_chosen_field_of_view_holds_and_frames_the_subject(kind, size, fov):
    cameras = gn.camera_path(BENCH, 50, kind, up=UP, width=size[0], height=size[1], fov=fov)
    angles = [2 * np.degrees(np.arctan(max(size) / 2 / camera.fx)) for camera in cameras]
    np.testing.assert_allclose(angles, fov)
    assert min(share_in_view(camera, BENCH.means) for camera in cameras) == 1
    assert min(share_in_view(camera, BENCH.means, margin=0.7) for camera in cameras) < 1


def test_a_field_of_view_is_only_for_found_views():
    with pytest.raises(gn.SplatError, match="Leave out `cameras`"):
        gn.camera_path(BENCH, 5, cameras=gn.find_cameras(BENCH, 1), fov=30)
    with pytest.raises(gn.SplatError, match="from 1 to 150"):
        gn.find_cameras(BENCH, fov=0.6)  # radians
