import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn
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
from tests.views.shapes import cloud

pytestmark = pytest.mark.filterwarnings("error")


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


def test_a_real_sheared_path_loads_with_a_warning():
    with pytest.warns(gn.SplatWarning, match="sheared"):
        assert len(gn.load_cameras(data_path("cameras/nerfstudio/camera_path.json"))) == 4


def test_nerfstudios_own_transform_centres_its_cameras_and_scales_them_to_one():
    positions = np.array([c.position for c in gn.load_cameras(data_path("cameras/nerfstudio"))])
    np.testing.assert_allclose(positions.mean(axis=0), 0, atol=1e-5)
    assert np.abs(positions).max() == pytest.approx(1, abs=1e-5)
