from dataclasses import replace

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.quality import metrics
from tests.io import datasets
from tests.io.datasets import SCENE
from tests.views.shapes import drifting

HALF = SCENE[::2]
CAMERAS = datasets.cameras(3)
AWAY = gn.Camera.look_at((0, 0, 9), (0, 0, 10), (0, 1, 0), 40, 30, 60)


def test_scores_are_means_over_the_views(backend):
    result = gn.compare(HALF, SCENE, CAMERAS, backend=backend)
    for view, camera in zip(result.views, CAMERAS):
        image, full = (gn.Renderer(each, backend).render_rgbd(camera) for each in (HALF, SCENE))
        scores = (f(image.rgb, full.rgb) for f in (metrics.psnr, metrics.mean_error, metrics.ssim))
        assert view == (camera.name, *scores, pytest.approx(full.alpha.mean()), True)
    for name in ("psnr", "mae", "ssim", "coverage"):
        means = np.mean([getattr(view, name) for view in result.views])
        assert getattr(result, name) == pytest.approx(means)


def test_an_empty_view_does_not_flatter():
    with pytest.warns(gn.SplatWarning, match="1 of 4 views show almost nothing"):
        result = gn.compare(HALF, SCENE, [*CAMERAS, AWAY])
    assert result.psnr == gn.compare(HALF, SCENE, CAMERAS).psnr < 30
    assert (result.views[-1].coverage, result.views[-1].is_counted) == (0, False)
    with pytest.warns(gn.SplatWarning, match="scores mean nothing"):
        assert gn.compare(HALF, SCENE, [AWAY]).coverage == 0


def test_a_scene_that_vanished_is_counted(tmp_path):
    datasets.write_colmap(tmp_path)
    assert gn.compare(SCENE, tmp_path).psnr > 50
    assert gn.compare(SCENE[:0], SCENE, CAMERAS).psnr < 15
    result = gn.compare(SCENE[:0], tmp_path)
    assert (result.psnr < 15, result.coverage, result.views[0].is_counted) == (True, 0, True)


def test_sheet_shows_scene_reference_and_difference():
    sheet = gn.compare(HALF, SCENE, [CAMERAS[0], CAMERAS[1].resized(32)]).sheet()
    assert sheet.shape == (48 + 24, 3 * 64, 3)
    image, full = (gn.Renderer(each).render_rgbd(CAMERAS[0]).rgb for each in (HALF, SCENE))
    np.testing.assert_array_equal(
        sheet[:48], np.hstack([image, full, abs(image.astype(int) - full)])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SCENE, SCENE, []), "one Camera or more"),
        ((SCENE, SCENE, "cameras.json"), "load_cameras"),
        ((SCENE, 3, CAMERAS), "reference must be"),
        (("scene.ply", SCENE, CAMERAS), "scene must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(gn.SplatError, match=message):
        gn.compare(*arguments)


def test_a_scene_file_is_not_taken_for_broken_cameras(tmp_path):
    gn.save(SCENE, tmp_path / "scene.ply")
    with pytest.raises(gn.SplatError, match="is a scene, `load` it"):
        gn.compare(SCENE, tmp_path / "scene.ply")


def test_each_camera_is_drawn_at_its_own_time_unless_one_is_given():
    clip, cameras = drifting(SCENE), [replace(CAMERAS[0], time=0.6)]
    assert gn.compare(clip, clip.at(0.6), cameras).psnr > 50
    assert gn.compare(clip, clip.at(0.6), cameras, time=0).psnr < 30
