"""The frame rate, on a pretended clock that charges for splats and pixels."""

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.backends import paced
from gsplat_nano.backends.pacing import Pacer
from gsplat_nano.backends.reference import ReferenceBackend
from tests.backends.test_cuts import CAMERA, walls

HD = gn.Camera(1920, 1080, 1000, 1000)


def simulate(pacer, frames, cost=1.0, most=1e7, noise=0.02, camera=HD):
    """Each frame's time, as a share of what it may take."""
    rng, loads = np.random.default_rng(0), []
    for _ in range(frames):
        small = pacer.reduced(camera)
        splats, pixels = min(pacer.splats_for(small), most), small.width * small.height
        seconds = cost * (2e-3 + 8e-8 * splats + 1e-8 * pixels) * np.exp(rng.normal(0, noise))
        pacer.record(seconds, small, splats)
        loads.append(seconds * pacer.fps)
    return np.array(loads)


@pytest.mark.parametrize("fps", [5, 30, 100])
@pytest.mark.parametrize("noise", [0.01, 0.08])
def test_nearly_all_frames_are_in_time_and_use_most_of_it(fps, noise):
    loads = simulate(Pacer(fps, 10**7), 1000, noise=noise)[20:]
    assert np.mean(loads <= 1) > 0.95
    assert np.median(loads) > 0.95 - 4 * noise


def test_a_machine_that_slows_down_is_followed():
    pacer = Pacer(30, 10**7)
    simulate(pacer, 50)
    assert np.mean(simulate(pacer, 50, cost=3)[3:] <= 1) > 0.95
    assert simulate(pacer, 10)[-1] > 0.8


def test_one_interrupted_frame_is_soon_forgotten():
    pacer = Pacer(30, 10**7)
    simulate(pacer, 50)
    simulate(pacer, 1, cost=100)
    assert simulate(pacer, 4).min() > 0.5


def test_a_scene_with_no_splats_to_spare_gives_up_pixels():
    pacer = Pacer(100, 0)
    assert np.mean(simulate(pacer, 100, most=0)[20:] <= 1) > 0.95
    assert 600 < pacer.reduced(HD).width < 1300


@pytest.mark.parametrize("cost", [0.01, 2, 5, 12])
def test_the_resolution_settles(cost):
    pacer, widths = Pacer(30, 0), []
    for _ in range(40):
        simulate(pacer, 1, cost, most=0, noise=0)
        widths.append(pacer.reduced(HD).width)
    assert len(set(widths[-20:])) == 1


def test_the_resolution_rises_though_no_splats_are_in_view():
    pacer = Pacer(1, 10**7)
    simulate(pacer, 20, most=0)
    assert pacer.reduced(HD) is HD


def test_a_rate_that_cannot_be_held_still_gives_pictures():
    pacer = Pacer(1e6, 10**7)
    simulate(pacer, 100)
    assert pacer.reduced(HD).width > 32


@pytest.fixture
def clock(monkeypatch):
    """Drawing takes a microsecond for each splat of the cut."""
    now, draw = [0.0], ReferenceBackend.draw

    def charged(backend, request, on_gpu):
        arrays = draw(backend, request, on_gpu)
        now[0] += 1e-6 * len(backend._objects[0].scene)
        return arrays

    monkeypatch.setattr(ReferenceBackend, "draw", charged)
    monkeypatch.setattr(paced, "perf_counter", lambda: now[0])


def test_the_first_frame_already_suits_the_rate(clock):
    renderer = gn.Renderer(walls(), "numpy", fps=300)
    renderer.render(CAMERA)
    assert 2500 < len(renderer._backend._backend._objects[0].scene) < 3500

    renderer.fps = 1
    whole = gn.Renderer(walls().with_antialiasing(), "numpy")
    np.testing.assert_array_equal(renderer.render(CAMERA), whole.render(CAMERA))
    assert renderer.fps == 1


@pytest.mark.parametrize("fps", [0, -1, float("nan"), "fast"])
def test_a_bad_rate_is_refused(fps):
    with pytest.raises(gn.SplatError, match="fps"):
        gn.Renderer(walls(), "numpy", fps=fps)


def test_an_exact_renderer_has_no_rate_to_change():
    renderer = gn.Renderer(walls(), "numpy")
    assert renderer.fps is None
    with pytest.raises(gn.SplatError, match="without fps"):
        renderer.fps = 30


def test_a_rate_whose_inverse_is_infinite_draws_everything():
    renderer = gn.Renderer(walls(), "numpy", fps=30)
    renderer.fps = 1e-320
    whole = gn.Renderer(walls().with_antialiasing(), "numpy")
    np.testing.assert_array_equal(renderer.render(CAMERA), whole.render(CAMERA))
