import numpy as np
import pytest

from gsplat_nano.support.arrays import unit
from gsplat_nano.views import voxel_grid
from gsplat_nano.views.samples import Sampler
from tests.views import shapes


def cast_through(scene):
    sampler, rng = Sampler(scene), np.random.RandomState(0)
    grid = voxel_grid.VoxelGrid(sampler, np.eye(3), sampler.samples(2000))
    return grid.voxel_size, grid.cast_rays(
        rng.uniform(-0.2, 0.2, (2000, 3)), unit(rng.normal(size=(2000, 3)))
    )


@pytest.mark.parametrize("make", [shapes.statue, shapes.room])
def test_empty_space_skipping_finds_the_same_depths(monkeypatch, make):
    voxel_size, skipping = cast_through(make())
    monkeypatch.setattr(voxel_grid, "_MAX_CLEARANCE", 0)
    _, stepping = cast_through(make())
    assert stepping.alpha.mean() > 0.3
    assert (
        np.isclose(skipping.median_depth, stepping.median_depth, atol=voxel_size / 2).mean() > 0.99
    )
