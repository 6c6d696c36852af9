import pytest

import gsplat_nano as gn
from gsplat_nano.io.cameras.search import cameras_of, dataparser_of
from tests.io.scenes.samples import ply_bytes, random_columns, written, zip_bytes

CHECKPOINT = "point_cloud/iteration_7/point_cloud.ply"


@pytest.mark.parametrize(
    ("scene", "cameras"),
    [
        (CHECKPOINT, "cameras.json"),
        (f"run/{CHECKPOINT}", "run/cameras.json"),
        (f"output/run/{CHECKPOINT}", "output/run/Cameras.json"),
        ("run/desk.ply", "run/desk.cameras.json"),
        ("run/desk.ply", "run/cameras.json"),
        ("desk.ply", "desk.cameras.json"),
    ],
)
def test_cameras_are_found_wherever_the_scene_lies(tmp_path, monkeypatch, scene, cameras):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = {scene: ply_bytes(random_columns(3)), cameras: b"[]", "other/cameras.json": b"[]"}
    for name, data in files.items():
        written(tmp_path, data, f"folder/{name}")
    archive = written(tmp_path, zip_bytes(files), "run.zip")
    assert cameras_of(tmp_path / "folder").name == f"{tmp_path}/folder/{cameras}"
    assert cameras_of(archive).name == f"{archive}::{cameras}"


def test_the_cameras_of_another_run_are_not_taken(tmp_path):
    written(tmp_path, ply_bytes(random_columns(3)), f"run/{CHECKPOINT}")
    written(tmp_path, b"[]", "other/cameras.json")
    assert cameras_of(tmp_path) is None


def test_a_nested_export_brings_its_dataparser_unless_a_dataset_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    dataparser = "export/dataparser_transforms.json"
    files = {"export/splat.ply": ply_bytes(random_columns(3)), dataparser: b"{}"}
    for name, data in files.items():
        written(tmp_path, data, f"folder/{name}")
    for source in (tmp_path / "folder", written(tmp_path, zip_bytes(files), "export.zip")):
        assert dataparser_of(source).name.endswith(dataparser)
    written(tmp_path, b"{}", "folder/transforms.json")
    assert dataparser_of(tmp_path / "folder") is None


@pytest.mark.parametrize("place", ["sparse/0", "desk/sparse/0", "desk"])
def test_a_zipped_dataset_opens_with_or_without_its_own_folder(tmp_path, monkeypatch, place):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = {
        f"{place}/cameras.txt": b"1 PINHOLE 64 48 70 70 32 24\n",
        f"{place}/images.txt": b"1 1 0 0 0 0 0 2 1 a.png\n\n",
        "__MACOSX/._desk": b"left by macOS",
    }
    (camera,) = gn.load_cameras(written(tmp_path, zip_bytes(files), "desk.zip"))
    assert camera.position.tolist() == [0, 0, -2]
