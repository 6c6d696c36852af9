"""What holds for every camera format, and for the files that we save."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplat_nano as gn
from gsplat_nano.io.cameras import entries
from tests.agreement import assert_same_picture
from tests.data import data_path
from tests.io.cameras import files
from tests.io.cameras.files import (
    assert_same_cameras,
    picture,
    random_pose,
    ring,
    write_colmap,
    write_json,
)
from tests.io.sources.server import serving
from tests.views.shapes import cloud

pytestmark = pytest.mark.filterwarnings("error")

WRITERS = {
    "inria": lambda folder, cameras: write_json(folder / "cameras.json", files.inria(cameras)),
    "nerfstudio": lambda folder, c: write_json(folder / "transforms.json", files.transforms(c)),
    "colmap-binary": lambda folder, cameras: write_colmap(folder / "sparse/0", cameras, ".bin"),
    "colmap-text": lambda folder, cameras: write_colmap(folder / "sparse", cameras, ".txt"),
}
every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
MIRROR = np.diag([1, -1, 1, 1])


@st.composite
def camera_lists(draw):
    sides, focals = st.integers(1, 8000), st.floats(1, 1e5)
    lens = [draw(values) for values in (sides, sides, focals, focals, *[st.floats(-1e4, 1e4)] * 2)]
    seeds = draw(st.lists(st.integers(0, 2**31), min_size=1, max_size=4))
    label = draw(st.text("aé 漢_-.#1", max_size=6))
    return [
        gn.Camera(*lens, random_pose(seed, 1000), name=f"{index}{label}.jpg")
        for index, seed in enumerate(seeds)
    ]


@every_format
def test_every_format_gives_the_same_picture(write, tmp_path):
    scene, expected = cloud(300), ring()
    for source in (write(tmp_path, expected), tmp_path):
        assert_same_picture(picture(scene, gn.load_cameras(source)[2]), picture(scene, expected[2]))


@pytest.mark.parametrize("name", [*WRITERS, "ours"])
@settings(max_examples=20)
@given(cameras=camera_lists())
def test_round_trip(name, tmp_path_factory, cameras):
    folder = tmp_path_factory.mktemp(name)
    WRITERS.get(name, lambda f, c: gn.save_cameras(c, f / "cameras.json"))(folder, cameras)
    loaded = gn.load_cameras(folder)
    assert_same_cameras(loaded, cameras)
    assert [camera.name for camera in loaded] == [camera.name for camera in cameras]


def test_saved_entries_are_inrias(tmp_path):
    camera = gn.Camera.look_at((1, 2, 3), (2, 2, 3), (0, -1, 0), 64, 48, 90)
    gn.save_cameras([camera], tmp_path / "c.json")
    (entry,) = json.loads((tmp_path / "c.json").read_text())
    assert (entry["id"], entry["img_name"], entry["cx"], entry["cy"]) == (0, "00000", 32, 24)
    np.testing.assert_allclose(entry["position"], (1, 2, 3))
    np.testing.assert_allclose(np.array(entry["rotation"])[:, 2], (1, 0, 0))


def test_one_camera_saves_as_a_list_of_one(tmp_path):
    gn.save_cameras(ring()[0], tmp_path / "one.json")
    assert_same_cameras(gn.load_cameras(tmp_path / "one.json"), ring()[:1])


def test_saving_refuses_nonsense(tmp_path):
    for cameras, name in (
        ([], "a.json"),
        (None, "a.json"),
        ([1], "a.json"),
        (ring(), "a.ply"),
    ):
        with pytest.raises(gn.SplatError):
            gn.save_cameras(cameras, tmp_path / name)
        assert not (tmp_path / name).exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(encoding, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(files.inria(ring())), encoding=encoding)
    assert_same_cameras(gn.load_cameras(tmp_path / "c.json"), ring())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (files.transforms(ring(), camera_model="FISHEYE624"), "FISHEYE624 lens"),
        (files.transforms(ring(), is_fisheye=True, p1=0.1), "FISHEYE with p1 and p2"),
        (files.transforms(ring(), k4=0.1), "OPENCV with k4"),
        (files.camera_path(ring(), camera_type="vr180"), "vr180 lens"),
        ([{**files.inria(ring())[0], "lens": "zoom"}], "lens must be one of"),
        ([*files.inria(ring(1)), {"position": [0, 0, 0]}], "camera 1: the key 'rotation'"),
        ([{**files.inria(ring())[0], "fx": float("nan")}], "fx must be a finite"),
        ([{**files.inria(ring())[0], "width": 10**9}], "width must be"),
        ([{**files.inria(ring())[0], "rotation": [[0] * 3] * 3}], "far from any rotation"),
        ([], "lists no cameras"),
        ({"version": 2}, "holds no cameras"),
        (b'[{"id": 0', "cut off"),
        (b"[" * 100_000, "not valid JSON"),
        (b"ply\nformat", "is a scene"),
        (b"\0\0\0\x20ftypisom\0\0\2\0\xff\xff", "is a video"),
        (b"\x1aE\xdf\xa3\x9f", "is a video"),
        (b"\xff\xd8\xff\xe0", "is a picture"),
        (b"SQLite format 3\0", "is a database"),
        (b"\0\0\0\1\xff\xff\xff\xff", "it is binary"),
        ([{**files.inria(ring())[0], "rotation": np.diag([1, -1, 1]).tolist()}], "mirrored"),
        (files.transforms(ring(), frames=[{"transform_matrix": MIRROR.tolist()}]), "mirrored"),
        (b"<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(content, message, tmp_path):
    path = tmp_path / "bad.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(gn.SplatError, match=f"bad.json.*{message}"):
        gn.load_cameras(path)


def test_missing_things(tmp_path):
    with pytest.raises(FileNotFoundError):
        gn.load_cameras(tmp_path / "cameras.json")
    with pytest.raises(gn.SplatError, match="holds no cameras"):
        gn.load_cameras(tmp_path)


@every_format
def test_the_limit_on_cameras(write, tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "MAX_CAMERAS", 2)
    with pytest.raises(gn.SplatError, match="limit of 2"):
        gn.load_cameras(write(tmp_path, ring(3)))


def test_the_limit_on_json(tmp_path):
    with (tmp_path / "cameras.json").open("wb") as file:
        file.truncate(entries.MAX_JSON_BYTES + 1)
    with pytest.raises(gn.SplatError, match="limit of 128 MiB"):
        gn.load_cameras(tmp_path)


@every_format
def test_a_dataset_in_a_remote_archive(write, tmp_path, monkeypatch):
    member = write(tmp_path / "root/garden", ring()).relative_to(tmp_path / "root")
    shutil.make_archive(tmp_path / "all", "zip", tmp_path / "root")
    shutil.make_archive(tmp_path / "one", "zip", tmp_path / "root/garden")
    with serving(tmp_path, monkeypatch) as server:
        for source in (f"all.zip::{member}", "all.zip::garden", "one.zip"):
            assert_same_cameras(gn.load_cameras(f"{server.url}/{source}"), ring())


@pytest.mark.parametrize(
    ("name", "count", "size"),
    [
        ("cameras/inria-train/cameras.json", 301, (979, 543)),
        ("cameras/stg-sear-steak", 5, (2704, 2028)),
        ("cameras/nerfstudio/transforms.json", 126, (864, 480)),
        ("cameras/nerfstudio/example_camera_path.json", 96, (1920, 1080)),
        ("cameras/nerf-synthetic", 1, (50, 50)),
        ("cameras/colmap-distorted", 23, (3031, 2006)),
        ("photos/tumbler", 77, (800, 600)),
    ],
)
def test_real_files(name, count, size):
    cameras = gn.load_cameras(data_path(name))
    assert (len(cameras), (cameras[0].width, cameras[0].height)) == (count, size)


def test_times_are_saved_and_follow_a_camera(tmp_path):
    cameras = [replace(camera, time=time) for camera, time in zip(ring(), (0.6, None, 0))]
    gn.save_cameras(cameras, tmp_path / "c.json")
    loaded = gn.load_cameras(tmp_path / "c.json")
    assert [camera.fitted(9, 9).with_pose(np.eye(4)).time for camera in loaded] == [0.6, None, 0]


@pytest.mark.parametrize(("times", "read"), [((0, 0.5, 1), True), ((0, 0.5, 9), False)])
def test_times_of_other_files_are_read_if_they_run_from_0_to_1(times, read, tmp_path):
    dnerf, path, inria = files.transforms(ring()), files.camera_path(ring()), files.inria(ring())
    for content, frames, key in (
        (dnerf, dnerf["frames"], "time"),
        (path, path["camera_path"], "render_time"),
        (inria, inria, "time"),
    ):
        for frame, time in zip(frames, times):
            frame[key] = time
        cameras = gn.load_cameras(write_json(tmp_path / "c.json", content))
        assert tuple(camera.time for camera in cameras) == (times if read else (None,) * 3)


def test_a_mirrored_camera_that_an_older_version_saved_still_opens(tmp_path):
    entry = {"id": 0, **files.inria(ring())[0], "rotation": MIRROR[:3, :3].tolist()}
    with pytest.warns(gn.SplatWarning, match="mirrored"):
        (camera,) = gn.load_cameras(write_json(tmp_path / "old.json", [entry]))
    camera = pickle.loads(pickle.dumps(camera)).fitted(32, 32)
    np.testing.assert_array_equal(camera.world_to_camera[:3, :3], MIRROR[:3, :3])
    with pytest.raises(gn.SplatError, match="camera 0 is mirrored"):
        gn.save_cameras([camera], tmp_path / "new.json")


@every_format
def test_names_in_any_letter_case(write, tmp_path):
    write(tmp_path, ring())
    for path in sorted(tmp_path.rglob("*"), reverse=True):
        path.rename(
            path.with_name(path.name.upper() if "images" in path.name else path.name.title())
        )
    for source in (tmp_path, *tmp_path.rglob("*.*")):
        assert_same_cameras(gn.load_cameras(source), ring())
