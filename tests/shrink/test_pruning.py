import numpy as np
import pytest

import gsplat_nano as gn
from tests.backends.scenes import splats
from tests.shrink.scenes import moving

ROW = splats(
    np.outer(np.arange(6), (1, 0, 0)),
    scales=[[1, 1, 1], [9, 9, 1e-4], [2, 2, 2], [1, 1, 1], [8, 1, 1], [1, 1, 1]],
    opacities=[0.5, 1, 0.3, 0.5, 0.4, 0.5],
)


@pytest.mark.parametrize(
    ("score", "kept"), [("importance", [0, 2, 4]), ("opacity", [0, 1, 3]), ("stride", [0, 2, 4])]
)
def test_keeps_the_best_in_their_order(score, kept):
    assert gn.prune(ROW, 3, score).means[:, 0].tolist() == kept


def test_a_dynamic_scene_is_scored_over_the_clip():
    scene = moving(splats(np.eye(3), opacities=[1, 1, 0.3]), [0.5, 9, 0.5], [0.01, 1, 1])
    pruned = gn.prune(scene, 1)
    np.testing.assert_array_equal(pruned.at(0.2).means, scene.at(0.2).means[2:])


@pytest.mark.parametrize("shrink", [gn.prune, gn.simplify])
def test_counts(shrink):
    assert shrink(ROW, 6) is shrink(ROW, 10**9) is ROW
    for count in (0, -1, 2.5, "3", True, None):
        with pytest.raises(gn.SplatError, match="count must be"):
            shrink(ROW, count)
    with pytest.raises(gn.SplatError, match="must be a Scene"):
        shrink("scene.ply", 3)


def test_unknown_score():
    with pytest.raises(gn.SplatError, match="importance, opacity, stride"):
        gn.prune(ROW, 3, "size")
