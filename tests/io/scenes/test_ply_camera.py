"""The camera that a PLY file can hold beside its splats."""

import numpy as np
import plyfile
import pytest

import gsplat_nano as gn

CAMERA = gn.Camera.look_at((3, -1, 2), (0, 0, 0), (0, -1, 0), 64, 48, 60)
CAMERA = gn.Camera(64, 48, 55, 56, 30, 25, CAMERA.world_to_camera)


def scene_with(camera=CAMERA):
    random = np.random.default_rng(0)
    means, quats = random.normal(0, 0.5, (50, 3)), random.normal(size=(50, 4))
    scales, colors = random.uniform(0.05, 0.2, (50, 3)), random.random((50, 3))
    return gn.Scene(means, scales, quats, np.full(50, 0.8), colors, camera=camera)


def with_elements(path, **elements):
    gn.save(scene_with(None), path)
    data = plyfile.PlyData.read(path, mmap=False)
    added = [
        plyfile.PlyElement.describe(np.ravel(values).astype([(name, "f4")]), name)
        for name, values in elements.items()
    ]
    plyfile.PlyData([data["vertex"], *added]).write(path)
    return path


def picture(scene):
    return gn.Renderer(scene, "numpy").render(scene.camera).astype(int)


def test_sharp_elements_are_the_camera(tmp_path):
    path = with_elements(
        tmp_path / "a.ply",
        extrinsic=CAMERA.world_to_camera,
        intrinsic=[55, 0, 30, 0, 56, 25, 0, 0, 1],
        image_size=[64, 48],
        frame=[1, 50],
    )
    assert np.abs(picture(gn.load(path)) - picture(scene_with())).max() <= 1


def test_the_older_layout_has_a_transposed_rotation_and_the_size_in_intrinsic(tmp_path):
    pose = CAMERA.world_to_camera
    extrinsic = np.column_stack([pose[:3, :3].T, pose[:3, 3]])
    path = with_elements(tmp_path / "a.ply", extrinsic=extrinsic, intrinsic=[55, 56, 64, 48])
    camera = gn.load(path).camera
    assert (camera.width, camera.height, camera.fx, camera.fy) == (64, 48, 55, 56)
    np.testing.assert_allclose(camera.world_to_camera, pose, atol=1e-6)


def test_a_damaged_camera_does_not_cost_the_splats(tmp_path):
    path = with_elements(tmp_path / "a.ply", intrinsic=[0, 0, 64, 48])
    with pytest.warns(gn.SplatWarning, match="camera.*fx"):
        scene = gn.load(path)
    assert len(scene) == 50 and scene.camera is None


def test_linear_colours_become_srgb(tmp_path):
    linear = scene_with().colors
    srgb = gn.load(with_elements(tmp_path / "a.ply", color_space=[1])).colors
    decoded = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    np.testing.assert_allclose(decoded, linear, atol=1e-5)
    stored = gn.load(with_elements(tmp_path / "b.ply", color_space=[0])).colors
    np.testing.assert_allclose(stored, linear, atol=1e-6)


@pytest.mark.parametrize("offset", [0, 5.4e6])
def test_the_camera_follows_a_transform_into_the_file(tmp_path, offset):
    matrix = [[0, -2, 0, 1 + offset], [2, 0, 0, 5], [0, 0, 2, -3], [0, 0, 0, 1]]
    gn.save(scene_with()[::-1].transformed(matrix), tmp_path / "a.ply")
    assert np.abs(picture(gn.load(tmp_path / "a.ply")) - picture(scene_with())).max() <= 1


@pytest.mark.parametrize("axes, flip", [("rub", 1), ("ruf", -1)])
def test_the_camera_follows_the_axes_and_a_mirror_flips_its_picture(tmp_path, axes, flip):
    gn.save(scene_with(), tmp_path / "a.ply")
    turned = gn.load(tmp_path / "a.ply", axes=axes)
    assert np.abs(picture(turned)[:, ::flip] - picture(scene_with())).max() <= 1


@pytest.mark.parametrize("name", ["a.spz", "a.splat", "a.compressed.ply"])
def test_other_formats_name_the_camera_as_lost(tmp_path, name):
    with pytest.warns(gn.SplatWarning, match="the camera"):
        gn.save(scene_with(), tmp_path / name)


def test_a_pickle_from_before_cameras_has_none():
    fields = scene_with().__getstate__()
    del fields["camera"]
    scene = gn.Scene.__new__(gn.Scene)
    scene.__setstate__(fields)
    assert scene[:3].camera is None
