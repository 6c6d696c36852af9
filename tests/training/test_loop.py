"""Fitting, on scenes small enough for the kernels to run on the CPU."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda.backward import blend_weights
from gsplat_nano.backends.cuda.optimizer import Optimizer
from gsplat_nano.backends.cuda.structs import Step
from gsplat_nano.io.datasets import Dataset
from gsplat_nano.training.loop import Interrupted, fit
from gsplat_nano.training.schedules import REFINING
from tests.agreement import psnr
from tests.backends.scenes import camera, draw, splats

RNG = np.random.default_rng(0)
CORNERS = 0.45 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
TRUTH = gn.Scene(
    CORNERS,
    RNG.uniform(0.12, 0.3, (4, 3)),
    RNG.normal(size=(4, 4)),
    RNG.uniform(0.6, 0.9, 4),
    RNG.uniform(0.2, 1, (4, 3)),
)
EYES = [3 * eye / np.linalg.norm(eye) for eye in RNG.normal(size=(15, 3))]
CAMERAS = [gn.Camera.look_at(eye, (0, 0, 0), (0, 0, 1), 24, 24, 45) for eye in EYES]
IMAGES = [draw(TRUTH, cam) for cam in CAMERAS]
FITTED, UNSEEN = (CAMERAS[:12], IMAGES[:12]), list(zip(CAMERAS[12:], IMAGES[12:]))
GUESS = splats(CORNERS + RNG.normal(0, 0.1, (4, 3)), 0.2, 0.5, 0.5)


def unseen_psnr(scene):
    return np.mean([psnr(draw(scene, cam), image) for cam, image in UNSEEN])


def test_a_known_scene_is_recovered_from_its_own_renders(cuda):
    found = fit(GUESS, *FITTED, splats=4, steps=500, schedule=REFINING)
    assert unseen_psnr(GUESS) < 25
    assert unseen_psnr(found) > 45
    np.testing.assert_allclose(found.means, TRUTH.means, atol=0.01)
    np.testing.assert_allclose(np.sort(found.scales), np.sort(TRUTH.scales), atol=0.02)


def test_useless_splats_move_to_where_the_error_is(cuda):
    """One splat covers two corners, and the fourth starts invisible and far away."""
    means = [CORNERS[0], CORNERS[1], CORNERS[2:].mean(axis=0), [9, 9, 9]]
    start = splats(
        means, [[0.2] * 3, [0.2] * 3, [0.2, 0.4, 0.4], [0.2] * 3], [0.5, 0.5, 0.5, 0.001], 0.5
    )
    moved = fit(start, *FITTED, splats=4, steps=500, schedule=REFINING)
    stuck = fit(start, *FITTED, splats=4, steps=500, schedule=REFINING._replace(densify_until=0))
    assert (len(moved), len(stuck)) == (4, 3)
    assert unseen_psnr(moved) > unseen_psnr(stuck) + 3


@pytest.mark.parametrize("has_points", [True, False])
def test_train_fills_its_budget_and_learns(cuda, has_points):
    points = CORNERS[np.arange(120) % 4] + RNG.normal(0, 0.15, (120, 3))
    dataset = Dataset(*FITTED, *((points, np.full((120, 3), 0.5)) if has_points else ()))
    steps = []
    scene = gn.train(dataset, splats=60, steps=350, progress=steps.append)
    assert sum(steps) == 350
    assert 30 < len(scene) <= 60
    assert scene.sh_degree == 3
    assert unseen_psnr(scene) > unseen_psnr(TRUTH[:0]) + 6


def test_train_goes_on_from_a_scene(cuda):
    dataset = Dataset(*FITTED)
    scene = gn.train(dataset, splats=8, steps=100, start=TRUTH)
    assert unseen_psnr(scene) > unseen_psnr(gn.train(dataset, splats=8, steps=100)) + 10
    assert unseen_psnr(gn.train(dataset, splats=8, steps=100, start=GUESS)) > unseen_psnr(GUESS) + 2
    assert len(scene) > len(TRUTH) and scene.sh_degree == 3
    with pytest.warns(gn.SplatWarning, match="see none of the scene"):
        gn.train(dataset, splats=8, steps=1, start=splats(CORNERS + 100, 0.2, 0.5, 0.5))


def test_points_that_the_cameras_cannot_see_are_reported(cuda):
    dataset = Dataset(*FITTED, RNG.normal(100, 1, (200, 3)), np.zeros((200, 3)))
    with pytest.warns(gn.SplatWarning, match="same reconstruction"):
        gn.train(dataset, splats=50, steps=1)


def test_a_price_on_area_leaves_hidden_splats_alone(cuda):
    """Otherwise they would fade, and leave holes in views that were not fitted."""
    walls = [[0, 0, 2 + n / 10] for n in range(4)]
    scene = splats([*walls, [0, 0, 40]], [[9] * 3] * 4 + [[2] * 3], 0.99, 0.5)
    cam, schedule = camera(16, 16), REFINING.with_area_penalty(1e-3)
    found = fit(scene, [cam], [draw(scene, cam)], splats=5, steps=3, schedule=schedule)
    assert found.opacities[0] != scene.opacities[0]
    assert found.opacities[4] == scene.opacities[4]


def test_ctrl_c_keeps_what_was_learned(cuda):
    steps = []

    def progress(count):
        steps.append(count)
        if len(steps) == 60:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as interruption:
        fit(GUESS, *FITTED, splats=4, steps=500, schedule=REFINING, progress=progress)
    assert unseen_psnr(interruption.value.scene) > unseen_psnr(GUESS) + 5


def test_time_runs_the_schedule_through(cuda, monkeypatch):
    clock, steps = iter(range(1000)), []
    monkeypatch.setattr("gsplat_nano.training.loop.monotonic", lambda: next(clock))
    fit(GUESS, *FITTED, splats=4, steps=10**9, schedule=REFINING, seconds=20, progress=steps.append)
    assert len(steps) == 19


def test_wild_splats_and_steps_never_give_nan(cuda):
    scales = [[0, 0, 0], [1e-20, 1, 1], [1e6] * 3, [1e18, 1e-18, 1], [0.2] * 3]
    wild = splats(np.vstack([CORNERS, [CAMERAS[0].position]]), scales, [1, 0.5, 0.01, 1, 1], 0.5)
    first = Step(*(100 * value for value in REFINING.first))
    scene = fit(wild, *FITTED, splats=9, steps=120, schedule=REFINING._replace(first=first))
    assert all(np.isfinite(values).all() for values in (scene.means, scene.scales, scene.sh))


def test_steps_whose_pairs_do_not_fit_change_nothing_and_make_room(cuda):
    scene, cam = (
        splats(RNG.uniform((-1, -1, 2), (1, 1, 6), (7000, 3)), 5, 0.9, 0.5),
        camera(640, 384),
    )
    optimizer = Optimizer(scene, [cam], [np.zeros((384, 640, 3), np.uint8)])
    step = Step(squared_weight=1, color_lr=0.1, largest_scale=10, sh_terms=1)
    for has_room in (False, True):
        optimizer.step(0, step)
        assert optimizer.take_abs_gradients()[0].any() == has_room
        assert (optimizer.scene().colors.min() < 0.45) == has_room


def test_a_view_beyond_the_gpu_is_skipped_with_a_warning(cuda, monkeypatch):
    monkeypatch.setattr("gsplat_nano.backends.cuda.buffers._BLENDS_PER_MULTIPROCESSOR", 0)
    scene, cam = splats(RNG.uniform((-1, -1, 2), (1, 1, 6), (900, 3)), 5, 0.9, 0.5), camera()
    with pytest.warns(gn.SplatWarning, match="views were skipped"):
        assert not blend_weights(scene, [cam]).any()


def test_a_short_run_fills_its_budget(cuda):
    assert len(gn.train(Dataset(*FITTED), splats=80, steps=30)) > 70


def test_a_budget_beyond_the_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("gsplat_nano.training.free_bytes", lambda: 1.5e9)
    with pytest.raises(gn.SplatError, match="at most 1,000,000"):
        gn.train("unread", splats=2_000_000)


def test_pictures_must_suit_their_cameras(cuda):
    with pytest.raises(gn.SplatError, match="of its own size"):
        fit(GUESS, CAMERAS[:1], [IMAGES[0][:9]], splats=4, steps=1, schedule=REFINING)
    with pytest.raises(gn.SplatError, match="an image for each camera"):
        gn.train(Dataset(CAMERAS, IMAGES[:4]))


def test_without_a_gpu_train_says_so_before_reading_anything(no_gpu, tmp_path):
    with pytest.raises(gn.SplatError, match="No GPU"):
        gn.train(tmp_path / "absent")
