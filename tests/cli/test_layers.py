"""Alpha and depth from the render command."""

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
from tests.cli.test_render import run

CAMERA = gn.Camera(64, 48, 60, 60, 32.5, 24.5)
CENTRE, CORNER = (24, 32), (0, 0)
RENDER = "render scene.ply --cameras views.json"


def save_scene(depths, opacities, color=(0.2, 0.4, 0.8)):
    """Flat splats that face the camera on its axis, each with a spread of 3 pixels."""
    means, scales = [(0, 0, z) for z in depths], [(z / 20, z / 20, 1e-5) for z in depths]
    count = len(depths)
    scene = gn.Scene(means, scales, [(1, 0, 0, 0)] * count, opacities, [color] * count)
    gn.save(scene, "scene.ply")


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image).astype(int)


@pytest.fixture(autouse=True)
def veil_before_a_wall(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save_cameras([CAMERA, CAMERA], "views.json")
    save_scene([1, 5], [0.6, 0.999])


def test_rgba_is_not_premultiplied():
    save_scene([2], [0.5])
    assert "Warning" not in run(f"{RENDER} --alpha -o out.png")
    rgba = pixels("out.png")
    assert abs(rgba[CENTRE][3] - 127.5) < 1 and rgba[CORNER][3] == 0
    assert (rgba[rgba[..., 3] > 0][:, :3] == (51, 102, 204)).all()  # to the faintest edge


@pytest.mark.parametrize(("option", "depth"), [("", 1), ("--depth-kind expected", 2.59)])
def test_depth_as_floats(option, depth):
    run(f"{RENDER} -o out.png --depth depth.npy {option}")
    saved = np.load("depth.npy")
    assert (saved.dtype, saved.shape, saved[CORNER]) == (np.float32, (48, 64), 0)
    assert saved[CENTRE] == pytest.approx(depth, abs=0.01)
    assert (pixels("out.png") == gn.Renderer(gn.load("scene.ply"), "numpy").render(CAMERA)).all()


def test_16_bit_depth_in_a_folder(tmp_path):
    assert "Warning" not in run(f"{RENDER} -o rgb/ --depth depth/ --depth-scale 13000")
    colors, depths = (sorted((tmp_path / name).iterdir()) for name in ("rgb", "depth"))
    assert [path.name for path in depths] == [path.name for path in colors] and len(depths) == 2
    assert set(pixels(depths[1]).flat) == {0, 13000, 65000}
    assert pixels(colors[1]).shape == (48, 64, 3)


def test_16_bit_depth_neither_wraps_nor_vanishes():
    output = run(f"{RENDER} -o out.png --depth depth.png --depth-scale 20000")
    assert "beyond 3.277" in output and "--depth-scale 13000 " in output
    assert set(pixels("depth.png").flat) == {0, 20000}
    run(f"{RENDER} -o out.png --depth depth.png --depth-scale 0.1")
    assert pixels("depth.png")[CENTRE] == 1


def test_depth_as_colors():
    run(f"{RENDER} -o out.png --depth depth.png --depth-colors")
    brightness = pixels("depth.png").sum(axis=2)
    assert brightness[CENTRE] > brightness[24, 35] > brightness[CORNER] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o a.jpg --alpha", "needs PNG"),
        ("-o a.png --alpha --background red", "no --background"),
        ("-o a.png --depth d.png", "with --depth-scale"),
        ("-o a.png --depth d.jpg --depth-scale 1", "with --depth-scale"),
        ("-o a.png --depth d.png --depth-scale 0", "above zero"),
        ("-o a.png --depth d.png --depth-scale 1 --depth-colors", "not both"),
        ("-o a.png --depth-scale 1", "where the depth goes"),
        ("-o a/ --depth d.npy", "both be folders"),
        ("-o a/ --depth ./a --depth-colors", "overwrite colour"),
    ],
)
def test_bad_options_write_nothing(options, cause, tmp_path):
    assert cause in run(f"{RENDER} {options}", succeeds=False)
    assert len(list(tmp_path.iterdir())) == 2
