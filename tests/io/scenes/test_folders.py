import numpy as np
import pytest

import gsplat_nano as gn
from tests.io.scenes.samples import (
    Gltf,
    arguments_of,
    assert_refused,
    npy_parts,
    ply_bytes,
    random_columns,
    random_scene,
    sog_parts,
    written,
    zip_bytes,
)
from tests.io.sources.server import serving


def with_splats(count):
    return ply_bytes(random_columns(count))


@pytest.mark.parametrize(
    "pattern",
    ["point_cloud/iteration_{}/point_cloud.ply", "ply/point_cloud_{}.ply", "export_{}.ply"],
)
def test_the_last_checkpoint_is_found_on_disk_and_in_an_archive(tmp_path, monkeypatch, pattern):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    counts = {"7000": 7, "30000": 30, "best": 1}
    files = {f"run[1]/{pattern.format(step)}": with_splats(n) for step, n in counts.items()}
    files["run[1]/input.ply"] = files[f"other/{pattern.format(90000)}"] = with_splats(2)
    for name, data in files.items():
        written(tmp_path, data, name)
    (tmp_path / "run[1]/point_cloud/iteration_40000").mkdir(parents=True)  # never finished
    archive = written(tmp_path, zip_bytes(files), "models.zip")
    for source in (tmp_path / "run[1]", f"{archive}::run[1]"):
        scene = gn.load(source)
        assert len(scene) == 30
        assert scene.provenance.source.endswith(pattern.format(30000))


def test_a_lone_scene_is_found_but_none_is_guessed(tmp_path):
    assert_refused(tmp_path, "holds no scene")
    written(tmp_path, with_splats(3), "splat.ply")
    written(tmp_path, b"left by macOS", "._splat.ply")
    assert len(gn.load(tmp_path)) == 3
    written(tmp_path, with_splats(4), "other.ply")
    assert_refused(tmp_path, r"several scene files \(other.ply, splat.ply\)")


GLTF, MESH = Gltf(random_scene(3)), Gltf(extensionsUsed=[]).glb()
SCENE, OTHER = with_splats(3), with_splats(5)
POINTS = ply_bytes({name: np.ones(3, "f4") for name in "xyz"})
NPZ = zip_bytes(npy_parts(**arguments_of(random_scene(3))))
LAST = "point_cloud/iteration_30000"


@pytest.fixture(params=["folder", "zip", "renamed zip", "URL", "URL without ranges"])
def holding(request, tmp_path, monkeypatch):
    """Makes a source that holds the files given."""

    def make(files):
        for name, data in files.items():
            written(tmp_path, data, f"run/{name}")
        server.has_ranges = request.param == "URL"
        name = "run.sog" if request.param == "renamed zip" else "run.zip"
        archive = written(tmp_path, zip_bytes(files), name)
        if "URL" in request.param:
            return f"{server.url}/{name}"
        return tmp_path / "run" if request.param == "folder" else archive

    with serving(tmp_path, monkeypatch) as server:
        yield make


@pytest.mark.parametrize(
    "files",
    [
        {"Scene.PLY": SCENE, "readme.txt": b"text"},
        {"a/b/scene.ply": SCENE, "__MACOSX/a/b/._scene.ply": b"x", "mesh/scene.glb": b"glTF"},
        {f"{LAST}/point_cloud.ply": SCENE, f"{LAST}/pruned.ply": OTHER, "input.ply": POINTS},
        {f"run/{LAST}/point_cloud.ply".upper(): SCENE, "RUN/input.ply": POINTS},
        {f"{LAST}/garden.ply": SCENE, "point_cloud/iteration_7000/point_cloud.ply": OTHER},
        {"export_900.ply": OTHER, "export_1000.compressed.ply": SCENE},
        {"final.ply": SCENE, "input.ply": POINTS, "meta.json": b'{"steps": 7}'},
        {"exports/splat.ply": SCENE, "sparse_pc.ply": POINTS},
        {"scene/splat.ply": SCENE, "environment.ply": OTHER},
        {"environment.ply": SCENE},
        {"web/scene.glb": GLTF.glb(), "mesh.glb": MESH, "meta.json": b"{}"},
        {"a.gltf": GLTF.text("data/my%20scan.bin"), "DATA/my scan.bin": GLTF.binary},
        {"other.glb": Gltf(random_scene(4)).glb(), "scene.ply": SCENE},
        {"scene.npz": NPZ, "poses.npz": zip_bytes(npy_parts(poses=np.eye(4)))},
    ],
    ids=lambda files: next(iter(files)),
)
def test_the_one_scene_is_found(holding, files):
    assert len(gn.load(holding(files))) == 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/scene.ply": SCENE, "b/scene.ply": OTHER}, "several .*a/scene.ply, b/scene.ply"),
        ({f"{LAST}/a.ply": SCENE, f"{LAST}/b.ply": OTHER}, "several"),
        ({"a.ply": SCENE, "b.ply": OTHER[:40]}, "several"),
        ({"input.ply": POINTS}, r"no scene \(input.ply is a point cloud"),
        ({"meta.lcc": b'{"version": "5.0"}', "data.bin": b"\1", "environment.ply": OTHER}, "LCC"),
        ({"a.glb": GLTF.glb(), "b.gltf": GLTF.embedded()}, "several"),
        ({"mesh.glb": MESH}, "a mesh or a point cloud"),
        ({"scene.ksplat": b"\0\1"}, r"a \.ksplat"),
    ],
)
def test_no_other_file_stands_in_for_the_scene(holding, files, message):
    with pytest.raises(gn.SplatError, match=message):
        gn.load(holding(files))


def test_a_folders_own_scene_wins_but_an_archive_must_hold_only_one(tmp_path):
    files = {"scene.ply": SCENE, "older/scene.ply": OTHER}
    for name, data in files.items():
        written(tmp_path, data, name)
    assert len(gn.load(tmp_path)) == 3
    assert_refused(written(tmp_path, zip_bytes(files), "all.zip"), r"as in .*all\.zip::scene\.ply")


def test_a_sogs_parts_are_found_in_any_letter_case(holding):
    parts = sog_parts()
    parts["Quats.WEBP"] = parts.pop("quats.webp")
    assert len(gn.load(holding(parts))) == 14


def test_a_path_through_a_link_means_what_the_system_means(tmp_path):
    written(tmp_path, SCENE, "disk/run/scene.ply")
    written(tmp_path, OTHER, "run/scene.ply")
    (tmp_path / "disk/current").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk/current")
    assert len(gn.load(tmp_path / "link/../run")) == 3


def test_a_search_ends_in_a_folder_that_holds_itself(tmp_path):
    for name in "ab":
        (tmp_path / name).symlink_to(tmp_path)
    assert_refused(tmp_path, "too many folders")


@pytest.mark.parametrize(
    "network", ["point_cloud/iteration_7/deformation.pth", "deform/iteration_7/deform.pth"]
)
def test_a_deformation_field_is_not_taken_for_a_static_scene(tmp_path, monkeypatch, network):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    scene = "run/point_cloud/iteration_7/point_cloud.ply"
    files = {scene: with_splats(3), f"run/{network}": b"weights"}
    for name, data in files.items():
        written(tmp_path, data, name)
    archive = written(tmp_path, zip_bytes(files), "run.zip")
    for source in (tmp_path / "run", tmp_path / "run/point_cloud/iteration_7", archive):
        assert_refused(source, "canonical splats.*name this file")
    for source in (tmp_path / scene, f"{archive}::{scene}"):
        with pytest.warns(gn.SplatWarning, match="canonical splats"):
            assert len(gn.load(source)) == 3
