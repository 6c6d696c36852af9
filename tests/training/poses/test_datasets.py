"""All that surrounds COLMAP, with a stand-in for it."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.support.files import sha256_of
from gsplat_nano.training.poses import estimate_poses, sfm
from gsplat_nano.training.poses.folder import workspace
from tests.io import datasets
from tests.training.poses.captures import pan


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def run(line, status=0):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_video_gives_the_frames_that_their_names_say(colmap):
    gn.save_video((pan(4 * index) for index in range(240)), "walk.mp4")
    found = estimate_poses("walk.mp4", "set", frames=90)
    assert len(found) == 90
    for camera in found.cameras[::17]:
        with Image.open(camera.image_path) as image:
            assert abs(np.asarray(image, int) - pan(4 * int(camera.name[6:12]))).mean() < 5


def test_photographs_are_upright_and_share_a_lens_where_exif_agrees(colmap, photos):
    for name, zoom, orientation in [("a.jpg", 26, 6), ("b.jpg", 26, 6), ("c.jpg", 52, 6)]:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLengthIn35mmFilm: zoom}
        exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
        Image.fromarray(pan(0)).save(photos / name, exif=exif)
    estimate_poses(photos, "set")
    plain, *_, a, b, c = (picture.lens for picture in colmap.runs[0])
    assert a == b != c and plain.focal is None
    assert (a.focal, c.focal) == pytest.approx((120.2, 240.4), abs=0.1)
    with Image.open("set/images/a.jpg") as image:
        assert image.size == (120, 160) and not image.getexif()


def test_a_png_keeps_its_transparency(colmap, photos):
    picture = np.dstack([pan(0), np.full((120, 160), 51, np.uint8)])
    Image.fromarray(picture).save(photos / "z.png")
    assert (gn.load_dataset(estimate_poses(photos, "set")).alphas[-1] == 51).all()


def save_mask(path, black_columns):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(np.tile(np.arange(160) >= black_columns, (120, 1))).save(path)


def ignored_pixels(source):
    """In the last photograph."""
    masks = gn.load_dataset(estimate_poses(source, "set")).given_masks
    return 0 if masks is None else int((~masks[-1]).sum())


@pytest.mark.parametrize(
    ("name", "mask"), [("z.jpg", "z.jpg.png"), ("z.jpg", "z.png"), ("z.tif", "z.png")]
)
@pytest.mark.parametrize("subfolder", ["", "input", "images"])
def test_masks_beside_the_photographs_are_used(colmap, photos, subfolder, name, mask):
    Image.fromarray(pan(0)).save(photos / name)
    shutil.copytree(photos, Path("capture", subfolder))
    save_mask(f"capture/masks/{mask}", 10)
    assert ignored_pixels("capture") == ignored_pixels(Path("capture", subfolder)) == 1200


def test_a_mask_turns_with_its_photograph(colmap, photos):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for path in photos.iterdir():
        Image.fromarray(pan(0)).save(path, exif=exif)
    save_mask(photos / "masks/4.png", 10)
    mask = gn.load_dataset(estimate_poses(photos, "set")).given_masks[-1]
    assert mask.shape == (160, 120) and not mask[:10].any() and mask[10:].all()


def test_masks_change_without_new_poses(colmap, photos):
    Image.fromarray(pan(0)).save(photos / "z.jpg")
    assert ignored_pixels(photos) == 0
    for columns in 10, 0, 20:
        save_mask(photos / "masks/z.png", columns)
        assert ignored_pixels(photos) == 120 * columns
    shutil.rmtree(photos / "masks")
    assert ignored_pixels(photos) == 0 and len(colmap.runs) == 1


def test_a_mask_that_was_changed_in_the_dataset_stays(colmap, photos):
    Image.fromarray(pan(0)).save(photos / "z.jpg")
    save_mask(photos / "masks/z.png", 10)
    estimate_poses(photos, "set")
    save_mask("set/masks/z.jpg.png", 30)
    assert ignored_pixels(photos) == 3600
    save_mask(photos / "masks/z.png", 20)
    with pytest.warns(gn.SplatWarning, match="masks of yours"):
        assert ignored_pixels(photos) == 3600


def test_a_bad_mask_leaves_the_dataset_as_it_was(colmap, photos):
    Image.fromarray(pan(0)).save(photos / "z.jpg")
    save_mask(photos / "masks/z.png", 10)
    estimate_poses(photos, "set")
    before = contents("set")
    Image.new("L", (50, 50)).save(photos / "masks/z.png")
    with pytest.raises(gn.SplatError, match=r"z\.png is 50x50"):
        estimate_poses(photos, "set")
    assert contents("set") == before


def test_masks_stay_as_they_are_in_a_dataset_made_round_them(colmap, photos):
    Image.fromarray(pan(0)).save(photos / "z.jpg")
    shutil.copytree(photos, "set/input")
    save_mask("set/masks/z.png", 10)
    before = contents("set/masks")
    assert ignored_pixels("set/input") == 1200 and contents("set/masks") == before


def test_colmap_is_not_shown_what_is_transparent(colmap, photos):
    Image.fromarray(np.dstack([pan(0), np.zeros((120, 160), np.uint8)])).save(photos / "z.png")
    estimate_poses(photos, "set")
    with Image.open("set/images/z.png") as image:
        assert not np.asarray(image).any()


def test_photographs_of_one_name_are_all_kept(colmap, photos):
    shutil.copytree(photos, "more")
    Image.fromarray(pan(7)).save("more/x.tif")
    found = estimate_poses([*photos.iterdir(), *Path("more").iterdir()], "set")
    assert len(gn.load_dataset(found)) == 11


def test_a_dataset_is_reused_until_its_source_changes(colmap, photos):
    assert not estimate_poses(photos, "set").is_reused
    shutil.copytree(photos, "copy", copy_function=shutil.copy)  # with new times
    assert estimate_poses("copy", "set").is_reused and len(colmap.runs) == 1
    (photos / "4.jpg").unlink()
    assert len(estimate_poses(photos, "set")) == 4 and not Path("set/images/4.jpg").exists()
    Image.fromarray(pan(99)).save(photos / "3.jpg")
    assert not estimate_poses(photos, "set").is_reused
    assert len(estimate_poses(photos, "set", frames=3)) == 3
    assert estimate_poses(photos, "set").is_reused
    shutil.rmtree("set/sparse")
    assert not estimate_poses(photos, "set").is_reused


@pytest.mark.parametrize("moves", [0, 3, 6])
def test_a_run_that_was_cut_off_is_done_again(colmap, photos, monkeypatch, moves):
    estimate_poses(photos, "set", frames=4)
    allowed, move = iter(range(moves)), shutil.move

    def move_until_cut_off(*paths):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        move(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", move_until_cut_off)
        estimate_poses(photos, "set", frames=5)
    Path("set/.gsplat-nano-partial/pictures").mkdir(parents=True)  # as after a kill
    found = estimate_poses(photos, "set")
    assert not found.is_reused and len(gn.load_dataset(found)) == 5
    assert len(list(Path("set").iterdir())) == 3


@pytest.mark.parametrize("name", ["images/0.jpg", "images/mine.jpg", "sparse/0/images.bin"])
def test_a_users_file_is_never_replaced(colmap, photos, name):
    estimate_poses(photos, "set")
    Path("set", name).write_text("mine")
    before = contents()
    with pytest.raises(gn.SplatError, match=f"would replace set/{name}"):
        estimate_poses(photos, "set", frames=4)
    assert contents() == before and len(colmap.runs) == 1


def test_another_dataset_or_an_input_is_never_replaced(colmap, photos):
    datasets.write_colmap(Path("old"))
    datasets.write_synthetic(Path("lego"))
    estimate_poses(photos, "set")
    before = contents()
    for source, folder in [(photos, "old"), (photos, "lego"), ("set/images", "set")]:
        with pytest.raises(gn.SplatError, match="Choose another folder"):
            estimate_poses(source, folder)
    assert contents() == before
    assert len(estimate_poses(photos, ".")) == 5  # other files there do no harm


def test_two_runs_do_not_share_a_folder(colmap, photos):
    with workspace(Path("set")) as work:
        with pytest.raises(gn.SplatError, match="Another run"):
            estimate_poses(photos, "set")
        assert work.is_dir()


def test_frames_that_were_not_placed_are_named_with_cause_and_remedy(colmap):
    frames = [pan(40 * index, blur=2 * (index in (3, 4))) for index in range(12)]
    frames[6] //= 12
    gn.save_video(frames, "walk.mp4", fps=0.125)
    colmap.left_out, colmap.apart = (3, 4, 6, 8), (10, 11)
    for _ in ("made", "reused"):
        with pytest.warns(gn.SplatWarning) as caught:
            found = estimate_poses("walk.mp4", "set")
        assert str(caught[0].message).startswith(
            "6 of 12 frames could not be placed: 0:24.0 to 0:32.0 (blurred), 0:48.0 (plain or "
            "dark), 1:04.0 (too little overlap), 1:20.0 to 1:28.0 (a separate group). Move more"
        )
        assert found.unplaced["frame_000003.jpg"] == "blurred"
    assert len(list(Path("set/images").iterdir())) == 6


def test_doubtful_poses_get_a_warning(colmap, photos):
    colmap.is_sound = False
    with pytest.warns(gn.SplatWarning, match="contradict"):
        estimate_poses(photos, "set")


def test_a_failure_says_what_to_do_and_keeps_the_last_dataset(colmap, photos):
    estimate_poses(photos, "set")
    gn.save_video([pan(0)] * 9, "still.mp4")
    before, colmap.left_out = contents(), range(5)
    for source, message in [
        (photos, "4 of 4 photographs .* small steps"),
        ("still.mp4", "hardly changes.* walk round"),
        (photos / "0.jpg", "at least 3 photographs"),
    ]:
        with pytest.raises(gn.SplatError, match=message):
            estimate_poses(source, "set", frames=4)
    colmap.is_well_matched = True
    with pytest.raises(gn.SplatError, match=r"4 of 4 photographs .* one spot"):
        estimate_poses(photos, "set", frames=4)
    assert contents() == before


@pytest.mark.parametrize(
    ("machine", "oldest", "message"),
    [
        ("x86_64", (3, 0), "extra: pip install 'pycolmap"),
        ("aarch64", (3, 0), "for aarch64.*`gsplat-nano poses photos`"),
        ("x86_64", (9, 0), f"for Python 3.{sys.version_info[1]}.*`gsplat-nano poses photos`"),
    ],
)
def test_without_pycolmap_the_message_says_what_to_run(
    photos, monkeypatch, machine, oldest, message
):
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr(sfm, "_OLDEST_PYTHON", oldest)
    with pytest.raises(gn.SplatError, match=message):
        estimate_poses(photos, "set")
    assert not Path("set").exists()


def test_poses_needs_no_gpu_and_train_takes_its_dataset(cuda, colmap, photos):
    assert "Wrote photos.dataset: 5 of 5 pictures placed" in run("poses photos")
    assert json.loads(run("poses photos --json"))["reused"]
    assert "Reusing photos.dataset" in run("train photos --splats 50 --steps 2 -o a.ply")
    assert len(gn.saved_cameras("a.ply")) == 5
    run("train photos --start a.ply --splats 60 --steps 2 -o b.ply")
    assert len(colmap.runs) == 1


def test_going_on_reads_the_video_once(cuda, colmap, monkeypatch):
    gn.save_video([pan(40 * index) for index in range(4)], "walk.mp4")
    run("train walk.mp4 --splats 50 --steps 2 -o a.ply")
    hashed = []
    monkeypatch.setattr(
        "gsplat_nano.training.poses.folder.sha256_of", lambda f: hashed.append(f) or sha256_of(f)
    )
    run("train walk.mp4 --start a.ply --splats 50 --steps 2 -o b.ply")
    gn.train("walk.mp4", splats=50, steps=2, start="a.ply")
    assert hashed == [Path("walk.mp4")] * 2


def test_train_finds_the_poses_of_a_video(cuda, colmap):
    gn.save_video([pan(40 * index) for index in range(4)], "walk.mp4")
    run("train walk.mp4 --dataset kept --frames 3 --splats 50 --steps 2 -o a.ply")
    assert len(gn.load_dataset("kept")) == 3
    assert len(gn.train("walk.mp4", splats=50, steps=2))
    assert len(gn.load_dataset("walk.mp4.dataset")) == 4


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-o a.obj", 1, "names no format"),
        ("-o absent/a.ply", 1, "not a folder"),
        ("-o a.ply --splats 99000000", 1, "splats must be at most"),
        ("-o a.ply --longest-side 9000", 2, "--longest-side"),
        ("-o a.ply --frames 2", 1, "from 3 to 2,000"),
        ("-o a.ply --dataset scene.ply", 1, "is a file"),
        ("-o a.ply --start scene.ply --splats 9", 1, "has 300 splats"),
        ("-o a.ply --start scene.ply", 1, "new poses would not fit"),
        ("-o scene.ply --start scene.ply", 1, "input"),
    ],
)
def test_train_finds_a_mistake_before_it_finds_poses(
    cuda, colmap, photos, options, status, message
):
    gn.save(datasets.SCENE, "scene.ply")
    assert message in run(f"train photos {options}", status)
    assert not colmap.runs and not Path("photos.dataset").exists()


def test_train_needs_a_gpu_before_it_finds_poses(no_gpu, colmap, photos):
    assert "CUDA" in run("train photos -o a.ply", 1)
    with pytest.raises(gn.SplatError, match="CUDA"):
        gn.train(photos)
    assert not colmap.runs
