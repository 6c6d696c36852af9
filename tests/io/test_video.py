import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import psnr
from tests.io.videos import WITH_ALPHA, delays_ms, over_white, rgba_frames

pytestmark = pytest.mark.filterwarnings("ignore::gsplat_nano.errors.SplatWarning")
ORANGE = (250, 160, 40)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def disc(index, softness=2):
    """It moves to the right, over transparent black."""
    y, x = np.mgrid[:48, :96]
    alpha = np.clip((13 - np.hypot(x - 17 - 3 * (index % 20), y - 24)) / softness, 0, 1)
    return np.dstack([np.multiply.outer(alpha > 0, ORANGE), 255 * alpha]).astype(np.uint8)


def losses(*arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", gn.SplatWarning)
        gn.save_video(*arguments)
    return " ".join(str(each.message) for each in caught if each.category is gn.SplatWarning)


@pytest.mark.parametrize("softness", [0.01, 3])
@pytest.mark.parametrize("name", WITH_ALPHA)
def test_every_frame_keeps_its_alpha_with_no_trail_and_no_dark_fringe(name, softness):
    frames = np.array([disc(index, softness) for index in range(16)])
    gn.save_video(iter(frames), name)
    stored, alpha = rgba_frames(name), frames[..., 3].astype(int)
    assert stored.shape == frames.shape
    expected = 255 * (alpha >= 128) if name == "a.gif" else alpha
    assert abs(stored[..., 3] - expected).max() <= (24 if name == "a.webm" else 0)
    assert abs(stored[stored[..., 3] > 32][:, :3] - np.array(ORANGE)).max() <= 12


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_rgb_frames_from_one_array_that_is_filled_again(name):
    def frames():
        frame = np.empty((32, 48, 3))
        for level in range(6):
            frame[:] = level / 5
            yield frame

    assert not losses(frames(), name, 25)
    stored = rgba_frames(name)
    assert stored[..., 3].min() == 255
    np.testing.assert_allclose(stored[..., :3].mean(axis=(1, 2, 3)), np.arange(6) * 51, atol=2)


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_an_empty_frame_comes_first(name):
    gn.save_video([0 * disc(0), disc(1), 0 * disc(0)], name)
    assert (rgba_frames(name)[..., 3].max(axis=(1, 2)) > 128).tolist() == [False, True, False]


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_frames_are_not_held(name, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    frame = np.tile(disc(0), (3, 2, 1))
    gn.save_video([frame], name)  # for its imports
    tracemalloc.start()
    try:
        gn.save_video((frame + 0 for _ in range(100)), name)
        assert tracemalloc.get_traced_memory()[1] < 30 * frame.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "fps", "delays", "loss"),
    [
        ("a.gif", 25, [40] * 6, ""),
        ("a.gif", 30, [30, 40, 30] * 2, "30 or 40 ms"),
        ("a.gif", 100, [20] * 3, "one frame in 2"),
        ("a.webp", 30, [33, 34, 33] * 2, ""),
        ("a.webp", 120, [17, 16, 17], "one frame in 2"),
    ],
)
def test_rounded_delays_keep_the_length(name, fps, delays, loss):
    lost = losses([disc(index, 0.001) for index in range(6)], name, fps)
    assert delays_ms(name) == delays
    assert loss in lost and bool(lost) == bool(loss)


def test_a_gif_follows_changing_colours_and_keeps_black_opaque():
    y, x = np.mgrid[:64, :64]
    ramps = np.dstack([4 * x, 4 * y, 0 * x]).astype(np.uint8)
    frames = np.array([np.dstack([np.roll(ramps, n, 2), 255 * (x < 60)]) for n in range(3)], "u1")
    assert "255 colours" in losses(frames, "a.gif", 25)
    stored = rgba_frames("a.gif")
    assert (stored[..., 3] == frames[..., 3]).all()
    assert psnr(over_white(stored), over_white(frames)) > 32


def test_a_gif_of_255_colours_is_exact():
    frame = np.random.default_rng(0).integers(0, 30, (15, 17, 3), np.uint8)
    assert not losses([frame], "a.gif", 25)
    assert (rgba_frames("a.gif")[0, ..., :3] == frame).all()


def test_lost_alpha_is_named():
    assert "partial alpha" in losses([disc(0)], "a.gif", 25)
    assert "over black" in losses([disc(0)], "a.mp4")
    assert not losses([disc(0) | np.uint8([0, 0, 0, 255])], "a.mp4")


def test_older_frames_in_a_folder_are_pointed_out():
    assert not losses([disc(0)] * 3, Path("frames"))
    assert "000002.png" in losses([disc(0)] * 2, "frames")


@pytest.mark.parametrize("name", ["a.webp", "a.gif", "a.webm"])
def test_a_bad_frame_keeps_the_older_file(name):
    Path(name).write_text("older")
    with pytest.raises(gn.SplatError, match="one size"):
        gn.save_video([disc(0)] * 4 + [disc(0)[:8]], name)
    assert [path.read_text() for path in Path().iterdir()] == ["older"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([np.zeros((1, 16384, 3))], "a.webp"), "16,383"),
        (([disc(0)], "a.gif", 0.001), "655 seconds"),
        (([disc(0), disc(0)[..., :3]], "a.webm"), "all RGB"),
    ],
)
def test_limits(arguments, cause):
    with pytest.raises(gn.SplatError, match=cause):
        gn.save_video(*arguments)
    assert not list(Path().iterdir())
