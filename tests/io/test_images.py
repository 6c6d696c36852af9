import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.backends.scenes import camera, splats

RGBA = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)
RGB, DEPTH = RGBA[..., :3], np.float32([[0, 1.5], [1e-5, 70]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


@pytest.mark.parametrize("image", [RGBA, RGB, RGB[::-1, :, ::-1], RGB[..., 0]])
def test_png_keeps_bytes_and_floats(image):
    for given in (image, image / 255):
        gn.save_image(given, "new/a.PNG")
        assert np.array_equal(pixels("new/a.PNG"), image)


def test_depth_files():
    gn.save_depth(DEPTH, "d.npy")
    assert np.array_equal(np.load("d.npy"), DEPTH)
    with pytest.warns(gn.SplatWarning, match="scale 927 "):
        gn.save_depth(DEPTH, "d.png", scale=1000)
    assert pixels("d.png").tolist() == [[0, 1500], [1, 0]]
    (none, middle), (near, far) = gn.colorize_depth(DEPTH).sum(axis=2)
    assert 0 == none < far < middle < near


@pytest.mark.parametrize("background", [(0, 0, 0), (1, 0.5, 1)])
def test_straight_alpha_has_the_splats_own_colour(background):
    renderer = gn.Renderer(splats([[0, 0, 3]], 0.5, 0.6, (0.2, 0.4, 0.8)), "numpy", background)
    alpha = renderer.render_rgbd(camera()).alpha
    rgba = gn.to_rgba(renderer.render(camera(), dtype=np.float32), alpha, background)
    assert np.unique(rgba[alpha > 0.01][:, :3], axis=0).tolist() == [[51, 102, 204]]
    assert np.abs(rgba[..., 3] - 255 * alpha).max() < 0.51


@pytest.mark.filterwarnings("ignore:.*does not keep alpha")
def test_video_shows_rgba_over_black():
    gn.save_video((np.full((31, 48, 4), (1, 1, 1, a)) for a in (0.0, 0.5, 1.0)), "a.mp4", fps=12)
    facts, *frames = imageio_ffmpeg.read_frames("a.mp4")
    assert (facts["size"], facts["fps"]) == ((48, 32), 12)
    assert [np.frombuffer(f, np.uint8).mean() for f in frames] == pytest.approx(
        [0, 128, 255], abs=3
    )


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("save_image", (RGBA, "old.jpg"), "no alpha"),
        ("save_image", (RGB, "a.gif"), "must end in"),
        ("save_image", ("old.png", RGB), "path comes second"),
        ("save_image", (RGB.astype(float), "old.png"), "not within 0..1"),
        ("save_image", (RGB * np.nan, "old.png"), "not within 0..1"),
        ("save_image", (RGB.astype(int), "old.png"), "uint8"),
        ("save_image", (RGB.T, "old.png"), "shape"),
        ("save_image", (gn.RGBD(RGB, DEPTH, DEPTH), "old.png"), "`.rgb`"),
        ("save_depth", (DEPTH, "old.png"), "needs a scale"),
        ("save_depth", (-DEPTH, "old.png", 1), "negative"),
        ("to_rgba", (RGB, DEPTH / 70), "height, width"),
        ("save_video", ([], "old.mp4"), "no frames"),
        ("save_video", (RGB, "old.mp4"), "RGB or RGBA"),
        ("save_video", ([RGB, RGB[:4]], "old.mp4"), r"frames\[1\] is 8x4"),
        ("save_video", ([RGB], "old.mp4", 0), "fps"),
        ("save_video", ([RGB], "old.png"), ".mp4"),
    ],
)
def test_mistakes_leave_older_files(tmp_path, call, arguments, message):
    for suffix in ("png", "jpg", "mp4"):
        (tmp_path / f"old.{suffix}").write_text("old")
    with pytest.raises(gn.SplatError, match=message):
        getattr(gn, call)(*arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3
