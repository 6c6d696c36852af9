"""Several scenes in one renderer, each with a pose."""

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_same_picture
from tests.backends.scenes import (
    camera,
    draw,
    floor,
    moving_scene,
    pose,
    random_fields,
    random_scene,
    splats,
)

CENTRED = gn.Camera(33, 33, 33, 33)


def some_poses(count, seed=0):
    """Each turns about the middle of a random scene, and one is a mirror image."""
    rng = np.random.default_rng(seed)
    poses = np.array(
        [
            pose(rng.normal((0, 0, 3.5), 0.5), rng.normal(size=3), rng.uniform(0.3, 1.2))
            for _ in range(count)
        ]
    )
    poses[-1, :3, 0] *= -1
    return poses @ pose((0, 0, -3.5))


def test_the_picture_is_that_of_the_joined_scene(backend):
    cup = random_scene(150, 1, sh_degree=3)
    scenes = [random_scene(1100), cup, moving_scene(200, 2, sh_degree=1), random_scene(0), cup]
    poses = some_poses(5)
    whole = gn.join([scene.at(0.4).transformed(each) for scene, each in zip(scenes, poses)])
    renderer, reference = (
        gn.Renderer(scenes, backend, near=0.2),
        gn.Renderer(whole, "numpy", near=0.2),
    )
    frame = renderer.render_rgbd(camera(), 0.4, "expected", poses=poses)
    wanted = reference.render_rgbd(camera(), depth="expected")
    assert_same_picture(frame.rgb, wanted.rgb)
    np.testing.assert_allclose(frame.depth, wanted.depth, rtol=0.01)
    assert renderer.stats.visible == reference.stats.visible
    np.testing.assert_array_equal(
        renderer.render_overlap(camera(), 0.4, poses), reference.render_overlap(camera())
    )
    found, probed = renderer.probe(camera(), 40, 30, 0.4, poses), reference.probe(camera(), 40, 30)
    assert [splat.index for splat in found.splats] == [splat.index for splat in probed.splats]


def test_close_splats_of_a_scaled_object_are_guarded_alike(backend):
    fields = random_fields(600, size=0.15, opacity=(0.02, 0.2))
    room, small, move = random_scene(20), gn.Scene(**fields), pose(scale=0.05)
    frame = gn.Renderer([room, small], backend).render_rgbd(
        camera(), None, "expected", poses=[np.eye(4), move]
    )
    whole = gn.Renderer([room, small.transformed(move)], "numpy")
    wanted = whole.render_rgbd(camera(), depth="expected")
    assert_same_picture(frame.rgb, wanted.rgb)
    # A splat's depth jumps at its horizon, so rounding can move a pixel that lies on one.
    assert np.mean(np.isclose(frame.depth, wanted.depth, atol=0.01)) > 0.999


def test_a_scene_that_is_scaled_far_down_is_still_there(backend):
    fields = random_fields(300, size=0.03)
    fields["means"][:, 2] += 2
    scene = gn.Scene(**fields)
    tiny = gn.Renderer([scene], backend).render(camera(), poses=[pose(scale=1e-3)])
    assert_same_picture(tiny, draw(scene, camera()))


def test_close_splats_are_judged_by_the_posed_size(backend):
    cam, small = (
        gn.Camera.look_at((0, 0, 0.1), (0, 1, 0.1), (0, 0, 1), 64, 48, 70),
        pose(scale=1e-3),
    )
    enlarged = gn.Renderer([floor().transformed(small)], backend).render(
        cam, poses=[pose(scale=1e3)]
    )
    assert_same_picture(enlarged, draw(floor(), cam))


def test_poses_are_an_argument_and_not_state(backend):
    scene = random_scene(300)
    renderer = gn.Renderer([scene], backend)
    moved = renderer.render(camera(), poses=some_poses(1))
    np.testing.assert_array_equal(renderer.render(camera()), draw(scene, camera(), backend))
    np.testing.assert_array_equal(
        next(renderer.render_many([camera()], poses=some_poses(1))), moved
    )
    _, second = renderer.render_many([camera()] * 2, poses=[some_poses(1, 5), some_poses(1)])
    np.testing.assert_array_equal(second, moved)


def test_each_object_keeps_its_own_filter(backend):
    fields = {
        "scales": [[0.01] * 3],
        "quats": [[1, 0, 0, 0]],
        "opacities": [1],
        "colors": [[1] * 3],
    }
    scenes = [
        gn.Scene([[-0.5, 0, 2]], **fields),
        gn.Scene([[0.5, 0, 2]], **fields, antialiased=True, dilation=0.1),
    ]
    apart = sum(draw(scene, CENTRED, backend) for scene in scenes)
    assert_same_picture(draw(scenes, CENTRED, backend), apart)


def test_an_object_far_from_zero_keeps_its_detail(backend):
    fields, far = random_fields(300), np.array([500_000.3, 4_100_000.7, 250])
    surveyed = gn.Scene(**{**fields, "means": fields["means"] + far})
    turn = pose((7e5, 1e6, 0), (0.3, 0.2, 1))
    cam = camera().with_pose(turn @ pose(far))
    renderer = gn.Renderer([surveyed], backend, near=0.2)
    assert_same_picture(
        renderer.render(cam, poses=[turn]), draw(gn.Scene(**fields), camera(), near=0.2)
    )


def test_a_hundred_objects_and_their_ids(backend):
    dot = splats([[0, 0, 0]], 0.03, 1)
    places = np.column_stack([np.indices((10, 10)).reshape(2, -1).T / 5 - 0.9, np.full(100, 2)])
    cam, renderer = gn.Camera(100, 100, 100, 100, 50.5, 50.5), gn.Renderer([dot] * 100, backend)
    ids = renderer.render_batch(cam, [np.eye(4)], [*map(pose, places)], outputs=["ids"]).ids[0]
    np.testing.assert_array_equal(ids[5::10, 5::10].T.ravel(), np.arange(100))
    assert ids[0, 0] == -1


def test_a_scene_that_is_listed_twice_is_stored_once(cuda):
    one, other = (random_scene(20_000, seed, sh_degree=3) for seed in range(2))
    twice, both = gn.Renderer([one, one], cuda), gn.Renderer([one, other], cuda)
    assert both.gpu_bytes - twice.gpu_bytes >= 20_000 * (16 + 32 + 96)


@pytest.mark.parametrize(
    ("poses", "message"),
    [
        (np.eye(4), r"shape \(2, 4, 4\)"),
        ([np.eye(4), np.diag([1, 2, 1, 1])], r"poses\[1\] must be a similarity"),
        ([np.eye(4), np.zeros((4, 4))], r"poses\[1\] must end in the row"),
        ([np.eye(4), np.diag([0, 0, 0, 1])], "scale above zero"),
        ([np.eye(4), np.diag([1e20, 1e20, 1e20, 1])], "too much"),
        ([np.eye(4), np.full((4, 4), np.nan)], "NaN"),
        ([np.eye(4), np.eye(3)], "must be numbers"),
    ],
)
def test_bad_poses_are_refused_and_the_renderer_goes_on(backend, poses, message):
    renderer = gn.Renderer([random_scene(50), random_scene(50, 1)], backend)
    before = renderer.render(camera())
    with pytest.raises(gn.SplatError, match=message):
        renderer.render(camera(), poses=poses)
    np.testing.assert_array_equal(renderer.render(camera()), before)


@pytest.mark.parametrize("scenes", [[], ["room.ply"], "room.ply", None])
def test_what_is_not_a_list_of_scenes_is_refused(scenes):
    with pytest.raises(gn.SplatError, match="Scene"):
        gn.Renderer(scenes, "numpy")
