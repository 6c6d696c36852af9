import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.training.poses.worker.pairs import pairs_to_match
from gsplat_nano.training.poses.worker.parallax import is_from_one_spot


def test_pairs_close_a_loop_and_grow_with_the_count():
    features = np.random.default_rng(0).integers(0, 255, (1000, 128), np.uint8)
    pairs = pairs_to_match(100, lambda index: np.roll(features, -10 * index, axis=0)[:150])
    assert {(0, 1), (0, 99), (2, 98)} <= set(pairs)
    assert (0, 50) not in pairs and len(pairs) < 100 * 17
    assert len(pairs_to_match(20, None)) == 190
    assert (0, 1) in pairs_to_match(40, lambda _: features[:0])


@pytest.mark.parametrize("step", [0, 0.3])
def test_a_turn_on_one_spot_is_told_from_a_step(step):
    rng = np.random.default_rng(0)
    points = rng.uniform((-1, -1, 4), (1, 1, 7), (100, 3))
    views = [((0, 0, 0), (0, 0, 1)), ((step, 0, 0), (0.3, 0.1, 1))]
    cameras = [gn.Camera.look_at(*view, (0, -1, 0), 1000, 1000, 60) for view in views]
    pair = [
        camera.project(points) / 1000 - 0.5 + rng.normal(0, 5e-4, (100, 2)) for camera in cameras
    ]
    assert is_from_one_spot([pair]) == (step == 0)
