import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

import gsplat_nano as gn
from gsplat_nano.io.cameras import entries
from tests.agreement import assert_same_picture
from tests.data import data_path
from tests.io.cameras import files
from tests.io.cameras.files import assert_same_cameras, ring, write_colmap, write_json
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
both_colmaps = pytest.mark.parametrize("suffix", [".bin", ".txt"])


def picture(scene, camera):
    image = gn.Renderer(scene, backend="numpy").render(camera)
    assert image.std() > 10
    return image


def random_pose(seed, reach=1):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    pose[:3, 3] = np.random.RandomState(seed).normal(size=3) * reach
    return pose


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


@pytest.mark.parametrize("case", ["beside", "named", "as-source", "unrecorded", "scaled", "colmap"])
def test_a_nerfstudio_export_lines_up_with_its_dataset(case, tmp_path):
    scene, cameras, trained, scale = cloud(300), ring(), random_pose(1), 0.2
    exported = scene.transformed(np.diag([scale, scale, scale, 1]) @ trained)
    folder = tmp_path / "outputs" if case == "named" else tmp_path
    dataparser = {"transform": trained[:3].tolist(), "scale": scale}
    dataparser = write_json(folder / "dataparser_transforms.json", dataparser)

    applied = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    extra = {
        "applied_transform": applied[:3].tolist(),
        "applied_scale": 3 if case == "scaled" else 1,
    }
    if case == "unrecorded":
        applied, extra = np.diag([1.0, 1, -1, 1])[[1, 0, 2, 3]], {}
        (tmp_path / "colmap/sparse/0").mkdir(parents=True)
    poses = [applied @ camera.camera_to_world for camera in cameras]
    for pose in poses:
        pose[:3, 3] *= extra.get("applied_scale", 1)
    if case == "colmap":
        source = write_colmap(tmp_path / "sparse/0", cameras, ".bin").parents[1]
    else:
        moved = [camera.with_pose(pose) for camera, pose in zip(cameras, poses)]
        source = write_json(tmp_path / "transforms.json", files.transforms(moved, **extra))

    arguments = {"named": (source, dataparser), "as-source": (dataparser,)}.get(case, (source,))
    loaded = gn.load_cameras(*arguments)
    assert_same_picture(picture(exported, loaded[1]), picture(scene, cameras[1]))

    returned, stored = gn.to_dataset_frame(exported, *arguments)
    assert_same_cameras(stored, cameras if case == "colmap" else moved)
    assert_same_picture(picture(returned, stored[1]), picture(scene, cameras[1]))
    np.testing.assert_allclose(returned.scales, scene.scales * extra.get("applied_scale", 1), 1e-5)


def test_a_dataparser_is_never_ignored(tmp_path):
    move = write_json(tmp_path / "run/move.json", {"transform": np.eye(4).tolist(), "scale": 2})
    gn.save_cameras(ring(), trained := tmp_path / "cameras.json")
    with pytest.raises(FileNotFoundError, match=r"missing\.json"):
        gn.load_cameras(trained, tmp_path / "missing.json")
    for source in (trained, tmp_path, write_json(tmp_path / "p.json", files.camera_path(ring()))):
        with pytest.raises(gn.SplatError, match="already in the trained scene's frame"):
            gn.load_cameras(source, move)
    write_json(tmp_path / "transforms.json", files.transforms(ring()))
    np.testing.assert_allclose(gn.load_cameras(tmp_path, move)[1].position, 2 * ring()[1].position)
    with pytest.raises(gn.SplatError, match="Give the run's dataparser"):
        gn.to_dataset_frame(cloud(3), tmp_path / "transforms.json")


def test_a_camera_path_is_already_in_the_trained_frame(tmp_path):
    write_json(tmp_path / "dataparser_transforms.json", {"transform": random_pose(1).tolist()})
    cameras = gn.load_cameras(write_json(tmp_path / "path.json", files.camera_path(ring())))
    assert_same_cameras(
        cameras, [gn.Camera(64, 48, 24, 24, 32, 24, c.world_to_camera) for c in ring()]
    )


def test_a_frame_gives_what_the_top_level_lacks(tmp_path):
    content = files.transforms(ring(2), distortion_params=[1, 2, 3, 0, 5, 6])
    del content["fl_y"]
    content["frames"][1].update(fl_x=60.0001, fl_y=99)
    first, second = gn.load_cameras(write_json(tmp_path / "transforms.json", content))
    assert (first.fx, first.fy, second.fx, second.fy) == (60, 60, 60, 99)
    assert first.distortion == (1, 2, 5, 6, 3)


@pytest.mark.parametrize(
    ("own", "by_instant_ngp"),
    [
        ({"fl_x": 120}, (120, 120, 30.5)),
        ({"camera_angle_x": np.pi / 2}, (32, 32, 30.5)),
        ({"cx": 9}, (60, 70, 9)),
    ],
)
def test_a_frame_that_contradicts_the_top_level(own, by_instant_ngp, tmp_path):
    def lens(**producers_keys):
        content = files.transforms(ring(2), **producers_keys)
        content["frames"][1].update(own)
        camera = gn.load_cameras(write_json(tmp_path / "transforms.json", content))[1]
        return camera.fx, camera.fy, camera.cx

    assert lens(aabb_scale=4) == pytest.approx(by_instant_ngp)
    assert lens(applied_transform=np.eye(4).tolist()) == (60, 70, 30.5)
    with pytest.raises(gn.SplatError, match=f"camera 1: its {next(iter(own))} .* ambiguous"):
        lens()


def test_synthetic_sizes_come_from_the_images_that_are_there(tmp_path):
    frames = [{"file_path": f"./r_{n}", "transform_matrix": np.eye(4).tolist()} for n in range(2)]
    path = write_json(tmp_path / "t.json", {"camera_angle_x": np.pi / 2, "frames": frames})
    with pytest.warns(gn.SplatWarning, match="800x800"):
        assert gn.load_cameras(path)[0].width == 800
    Image.new("RGB", (40, 30)).save(tmp_path / "r_1.png")
    missing, present = gn.load_cameras(path)
    assert (missing.width, missing.height, missing.fx) == (40, 30, pytest.approx(20))
    assert present.image_path == tmp_path / "r_1.png"


def test_image_paths_stay_inside_the_dataset(tmp_path):
    content = files.transforms(ring(4))
    for frame, name in zip(content["frames"], ["images\\a.jpg", "../a.jpg", "/a.jpg", "a\0.jpg"]):
        frame["file_path"] = name
    cameras = gn.load_cameras(write_json(tmp_path / "transforms.json", content))
    assert [camera.image_path for camera in cameras] == [tmp_path / "images/a.jpg", *[None] * 3]


def test_scaled_poses_are_made_rigid(tmp_path):
    content = files.transforms(ring(1))
    pose = files.opengl_pose(ring(1)[0]) @ np.diag([0.26, 0.26, 0.26, 1])
    content["frames"][0]["transform_matrix"] = pose[:3].tolist()
    assert_same_cameras(gn.load_cameras(write_json(tmp_path / "t.json", content)), ring(1))


@both_colmaps
@pytest.mark.parametrize(
    ("model", "parameters", "fy", "distortion"),
    [
        ("SIMPLE_PINHOLE", (60, 30, 20), 60, None),
        ("SIMPLE_RADIAL", (60, 30, 20, 0.1), 60, (0.1, 0, 0, 0)),
        ("RADIAL", (60, 30, 20, 0.1, 0.2), 60, (0.1, 0.2, 0, 0)),
        ("OPENCV", (60, 70, 30, 20, 0, 0, 0, 0), 70, None),
        ("OPENCV", (60, 70, 30, 20, 1, 2, 3, 4), 70, (1, 2, 3, 4)),
        ("FULL_OPENCV", (60, 70, 30, 20, *range(1, 9)), 70, tuple(range(1, 9))),
    ],
)
def test_colmap_keeps_distortion(suffix, model, parameters, fy, distortion, tmp_path):
    (tmp_path / "images").mkdir()
    folder = write_colmap(tmp_path / "sparse/0", ring(1), suffix, model, parameters)
    (camera,) = gn.load_cameras(folder / f"images{suffix}")
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (60, fy, 30, 20)
    assert (camera.distortion, camera.image_path) == (distortion, tmp_path / "images/0.jpg")


@both_colmaps
@pytest.mark.parametrize(("model", "count"), [("FOV", 5), ("THIN_PRISM_FISHEYE", 12), ("EUCM", 6)])
def test_other_colmap_models_are_refused_by_name(suffix, model, count, tmp_path):
    with pytest.raises(gn.SplatError, match=f"{model} lens model"):
        gn.load_cameras(write_colmap(tmp_path, ring(), suffix, model, [50] * count))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n").replace(" ", "\t"),
        lambda text: text.rstrip(),
        lambda text: "".join(line for line in text.splitlines(True) if "2.5 -1" not in line),
    ],
    ids=["windows", "spaced", "trimmed", "no-keypoint-lines"],
)
def test_colmap_text_as_editors_save_it(edit, tmp_path):
    for path in write_colmap(tmp_path, ring(), ".txt").iterdir():
        path.write_bytes(edit(path.read_text()).encode())
    assert_same_cameras(gn.load_cameras(tmp_path), ring())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(encoding, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(files.inria(ring())), encoding=encoding)
    assert_same_cameras(gn.load_cameras(tmp_path / "c.json"), ring())


def test_every_cut_of_a_binary_model_is_refused(tmp_path):
    for path in write_colmap(tmp_path, ring(2), ".bin").iterdir():
        whole = path.read_bytes()
        for length in range(len(whole)):
            path.write_bytes(whole[:length])
            with pytest.raises(gn.SplatError, match="cut off"):
                gn.load_cameras(tmp_path)
        path.write_bytes(whole)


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


def test_a_real_sheared_path_loads_with_a_warning():
    with pytest.warns(gn.SplatWarning, match="sheared"):
        assert len(gn.load_cameras(data_path("cameras/nerfstudio/camera_path.json"))) == 4


def test_nerfstudios_own_transform_centres_its_cameras_and_scales_them_to_one():
    positions = np.array([c.position for c in gn.load_cameras(data_path("cameras/nerfstudio"))])
    np.testing.assert_allclose(positions.mean(axis=0), 0, atol=1e-5)
    assert np.abs(positions).max() == pytest.approx(1, abs=1e-5)


def test_real_colmap_poses_put_points_on_their_keypoints():
    folder = data_path("cameras/colmap-txt")
    cameras = gn.load_cameras(folder)
    assert_same_cameras(gn.load_cameras(data_path("cameras/colmap-bin")), cameras, 1e-4)
    table = np.loadtxt(folder / "points3D.txt", usecols=range(4))
    points = dict(zip(table[:, 0], table[:, 1:]))
    pose_line, keypoint_line = (folder / "images.txt").read_text().splitlines()[4:6]
    (camera,) = (camera for camera in cameras if pose_line.endswith(camera.name))
    keypoints = np.array(keypoint_line.split(), float).reshape(-1, 3)
    keypoints = keypoints[keypoints[:, 2] >= 0]
    local = np.array([[*points[n], 1] for n in keypoints[:, 2]]) @ camera.world_to_camera.T
    slopes = local[:, :2] / local[:, 2:3]
    slopes *= 1 + camera.distortion[0] * (slopes**2).sum(axis=1, keepdims=True)
    assert np.median(abs(slopes * camera.fx + (camera.cx, camera.cy) - keypoints[:, :2])) < 1


@pytest.mark.parametrize("suffix", [".bin", ".txt"])
def test_colmap_suffixes_in_capitals(tmp_path, suffix):
    write_colmap(tmp_path, ring(2), suffix)
    expected = gn.load_cameras(tmp_path)
    for path in list(tmp_path.glob(f"*{suffix}")):
        path.rename(path.with_suffix(suffix.upper()))
    assert_same_cameras(gn.load_cameras(tmp_path / f"images{suffix.upper()}"), expected)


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


@both_colmaps
@pytest.mark.parametrize("parent", ["sparse", "colmap/sparse", "."])
def test_the_largest_colmap_model_is_used_and_named(suffix, parent, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "data"
    for number, count in ((0, 3), (2, 4), (10, 7), (11, 2)):
        write_colmap(folder / parent / str(number), ring(count), suffix)
    (folder / parent / "11" / f"images{suffix}").unlink()
    for source in (folder, shutil.make_archive(tmp_path / "data", "zip", folder)):
        with pytest.warns(gn.SplatWarning, match=r"4 COLMAP models.*10, which has 7"):
            assert len(gn.load_cameras(source)) == 7
    assert len(gn.load_cameras(folder / parent / "0")) == 3


@every_format
def test_names_in_any_letter_case(write, tmp_path):
    write(tmp_path, ring())
    for path in sorted(tmp_path.rglob("*"), reverse=True):
        path.rename(
            path.with_name(path.name.upper() if "images" in path.name else path.name.title())
        )
    for source in (tmp_path, *tmp_path.rglob("*.*")):
        assert_same_cameras(gn.load_cameras(source), ring())
