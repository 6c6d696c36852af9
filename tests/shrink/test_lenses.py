"""`simplify`, `compare` and `benchmark`, with cameras that are not plain pinholes."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.shrink import simplifying
from gsplat_nano.shrink.views import as_pinholes
from gsplat_nano.views.geometry import off_centre
from tests.lenses.cameras import cameras
from tests.shrink.scenes import facing, walls

SCENE = walls(1.2)
POSES = [facing(2.5, (0.2 * np.sin(t), 0.2 * np.cos(t), 0)).camera_to_world for t in range(17)]
LENSES = cameras(48)


@pytest.mark.parametrize("name", ["barrel", "fisheye", "panorama", "orthographic"])
def test_fitting_improves_on_the_merge(cuda, monkeypatch, name):
    monkeypatch.setattr(simplifying, "STEPS", 150)
    unseen, *views = map(LENSES[name].with_pose, POSES)
    fitted, merged = (gn.simplify(SCENE, 100, views, seconds) for seconds in (120, 0))
    assert fitted.provenance.steps[-1].startswith("fitted")
    scores = [gn.compare(each, SCENE, [unseen], backend="numpy").psnr for each in (fitted, merged)]
    assert scores[0] > scores[1] + 0.5


def test_a_distorted_cameras_corners_are_fitted():
    camera = LENSES["barrel"]
    (view,) = as_pinholes([camera])
    assert off_centre(view, camera.unproject(np.ones((32, 48))).reshape(-1, 3)).max() <= 1


def test_many_panoramas_give_few_views_in_all_directions():
    views = as_pinholes([LENSES["panorama"]] * 256)
    assert len(views) == 256
    assert len({tuple(view.world_to_camera[2].round()) for view in views}) == 6


def test_pixels_without_a_ray_are_not_scored():
    camera = LENSES["folding"]
    scores = gn.compare(SCENE[:0], SCENE, [camera], backend="numpy")
    picture = gn.Renderer(SCENE, "numpy").render(camera)
    has_ray = np.isfinite(camera.unproject(np.ones((32, 48)))[..., 0])
    assert scores.mae == pytest.approx(picture[has_ray].mean()) != picture.mean()


@pytest.mark.parametrize("name", ["barrel", "fisheye", "panorama", "orthographic"])
def test_benchmark_holds_a_rate(name):
    near = walls(0.6)[::4]
    report = gn.benchmark(near, [LENSES[name]], height=24, seconds=0.01, fps=0.01, backend="numpy")
    assert report["max_splats"] == len(near) and report["views"][0]["median_ms"] > 0
