import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.merging.flat import merge
from gsplat_nano.shrink import simplifying
from gsplat_nano.shrink.views import choose_views
from gsplat_nano.training.loop import Interrupted
from tests.backends.scenes import splats
from tests.shrink.scenes import facing, moving, walls

SCENE = walls(2.5, -2.5)
CAMERAS = [facing(2.5, (0.3 * np.sin(turn), 0.3 * np.cos(turn), 0)) for turn in range(16)]
UNSEEN = [facing(2.5, (0.1, 0.1, 0.1))]


def psnr(small):
    return gn.compare(small, SCENE, UNSEEN, backend="numpy").psnr


def test_without_a_gpu_it_merges_for_the_cameras_and_says_so(no_gpu):
    with pytest.warns(gn.SplatWarning, match="only merged.*No GPU"):
        small = gn.simplify(SCENE, 300, CAMERAS)
    assert len(small) == 300
    assert psnr(small) > psnr(merge(SCENE, 300)) + 1


def test_fitting_improves_on_the_merge(cuda, monkeypatch):
    monkeypatch.setattr(simplifying, "STEPS", 60)
    small = gn.simplify(SCENE, 200, CAMERAS)
    assert len(small) <= 200
    assert small.opacities.max() <= 1
    assert psnr(small) > psnr(gn.simplify(SCENE, 200, CAMERAS, seconds=0)) + 1


def test_a_fit_that_is_worse_is_thrown_away(cuda, monkeypatch):
    monkeypatch.setattr(simplifying, "fit", lambda scene, *_, **__: scene[:5])
    assert len(gn.simplify(SCENE, 200, CAMERAS)) == 200


@pytest.mark.parametrize(
    ("interruption", "count"),
    [(Interrupted(SCENE), len(SCENE)), (Interrupted(SCENE[:5]), 200), (KeyboardInterrupt(), 200)],
)
def test_ctrl_c_gives_the_best_so_far(cuda, monkeypatch, interruption, count):
    def fit(*arguments, **options):
        raise interruption

    monkeypatch.setattr(simplifying, "fit", fit)
    with pytest.raises(KeyboardInterrupt) as raised:
        gn.simplify(SCENE, 200, CAMERAS)
    assert len(raised.value.scene) == count


def test_a_dynamic_scene_keeps_what_is_seen_during_the_clip():
    seen, late, never, behind = [0, 0, 3], [0.5, 0, 3], [-0.5, 0, 3], [0, 0, -3]
    scene = splats([never, seen, behind, late], opacities=[1, 0.5, 0.1, 0.5])
    scene = moving(scene, [5, 0, 0.5, 0.9], [0.2, 0.2, 9, 0.2])
    small = gn.simplify(scene, 2, CAMERAS)
    np.testing.assert_array_equal(small.at(0.7).means, scene.at(0.7).means[[1, 3]])


@pytest.mark.parametrize("cameras", [None, CAMERAS[:1], CAMERAS], ids=["none", "one", "many"])
def test_views_that_judge_are_not_fitted(cameras):
    fitted, held_out = (
        {camera.world_to_camera.tobytes() for camera in views}
        for views in choose_views(SCENE, cameras)
    )
    assert len(fitted) >= 14
    assert len(held_out) >= 2
    assert not fitted & held_out
    assert not cameras or cameras[0].world_to_camera.tobytes() in fitted


def test_cameras_that_see_nothing_are_replaced(no_gpu):
    with pytest.warns(gn.SplatWarning, match="see almost nothing"):
        views = choose_views(SCENE, [facing(10, (0, 0, 9))] * 20)
    assert len(views.fitted) == 200


@pytest.mark.parametrize("options", [{"seconds": -1}, {"seconds": np.nan}, {"cameras": []}])
def test_bad_arguments(options):
    with pytest.raises(gn.SplatError, match=next(iter(options))):
        gn.simplify(SCENE, 5, **options)


ORIENTED = gn.Scene(
    SCENE.means,
    SCENE.scales,
    SCENE.quats,
    SCENE.opacities,
    SCENE.colors,
    up=(0, 0, 1),
    camera=UNSEEN[0],
)


def test_pruning_and_merging_keep_the_camera_and_up():
    for small in (gn.prune(ORIENTED, 200), gn.simplify(ORIENTED, 200, CAMERAS, seconds=0)):
        assert small.camera is ORIENTED.camera
        np.testing.assert_array_equal(small.up, ORIENTED.up)


def test_fitting_keeps_the_camera_and_up(cuda, monkeypatch):
    monkeypatch.setattr(simplifying, "STEPS", 60)
    small = gn.simplify(ORIENTED, 200, CAMERAS)
    assert small.provenance.steps[-1].startswith("fitted")
    assert small.camera is ORIENTED.camera
    np.testing.assert_array_equal(small.up, ORIENTED.up)
