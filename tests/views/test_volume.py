import numpy as np
import pytest

from gsplat_nano.support.arrays import unit
from gsplat_nano.views import volume
from gsplat_nano.views.samples import Sampler
from tests.views import shapes


def sight_through(scene):
    sampler, rng = Sampler(scene), np.random.RandomState(0)
    fog = volume.Volume(sampler, np.eye(3), sampler.samples(2000))
    return fog.cell, fog.look(rng.uniform(-0.2, 0.2, (2000, 3)), unit(rng.normal(size=(2000, 3))))


@pytest.mark.parametrize("make", [shapes.statue, shapes.room])
def test_rays_that_leap_meet_what_single_steps_meet(monkeypatch, make):
    cell, leaping = sight_through(make())
    monkeypatch.setattr(volume, "_MAX_CLEARANCE", 0)
    _, stepping = sight_through(make())
    assert stepping.cover.mean() > 0.3
    assert np.isclose(leaping.clear, stepping.clear, atol=cell / 2).mean() > 0.99
