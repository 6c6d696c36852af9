import resource
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from tests.cli.test_making import run
from tests.io import datasets

RENDER = "render scene.ply --backend numpy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(datasets.SCENE, "scene.ply")
    gn.save_cameras(datasets.cameras(2), "views.json")
    datasets.write_synthetic(tmp_path / "ns", "val")
    datasets.write_colmap(tmp_path / "photos")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(line, cause):
    before = contents()
    (message,) = run(line, 1).output.splitlines()
    assert cause in message
    assert contents() == before


@contextmanager
def file_size_limit(size):
    """As `ulimit -f`, which cuts a write short as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


every_output = pytest.mark.parametrize(
    "line",
    [
        *(f"{RENDER} --cameras views.json -o out.{suffix}" for suffix in ("jpg", "png")),
        f"{RENDER} --cameras views.json --seconds 0.1 -o out.mp4",
        f"{RENDER} --cameras views.json -o colour.png --depth out.npy",
        "compare scene.ply photos --backend numpy --sheet out.jpg",
        "demo --backend numpy --width 64 -o out.jpg",
        *(f"convert scene.ply out.{suffix}" for suffix in ("ply", "spz", "splat")),
    ],
)


@every_output
def test_a_disk_that_lacks_one_byte(line):
    run(line)
    name = line.split()[-1]
    with file_size_limit(Path(name).stat().st_size - 1):
        assert_refused(line, name)


def test_cameras_on_a_full_disk():
    before = contents()
    with file_size_limit(100), pytest.raises(OSError, match=r"views\.json"):
        gn.save_cameras(datasets.cameras(3), "views.json")
    assert contents() == before


@every_output
def test_a_write_protected_output_or_a_loop_of_links(line):
    output = Path(line.split()[-1])
    output.touch(0o444)
    assert_refused(line, f"{output} is write-protected")
    output.unlink()
    output.symlink_to(output.name)
    assert_refused(line, f"{output} leads into a loop")


@pytest.mark.parametrize(
    ("cameras", "output"),
    [
        ("ns", "ns/val/04.png"),
        ("ns/transforms_val.json", "ns/train/00.png"),
        ("ns/transforms_train.json", "ns/masks/unlisted.png"),
        ("ns", "ns/capture.mp4"),
        ("photos/sparse/0", "photos/images/unregistered.png"),
        ("photos/sparse/0/images.bin", "photos/images_4/00.jpg"),
        ("photos", "a.png --depth photos/depths/00.npy"),
        ("views.json", "photos/images/01.png"),
    ],
)
def test_nothing_of_a_dataset_is_overwritten(cameras, output):
    path = Path(output.split()[-1])
    path.parent.mkdir(exist_ok=True)
    shutil.copy("ns/train/01.png", path)
    assert_refused(f"{RENDER} --cameras {cameras} -o {output}", "input")


def test_photographs_that_were_drawn_or_lie_behind_links_are_kept_too():
    run(f"{RENDER} --cameras views.json -o drawn.png")
    shutil.copy("drawn.png", "ns/val/04.png")
    assert_refused(f"{RENDER} --cameras ns -o ns/val/04.png", "input")
    Path("photos/images").rename("elsewhere")
    Path("photos/images").symlink_to("../elsewhere")
    Path("elsewhere/unregistered.png").touch()
    assert_refused(f"{RENDER} --cameras photos -o elsewhere/unregistered.png", "input")


def test_a_datasets_points_are_not_overwritten():
    Path("ns/points3d.ply").touch()
    line = "simplify scene.ply --cameras ns/transforms_train.json -o ns/points3d.ply"
    assert_refused(line, "input")


@pytest.mark.parametrize(
    "output", ["ns/00.png", "ns/a.jpg", "ns/a.mp4 --seconds 0.1", "ns/rgb/ --depth ns/depth/"]
)
def test_earlier_outputs_in_a_dataset_are_replaced(output):
    run(f"{RENDER} --cameras ns -o {output}")
    before = contents()
    run(f"{RENDER} --cameras ns -o {output} --width 32")
    assert contents().keys() == before.keys() and contents() != before
    assert all(np.load(path).shape == (24, 32) for path in Path().rglob("*.npy"))
