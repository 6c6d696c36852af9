import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.shrink.views import choose_views
from gsplat_nano.views import find_viewpoints, paths
from gsplat_nano.views.backdrop import find_backdrop
from gsplat_nano.views.film import plan_film
from tests.data import data_scene
from tests.views import shapes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def upper_half(directions):
    return np.column_stack([directions[:, :2], abs(directions[:, 2])])


def wall(directions):
    return np.column_stack([np.ones(len(directions)), directions[:, 1:]])


def poses(cameras):
    return np.array([camera.camera_to_world for camera in cameras])


@pytest.mark.parametrize("make", [shapes.statue, shapes.room, shapes.cloud])
@pytest.mark.parametrize(
    "dome",
    [(300, 10), (3000, 80), (100_000, 8), (100_000, 500), (60_000, 8, upper_half), (900, 30, wall)],
)
def test_a_backdrop_changes_no_view(make, dome):
    scene = make()
    plain, domed = (find_viewpoints(each, 3) for each in (scene, shapes.with_dome(scene, *dome)))
    np.testing.assert_allclose(poses(domed.cameras), poses(plain.cameras), atol=1e-4)
    assert domed.is_around == plain.is_around


@pytest.mark.parametrize(
    "name",
    ["formats/plant.splat", "formats/skull.sog", "formats/playbot.ply", "scenes/garden-50k.npz"],
)
def test_a_dome_changes_no_view_of_a_capture(name):
    scene = data_scene(name)
    plain, domed = (gn.find_cameras(each, 3) for each in (scene, shapes.with_dome(scene, 3000, 80)))
    np.testing.assert_allclose(poses(domed), poses(plain), atol=1e-4)


def test_a_narrow_field_of_view_is_widened_to_stay_inside_a_dome():
    scene = shapes.with_dome(shapes.statue(), 3000, 10)
    with pytest.warns(gn.SplatWarning, match="degrees, not 3"):
        cameras = gn.camera_path(scene, 12, fov=3)
    assert not find_backdrop(scene).contains(poses(cameras)[:, :3, 3] - scene.origin).any()


def test_a_dome_within_an_environment_is_backdrop_too():
    scene = shapes.statue()
    nested = shapes.with_dome(shapes.with_dome(scene, 500, 6), 500, 200)
    is_backdrop = find_backdrop(nested).contains(nested.local_means)
    np.testing.assert_array_equal(is_backdrop, np.arange(len(nested)) >= len(scene))


def test_far_specks_are_backdrop_though_they_cover_nothing():
    scene = shapes.statue()
    domed = shapes.with_dome(scene, 20_000, 50)
    specks = gn.Scene(
        domed.means, domed.scales.clip(max=0.002), domed.quats, domed.opacities, domed.colors
    )
    assert find_backdrop(specks).contains(specks.local_means).sum() == 20_000


def test_a_hundredth_of_the_splats_can_be_the_subject():
    domed = shapes.with_dome(shapes.cloud(1000), 99_000, 30, upper_half)
    assert find_backdrop(domed).contains(domed.local_means).sum() == 99_000


@pytest.mark.parametrize("radii", [2.5, 4])
def test_views_and_videos_stay_inside_a_small_dome(radii):
    scene = shapes.cloud()
    domed = shapes.with_dome(scene, 3000, radii)
    views = find_viewpoints(domed, 6, width=64)
    film = plan_film(domed, views, None, seconds=1, fps=6)
    with gn.Renderer(domed, "numpy") as renderer:
        for camera in [*views.cameras, *(camera for camera, _ in film.shots(None))]:
            assert np.linalg.norm(camera.position) < radii * scene.radius
            assert renderer.render(camera)[16:20, 30:34, 0].mean() > 100  # the sky has no red


def test_a_second_object_and_the_room_around_a_lamp_are_no_backdrop():
    def cube(corner, side, spacing):
        return shapes.box(corner, np.add(corner, side), (1, 1, 1), spacing)

    pair = shapes.scene_of(cube((0, 0, 0), 1, 0.02), cube((6, 0, 0), 1, 0.08))
    lamp = shapes.scene_of(
        shapes.box((0, 0, 0), shapes.ROOM_SIZE, (1, 1, 1), 0.06), cube((2, 2, 1.2), 0.3, 0.03)
    )
    for scene in (pair, lamp):
        assert not find_backdrop(scene).contains(scene.local_means).any()


def test_the_focus_is_on_the_subject():
    scene = shapes.cloud(500)
    camera = gn.Camera.look_at((0, -20, 0), (0, 0, 0), (0, 0, 1), 64, 48, 90)
    domed = shapes.with_dome(scene, 15_000, 50)
    assert paths.focus_distance(domed, camera, np.array([0.0, 0, 1])) == pytest.approx(20, abs=0.5)


def test_a_small_scene_is_made_for_the_subject_and_judged_on_it():
    scene = shapes.statue()
    plain, domed = (choose_views(each) for each in (scene, shapes.with_dome(scene, 3000, 80)))
    np.testing.assert_allclose(poses(domed.held_out), poses(plain.held_out), atol=1e-4)


@pytest.mark.parametrize("radii", [2, 3])
def test_a_near_dome_does_not_veil_the_subject(radii):
    plant = data_scene("formats/plant.splat")[::2]
    scene, size = shapes.with_dome(plant, 200, radii), {"width": 128, "height": 96}
    cameras = gn.find_cameras(scene, 4, **size) + gn.camera_path(scene, 4, **size)[1:]
    for camera in cameras:
        frame = gn.Renderer(plant, "numpy").render_rgbd(camera)
        veil = gn.Renderer(scene, "numpy").render(camera) - frame.rgb.astype(int)
        assert np.abs(veil[frame.alpha > 0.99]).mean() < 0.1 * 255
