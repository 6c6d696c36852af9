import numpy as np
import pytest

import gsplat_nano as gn
from tests.data import data_scene
from tests.views import shapes


@pytest.mark.parametrize("make", [shapes.statue, shapes.room])
def test_close_ups_are_nearer_and_still_show_the_scene(make):
    scene = make()
    renderer, distances = gn.Renderer(scene, "numpy"), []
    for close_ups in (False, True):
        cameras = gn.find_cameras(scene, 12, up=(0, 0, 1), width=48, close_ups=close_ups)
        frames = [renderer.render_rgbd(camera) for camera in cameras]
        assert min(frame.alpha.mean() for frame in frames) > 0.2
        distances.append(np.sort([np.median(f.depth[f.depth > 0]) for f in frames])[3])
    assert distances[1] < 0.8 * distances[0]


def test_no_close_up_touches_the_object():
    plant = data_scene("formats/plant.splat")
    for camera in gn.find_cameras(plant, 60, close_ups=True):
        assert np.linalg.norm(plant.means - camera.position, axis=1).min() > 0.05 * plant.radius
