"""A dataset's masks and transparency, as it is read and scored."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import gsplat_nano as gn
from gsplat_nano.io import resampling
from gsplat_nano.io.datasets import dataset_views
from tests.io import datasets
from tests.io.cameras import files

MASK = np.ones((48, 64), bool)
MASK[8:24, 16:48] = False
LEVELS = MASK * np.uint8(255)
DISTORTED = {"model": "SIMPLE_RADIAL", "parameters": (60, 32, 24, -0.2)}


def save(path, picture=LEVELS):
    path.parent.mkdir(parents=True, exist_ok=True)
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(path)


def has_masks(dataset):
    return [mask is not None for mask in dataset.masks]


def write_nerfstudio(folder, mask_folder="masks"):
    views = datasets.cameras(4)
    datasets.write_photographs(folder, views)
    content = files.transforms(views[::-1])
    content["frames"][0]["mask_path"] = f"./{mask_folder}/person.png"
    files.write_json(folder / "transforms.json", content)


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("masks/01.png.png", LEVELS),
        ("Masks/01.PNG", MASK),
        ("masks/01.jpg", LEVELS),
        ("masks/01.png", MASK.astype(np.uint8)),
        ("masks/01.png", MASK.astype(np.uint16)),
        ("masks/01.png", Image.fromarray(LEVELS).convert("P")),
        ("masks/01.png", np.dstack([np.full((48, 64, 3), 255, np.uint8), LEVELS])),
        ("masks/01.webp", LEVELS),
        ("masks/01.png", np.maximum(LEVELS, 2)),
        ("masks/01.png", MASK * np.uint16(65535)),
        ("masks_2/01.png", LEVELS[::2, ::2]),
    ],
)
def test_a_masks_folder(tmp_path, monkeypatch, name, picture):
    datasets.write_colmap(tmp_path)
    save(tmp_path / name, picture)
    monkeypatch.chdir(tmp_path)
    for source in tmp_path, ".", "sparse/0":
        dataset = gn.load_dataset(source)
        assert has_masks(dataset) == [False, True, False, False]
        np.testing.assert_array_equal(dataset.masks[1], MASK)
    assert has_masks(dataset.split()[0]) == [True, False, False]


@pytest.mark.parametrize(("listed", "stored"), [("seg", "seg"), ("masks", "masks_2")])
def test_nerfstudios_mask_path(tmp_path, listed, stored):
    write_nerfstudio(tmp_path, listed)
    with pytest.warns(gn.SplatWarning, match="lacks 1 of the masks that it lists, .* 03.png"):
        assert not any(has_masks(gn.load_dataset(tmp_path)))
    save(tmp_path / stored / "person.png")
    assert has_masks(gn.load_dataset(tmp_path)) == [False, False, False, True]


@pytest.mark.parametrize("tag", [5, 6, 7, 8])
@pytest.mark.parametrize("is_calibrated_upright", [False, True])
def test_a_mask_is_turned_by_its_photographs_tag(tmp_path, tag, is_calibrated_upright):
    datasets.write_colmap(tmp_path)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    stored = Image.fromarray(LEVELS.T if is_calibrated_upright else LEVELS)
    stored.save(tmp_path / "images/01.png", exif=exif)
    with Image.open(tmp_path / "images/01.png") as file:
        upright = np.asarray(ImageOps.exif_transpose(file))
    save(tmp_path / "masks/01.png", stored if is_calibrated_upright else upright)
    _, image, _, mask = dataset_views(gn.load_dataset(tmp_path))[1]
    np.testing.assert_array_equal(mask, image[..., 0] > 0)


def test_a_mask_outside_the_dataset_is_not_read(tmp_path):
    write_nerfstudio(tmp_path / "dataset", "..")
    save(tmp_path / "person.png")
    with pytest.warns(gn.SplatWarning, match="lacks 1 of the masks"):
        assert not any(has_masks(gn.load_dataset(tmp_path / "dataset")))


def test_a_test_split_lists_its_own_masks(tmp_path):
    datasets.write_synthetic(tmp_path)
    content = json.loads((tmp_path / "transforms_test.json").read_text())
    content["frames"][1]["mask_path"] = "mask.png"
    files.write_json(tmp_path / "transforms_test.json", content)
    save(tmp_path / "mask.png")
    for held_out in gn.load_dataset(tmp_path).split()[1], gn.load_dataset(tmp_path, held_out=True):
        assert has_masks(held_out) == [False, True]


def test_masks_that_do_not_suit_are_reported(tmp_path):
    datasets.write_colmap(tmp_path)
    save(tmp_path / "masks/mask_01.png")
    with pytest.warns(gn.SplatWarning, match="holds no mask .* 00.png.png"):
        dataset = gn.load_dataset(tmp_path)
    save(tmp_path / "masks/01.png", LEVELS.T)
    with pytest.raises(gn.SplatError, match=r"masks/01\.png is 48x64"):
        gn.load_dataset(tmp_path)
    with pytest.raises(gn.SplatError, match="given_masks must hold"):
        replace(dataset, given_masks=[LEVELS] * 4)
    with pytest.raises(gn.SplatError, match="given_masks must hold"):
        replace(dataset, given_masks=["mask.png"] * 4)
    assert all(has_masks(replace(dataset, given_masks=np.array([MASK] * 4))))


def test_alpha_and_mask_are_shrunk_and_undistorted_with_the_photograph(tmp_path):
    datasets.write_colmap(tmp_path, **DISTORTED)
    save(tmp_path / "images/01.png", np.dstack([np.full((48, 64, 3), 255, np.uint8), LEVELS]))
    save(tmp_path / "masks/01.png")
    dataset = gn.load_dataset(tmp_path, longest_side=40)
    assert [alpha is not None for alpha in dataset.alphas] == has_masks(dataset)
    _, image, alpha, mask = dataset_views(dataset)[1]
    np.testing.assert_array_equal(alpha, image[..., 0])
    assert alpha[mask].min() > 220 and 0.7 < mask.mean() < 0.85


def test_a_lens_is_undistorted_once(tmp_path, monkeypatch):
    datasets.write_colmap(tmp_path, **DISTORTED)
    meshes, mesh_of = [], resampling.mesh_of
    monkeypatch.setattr(resampling, "mesh_of", lambda *both: meshes.append(1) or mesh_of(*both))
    names = [camera.name for camera in gn.load_dataset(tmp_path).cameras]
    assert (len(meshes), names) == (1, ["00.png", "01.png", "02.png", "03.png"])


def test_what_is_masked_is_not_scored(tmp_path):
    datasets.write_colmap(tmp_path)
    for path in sorted((tmp_path / "images").iterdir()):
        with Image.open(path) as picture:
            save(path, np.where(MASK[..., None], picture, 200))
        save(tmp_path / "masks" / path.name)
    scores = gn.compare(datasets.SCENE, tmp_path, backend="numpy")
    assert scores.psnr > 50
    assert scores.scored == "the 83% of the pixels that the masks leave"


def test_a_photograph_that_is_masked_all_over_is_not_scored(tmp_path):
    datasets.write_colmap(tmp_path)
    save(tmp_path / "images/00.png")
    save(tmp_path / "masks/00.png", 0 * LEVELS)
    with pytest.warns(gn.SplatWarning, match=r"1 of 4 photographs are not used, .*masks/00\.png"):
        dataset = gn.load_dataset(tmp_path)
    scores = gn.compare(datasets.SCENE, dataset, backend="numpy")
    assert [view.name for view in scores.views] == ["01.png", "02.png", "03.png"]
    with pytest.raises(gn.SplatError, match="hide every photograph"):
        gn.compare(datasets.SCENE, dataset.split()[1], backend="numpy")
