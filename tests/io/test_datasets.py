import shutil
from dataclasses import replace

import numpy as np
import plyfile
import pytest
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.io import datasets as dataset_module
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path
from tests.io import datasets
from tests.io.cameras import files
from tests.io.datasets import POINT_COLORS, POINTS, SCENE


def assert_shows_the_scene(dataset, scene=SCENE, decibels=50):
    renderer = gn.Renderer(scene, "numpy")
    for camera, image in zip(dataset.cameras, dataset.images):
        assert image.dtype == np.uint8
        assert psnr(image, renderer.render(camera)) > decibels


def rewrite(folder, change, **options):
    for path in sorted((folder / "images").iterdir()):
        with Image.open(path) as picture:
            change(picture.copy()).save(path, **options)


@pytest.mark.parametrize("suffix", [".bin", ".txt"])
def test_colmap(tmp_path, suffix):
    cameras = datasets.write_colmap(tmp_path, suffix=suffix)
    gn.save_cameras(
        cameras[:1], tmp_path / "cameras.json"
    )  # a trainer's, which names no photograph
    dataset = gn.load_dataset(tmp_path)
    files.assert_same_cameras(dataset.cameras, cameras)
    assert_shows_the_scene(dataset)
    np.testing.assert_allclose(dataset.points, POINTS)
    np.testing.assert_allclose(dataset.point_colors * 255, POINT_COLORS, atol=1e-4)


def test_nerfstudio_is_sorted_and_its_points_move_with_its_poses(tmp_path):
    cameras = datasets.cameras(4)
    datasets.write_photographs(tmp_path, cameras)
    files.write_json(tmp_path / "transforms.json", files.transforms(cameras[::-1]))
    assert gn.load_dataset(tmp_path).points is None

    columns = np.rec.fromarrays([*POINTS.T, *POINT_COLORS.T], names="x,y,z,red,green,blue")
    plyfile.PlyData([plyfile.PlyElement.describe(columns, "vertex")]).write(tmp_path / "pc.ply")
    meta = files.transforms(cameras[::-1], ply_file_path="pc.ply")
    files.write_json(tmp_path / "transforms.json", meta)
    move = np.array([[0, 1, 0, 5], [-1, 0, 0, 6], [0, 0, 1, 7], [0, 0, 0, 2]]) / 2
    dataparser = {"transform": (2 * move[:3]).tolist(), "scale": 0.5}
    files.write_json(tmp_path / "dataparser_transforms.json", dataparser)
    dataset, moved = gn.load_dataset(tmp_path), SCENE.transformed(move)
    assert [camera.name for camera in dataset.cameras] == [camera.name for camera in cameras]
    assert_shows_the_scene(dataset, moved)
    np.testing.assert_allclose(dataset.points, moved.means, atol=1e-5)
    np.testing.assert_allclose(dataset.point_colors * 255, POINT_COLORS, atol=1e-4)


def test_every_eighth_view_is_held_out(tmp_path):
    datasets.write_colmap(tmp_path, 10)
    fitted, held_out = gn.load_dataset(tmp_path).split()
    assert [camera.name for camera in held_out.cameras] == ["00.png", "08.png"]
    assert [int(camera.name[:2]) for camera in fitted.cameras] == [1, 2, 3, 4, 5, 6, 7, 9]
    assert_shows_the_scene(fitted)


@pytest.mark.parametrize("k1", [-0.3, 0.3])
def test_undistorts_without_a_blank_border(tmp_path, k1):
    """The photograph's red and green say which ray each pixel saw."""
    fx, fy, cx, cy, k2, p1, p2 = 60, 70, 30.5, 20.5, 0.05, 0.01, -0.02
    lens = (fx, fy, cx, cy, k1, k2, p1, p2)
    datasets.write_colmap(tmp_path, model="OPENCV", parameters=lens)
    pixels = np.meshgrid(np.arange(64) + 0.5, np.arange(48) + 0.5)
    x, y = u, v = (pixels[0] - cx) / fx, (pixels[1] - cy) / fy
    for _ in range(50):
        r2 = x * x + y * y
        radial = 1 + k1 * r2 + k2 * r2**2
        x = (u - 2 * p1 * x * y - p2 * (r2 + 2 * x * x)) / radial
        y = (v - 2 * p2 * x * y - p1 * (r2 + 2 * y * y)) / radial
    rays = np.rint(128 + 160 * np.dstack([x, y, 0 * x])).astype(np.uint8)
    rewrite(tmp_path, lambda _: Image.fromarray(rays))

    dataset = gn.load_dataset(tmp_path)
    camera, image = dataset.cameras[0], dataset.images[0]
    assert camera.distortion is None
    assert (camera.fx > fx) == (k1 > 0)
    x, y = (pixels[0] - camera.cx) / camera.fx, (pixels[1] - camera.cy) / camera.fy
    assert np.abs(image - (128 + 160 * np.dstack([x, y, 0 * x]))).max() < 2.5  # a pixel's worth


def test_a_wide_photograph_is_shrunk_by_the_side_of_its_views(tmp_path):
    datasets.write_colmap(tmp_path, model="OPENCV_FISHEYE", parameters=(16, 16, 32, 24, 0, 0, 0, 0))
    camera = gn.load_dataset(tmp_path, longest_side=16).cameras[0]
    assert (camera.lens, camera.width, 2 * camera.fx) == ("fisheye", 32, 16)


def test_shrinks_and_follows_photographs_already_shrunk(tmp_path):
    cameras = datasets.write_colmap(tmp_path)
    shrunk = gn.load_dataset(tmp_path, longest_side=32)
    files.assert_same_cameras(shrunk.cameras, [camera.resized(32) for camera in cameras])
    averaged = gn.load_dataset(tmp_path).images[0].reshape(24, 2, 32, 2, 3).mean(axis=(1, 3))
    assert psnr(shrunk.images[0], averaged / 255) > 30
    rewrite(tmp_path, lambda picture: picture.resize((32, 24), Image.Resampling.LANCZOS))
    np.testing.assert_array_equal(gn.load_dataset(tmp_path).images, shrunk.images)


def test_large_jpeg(tmp_path):
    datasets.write_colmap(tmp_path)
    rewrite(tmp_path, lambda p: p.resize((516, 387), Image.Resampling.LANCZOS), format="JPEG")
    assert_shows_the_scene(gn.load_dataset(tmp_path, longest_side=64), decibels=33)


@pytest.mark.parametrize("is_turned", [False, True])
def test_orientation_tag_is_followed_only_if_the_camera_did(tmp_path, is_turned):
    datasets.write_colmap(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = 6
    rewrite(tmp_path, lambda picture: picture.rotate(90 * is_turned, expand=True), exif=exif)
    assert_shows_the_scene(gn.load_dataset(tmp_path))


@pytest.mark.parametrize(
    ("picture", "color"),
    [
        (Image.new("RGBA", (64, 48), (200, 100, 0, 51)), (40, 20, 0)),
        (Image.new("L", (64, 48), 77), (77, 77, 77)),
        (Image.new("I;16", (64, 48), 0x4000), (64, 64, 64)),
    ],
)
def test_other_pixel_types(tmp_path, picture, color):
    datasets.write_colmap(tmp_path)
    rewrite(tmp_path, lambda _: picture)
    assert (gn.load_dataset(tmp_path).images[0] == color).all()


def test_missing_photographs_are_skipped_until_too_few_are_left(tmp_path):
    datasets.write_colmap(tmp_path)
    (tmp_path / "images/01.png").unlink()
    with pytest.warns(gn.SplatWarning, match=r"lacks 1 of its 4 photographs, such as .*01\.png"):
        assert len(gn.load_dataset(tmp_path)) == 3
    (tmp_path / "images/02.png").unlink()
    with pytest.raises(gn.SplatError, match=r"lacks 2 of its 4.*At least 3"):
        gn.load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("images/02.png", lambda data: b"<html>", r"02\.png is not a readable image"),
        ("images/02.png", lambda data: data[:300], r"02\.png is not a readable image"),
        ("sparse/0/points3D.bin", lambda data: data[:-3], r"points3D\.bin is cut off"),
    ],
)
def test_damaged_files(tmp_path, name, damage, message):
    datasets.write_colmap(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(gn.SplatError, match=message):
        gn.load_dataset(tmp_path)


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError):
        gn.load_dataset(tmp_path / "absent")
    with pytest.raises(gn.SplatError, match="holds no COLMAP model"):
        gn.load_dataset(tmp_path)
    datasets.write_colmap(tmp_path)
    rewrite(tmp_path, lambda picture: picture.crop((0, 0, 64, 40)))
    with pytest.raises(gn.SplatError, match="is 64x40, but its camera is 64x48"):
        gn.load_dataset(tmp_path)
    monkeypatch.setattr(dataset_module, "free_bytes", lambda: 1000)
    with pytest.raises(gn.SplatError, match="smaller longest_side"):
        gn.load_dataset(tmp_path)


def test_transparency_counts_against_the_free_memory(tmp_path, monkeypatch):
    datasets.write_colmap(tmp_path)
    opaque_bytes = sum(image.nbytes for image in gn.load_dataset(tmp_path).images)
    monkeypatch.setattr(dataset_module, "free_bytes", lambda: opaque_bytes)
    gn.load_dataset(tmp_path)
    rewrite(tmp_path, lambda picture: picture.convert("RGBA"))
    with pytest.raises(gn.SplatError, match="smaller longest_side"):
        gn.load_dataset(tmp_path)


def test_real_folder():
    dataset = gn.load_dataset(data_path("photos/tumbler"), longest_side=400)
    assert repr(dataset) == "<Dataset: 77 photographs, 9,262 points>"
    assert {image.shape for image in dataset.images} == {(300, 400, 3)}


def write_poses(folder, kind, count=4):
    """A dataset with its photographs in images/."""
    cameras = datasets.cameras(count)
    datasets.write_photographs(folder, cameras)
    if kind == "colmap":
        files.write_colmap(folder / "sparse/0", cameras, ".bin")
    else:
        files.write_json(folder / "transforms.json", files.transforms(cameras))


@pytest.mark.parametrize("kind", ["colmap", "nerfstudio"])
@pytest.mark.parametrize(
    "name",
    ["{}.png", "images_4/{}.png", "Images/{}.PNG", "images/{}.bmp", "IMAGES_2/{}.tif"],
)
def test_photographs_as_users_keep_them(kind, name, tmp_path):
    write_poses(tmp_path, kind)
    expected = gn.load_dataset(tmp_path).images
    for path, image in zip(sorted(tmp_path.glob("images/*")), expected):
        path.unlink()
        place = tmp_path / name.format(path.stem)
        place.parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(place)
    if name.startswith("Images"):
        (tmp_path / "images").rmdir()
    np.testing.assert_array_equal(gn.load_dataset(tmp_path).images, expected)


def test_a_missing_photograph_is_not_replaced_by_another(tmp_path):
    cameras = datasets.cameras(5)
    cameras[1] = replace(cameras[1], name="00.bmp")
    datasets.write_photographs(tmp_path, cameras)
    files.write_colmap(tmp_path / "sparse/0", cameras, ".bin")
    shutil.copytree(tmp_path / "images", tmp_path / "images_2")
    (tmp_path / "images/00.bmp").unlink()
    with pytest.warns(gn.SplatWarning, match="lacks 1 of its 5"):
        dataset = gn.load_dataset(tmp_path)
    assert {camera.image_path.parent.name for camera in dataset.cameras} == {"images"}


@pytest.mark.parametrize("model", [".", "sparse/0", "0"])
def test_photographs_come_only_from_the_folder_named(model, tmp_path):
    run, cameras = tmp_path / "exports/run2", datasets.cameras(4)
    datasets.write_photographs(tmp_path, cameras)
    files.write_colmap(run / model, cameras, ".txt")
    with pytest.raises(gn.SplatError, match="lacks 4 of its 4"):
        gn.load_dataset(run)
    for path in tmp_path.glob("images/*"):
        shutil.copy(path, run)
    assert {camera.image_path.parent for camera in gn.load_dataset(run).cameras} == {run}


def test_inrias_points_beside_a_synthetic_dataset(tmp_path):
    datasets.write_synthetic(tmp_path)
    columns = np.rec.fromarrays(POINTS.T, names="x,y,z")
    element = plyfile.PlyElement.describe(columns, "vertex")
    plyfile.PlyData([element]).write(tmp_path / "points3d.ply")
    np.testing.assert_allclose(gn.load_dataset(tmp_path).points, POINTS)


def numbers(dataset):
    return [int(camera.name.partition(".")[0][-2:]) for camera in dataset.cameras]


@pytest.mark.parametrize("kind", ["test", "val", "filenames", "test.txt", "frame_eval"])
def test_a_datasets_own_split(kind, tmp_path):
    cameras = datasets.cameras(6)
    if kind in ("test", "val"):
        datasets.write_synthetic(tmp_path, kind)
    elif kind == "filenames":
        datasets.write_photographs(tmp_path, cameras)
        names = [f"./images/{camera.name}" for camera in cameras]
        lists = {"test_filenames": names[4:], "val_filenames": names[:1]}
        files.write_json(tmp_path / "transforms.json", files.transforms(cameras, **lists))
    elif kind == "test.txt":
        datasets.write_colmap(tmp_path, 6)
        (tmp_path / "sparse/0/test.txt").write_bytes(b"04.png\r\n05.png \r\n\r\n")
    else:
        parts = ["train"] * 4 + ["eval"] * 2
        cameras = [replace(c, name=f"frame_{p}_{c.name}") for c, p in zip(cameras, parts)]
        datasets.write_photographs(tmp_path, cameras)
        files.write_json(tmp_path / "transforms.json", files.transforms(cameras))
    fitted, held_out = gn.load_dataset(tmp_path).split()
    assert numbers(fitted) == [0, 1, 2, 3]
    for part in (held_out, gn.load_dataset(tmp_path, held_out=True)):
        assert numbers(part) == [4, 5] and kind in part.protocol
        assert_shows_the_scene(part)


def test_a_test_split_without_photographs_is_not_replaced_by_training_pictures(tmp_path):
    datasets.write_synthetic(tmp_path)
    shutil.rmtree(tmp_path / "test")
    with pytest.raises(gn.SplatError, match=r"test split .* lacks 2 of its 2"):
        gn.load_dataset(tmp_path).split()


def test_only_the_held_out_photographs_are_decoded(tmp_path):
    datasets.write_colmap(tmp_path, 10)
    (tmp_path / "images/03.png").write_text("not an image")
    assert numbers(gn.load_dataset(tmp_path, held_out=True)) == [0, 8]
