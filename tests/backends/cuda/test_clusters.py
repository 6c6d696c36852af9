"""Runs of splats that are culled together."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends.cuda import structs
from gsplat_nano.backends.cuda.constants import CLUSTER_SPLATS
from tests.agreement import assert_same_picture
from tests.backends.scenes import camera, draw, pose, random_fields, splats
from tests.lenses.cameras import cameras

CAMERAS = {
    "pinhole": camera(),
    "narrow": gn.Camera(96, 64, 900, 900),
    "off centre": gn.Camera(96, 64, 60, 90, -20, 100),
    "tiny": gn.Camera(3, 2, 2, 2),
    **cameras(),
}


def clumps(count=150, seed=0):
    """One cluster each, of many sizes, on all sides of the origin."""
    rng = np.random.default_rng(seed)
    offsets = rng.normal(size=(count, CLUSTER_SPLATS, 3)) * rng.lognormal(-2.5, 1, (count, 1, 1))
    means = (rng.normal(0, 2, (count, 1, 3)) + offsets).reshape(-1, 3)
    return gn.Scene(**{**random_fields(len(means), seed, size=0.01), "means": means})


def clusters_of(renderer):
    (arrays,) = renderer._backend._pipeline.records.arrays.values()
    return arrays["clusters"], arrays["bounds"]


@pytest.mark.parametrize("scale", [0.3, 1, 4])
@pytest.mark.parametrize("name", CAMERAS)
def test_no_splat_is_lost_with_its_cluster(cuda, name, scale):
    """A cluster whose spread is vast is never culled."""
    renderer, poses = gn.Renderer(clumps(), cuda), [pose((0, 0, 0.5), (1, 2, 3), scale)]

    def visible():
        renderer.render(CAMERAS[name], poses=poses)
        return renderer.stats.visible

    by_clusters, clusters = visible(), clusters_of(renderer)[0]
    spread = structs.CLUSTER.offset("spread") // 4
    clusters.view(np.float32)[:, spread] = 1e30
    assert by_clusters == visible() > 0


def test_a_cluster_out_of_view_is_not_read(cuda):
    """Its splats are moved into view behind the renderer's back."""
    scene = splats([[0, 0, -5]] * CLUSTER_SPLATS + [[0, 0, 5]], 0.2)
    renderer = gn.Renderer(scene, cuda)
    clusters_of(renderer)[1].view(np.float32)[:CLUSTER_SPLATS, 2] = 5
    renderer.render(camera())
    assert renderer.stats.visible == 1


def test_a_far_outlier_does_not_hide_its_cluster(cuda):
    scene = splats([[0, 0, 3], [0, 3e37, -1e37], [0.2, 0, 2]], 0.2)
    assert_same_picture(draw(scene, camera(), cuda, near=0.2), draw(scene, camera(), near=0.2))
