import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import psnr
from tests.cli.test_render import folder, run  # noqa: F401
from tests.io.videos import WITH_ALPHA, over_white, rgba_frames

pytestmark = pytest.mark.filterwarnings("ignore:.*does not keep")
SHORT = "--width 96 --height 96 --seconds 1 --fps 5"


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_a_program_makes_the_same_turntable(name):
    output = run(f"render scene.ply --alpha --path orbit --fov 30 {SHORT} -o {name}")
    assert "5 frames of 96x96" in output
    scene = gn.load("scene.ply").with_antialiasing()
    cameras = gn.camera_path(scene, 5, "orbit", width=96, height=96, fov=30)
    gn.save_video(map(gn.Renderer(scene, "numpy").render_rgba, cameras), f"own/{name}", 5)
    frames = rgba_frames(name)
    assert len(frames) == 5 and (frames == rgba_frames(f"own/{name}")).all()
    assert frames[:, 0, 0, 3].max() <= (name == "a.webm")  # whose alpha is lossy
    assert frames[..., 3].max() > 250
    assert psnr(over_white(frames[-1]), over_white(frames[0])) < 30  # the loop repeats no frame


def test_a_folder_of_frames_with_depth():
    run(f"render scene.ply {SHORT} --format jpg -o rgb/ --depth depth/")
    names = [sorted(path.name for path in Path(each).iterdir()) for each in ("rgb", "depth")]
    assert names == [[f"00000{n}.{suffix}" for n in range(5)] for suffix in ("jpg", "npy")]
    assert np.load("depth/000004.npy").max() > 1


@pytest.mark.parametrize("name", WITH_ALPHA)
def test_only_an_earlier_output_is_replaced_in_an_input_folder(name):
    Path("run").mkdir()
    shutil.copy("scene.ply", "run/point_cloud.ply")
    for _ in range(2):
        run(f"render run {SHORT} -o run/{name}")
    Path("run", name, "000003.png" * name.endswith("/")).write_text("the user's own")
    assert "input" in run(f"render run {SHORT} -o run/{name}", succeeds=False)


@pytest.mark.parametrize("name", ["a.webp", "a.gif", "frames/"])
def test_without_the_video_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert "5 frames of 95x53" in run(f"render scene.ply --width 95 --seconds 1 --fps 5 -o {name}")
    assert rgba_frames(name).shape == (5, 53, 95, 4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--fov 180", "--fov"), ("--fov nan", "fov"), ("--fov 30 --panorama", "of its own")],
)
def test_a_field_of_view_that_cannot_apply(options, cause):
    assert cause in run(f"render scene.ply {options} -o a.png", succeeds=False)
