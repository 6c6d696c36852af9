"""Features that were made apart, used together."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.backends.pacing import Pacer
from gsplat_nano.cli import main
from gsplat_nano.quality.metrics import psnr
from gsplat_nano.scene import inner_nodes
from gsplat_nano.shrink import simplifying
from tests.backends.test_cuts import LENSES, wall
from tests.io import datasets
from tests.io.scenes.trees import assert_is_a_tree
from tests.localization.room import assert_found, error, moved, photograph, placed, room


def run(line):
    """What the command printed."""
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def prepared_room(tmp_path_factory):
    path = tmp_path_factory.mktemp("room") / "room.npz"
    gn.save(gn.prepare(room()), path)
    gn.save_cameras([placed(position=(0, 0, 0))], path.with_suffix(".cameras.json"))
    return path


@pytest.fixture
def cut_out():
    """A prepared scene, and its photographs with alpha. Masks hide a pink patch in each."""
    renderer, folder = gn.Renderer(datasets.SCENE, "numpy"), Path("capture")
    cameras = datasets.write_colmap(folder, 16)
    (folder / "masks").mkdir()
    for camera in cameras:
        image, mask = renderer.render_rgba(camera), np.ones((camera.height, camera.width), bool)
        mask[10:25, 20:40] = False
        image[~mask] = 255, 0, 255, 255
        Image.fromarray(image).save(folder / "images" / camera.name)
        Image.fromarray(mask).save(folder / "masks" / camera.name)
    gn.save(gn.prepare(datasets.SCENE), "scene.npz")
    return gn.load("scene.npz"), gn.load_dataset(folder)


def test_a_fisheye_follows_a_moving_object_at_a_fixed_rate(backend, prepared_room, monkeypatch):
    monkeypatch.setattr(Pacer, "record", lambda *_: 1)
    scenes = [gn.load(prepared_room), room()[:0], wall(2, 24, 0, size=0.8)]
    whole = gn.Renderer([scene.with_antialiasing() for scene in scenes], "numpy")
    renderer = gn.Renderer(scenes, backend, fps=30)
    renderer._backend.pacer.effort = 5000
    for step, width in enumerate([96, 96, 64, 240, 240]):
        camera = placed(LENSES["fisheye"]).resized(width)
        poses = [np.eye(4), np.eye(4), gn.transform_matrix(rotate=(0, 20 * step, 0), scale=0.4)]
        frame, right = (each.render_rgbd(camera, poses=poses) for each in (renderer, whole))
        assert renderer.stats.splats < len(room()) / 3
        assert psnr(frame.rgb, right.rgb) > 22
        assert np.mean(frame.alpha > right.alpha - 0.5) > 0.995
        ids = whole.render_batch(camera, [camera.camera_to_world], poses, outputs=["ids"]).ids
        assert (is_object := ids[0] == 2).mean() > 0.01
        assert np.median(frame.depth[is_object] / right.depth[is_object]) == pytest.approx(1, 0.02)
    assert renderer.stats.width < 240


def test_a_prepared_map_is_tracked_as_a_plain_one_is(backend, prepared_room):
    image, guess = photograph(placed()), moved(placed(), 1)
    found, plain = (
        gn.Localizer(scene, backend=backend).track(image, guess)
        for scene in (gn.load(prepared_room), room())
    )
    assert_found(found, placed())
    assert error(found.camera, plain.camera) < 1e-3


def test_locate_in_a_prepared_file(prepared_room):
    gn.save_image(photograph(placed(azimuth=3)), "one.png")
    cameras = prepared_room.with_suffix(".cameras.json")
    run(f"locate {prepared_room} one.png --cameras {cameras} -o poses.json")
    assert error(gn.load_cameras("poses.json")[0], placed(azimuth=3)) < 0.3


def test_a_prepared_file_is_turned_upright_with_its_levels_and_cameras(prepared_room):
    run(f"convert {prepared_room} turned.ply --upright --up x")
    pictures = []
    for path in prepared_room, "turned.ply":
        scene, (camera,) = gn.load(path), gn.saved_cameras(path)
        assert_is_a_tree(scene)
        pictures.append(gn.Renderer(inner_nodes(scene, scene.hierarchy), "numpy").render(camera))
    assert psnr(*pictures) > 45


@pytest.mark.parametrize("output", ["clean.npz", "clean.sog"])
def test_a_prepared_file_is_cleaned_and_says_that_its_levels_are_gone(cut_out, output):
    printed = run(f"convert scene.npz {output} --clean --upright")
    scene = gn.load(output)
    assert printed.count("levels of detail") == 1
    assert scene.hierarchy is None and len(scene) == len(gn.clean(cut_out[0])) < len(cut_out[0])


def test_training_goes_on_from_a_prepared_or_a_cleaned_scene(cuda, cut_out):
    scene, dataset = cut_out
    from_prepared, from_plain, from_cleaned = (
        gn.train(dataset, splats=len(scene), steps=4, start=start)
        for start in ("scene.npz", datasets.SCENE, gn.clean(scene))
    )
    assert from_prepared.hierarchy is None and from_cleaned.hierarchy is None
    assert gn.compare(from_prepared, from_plain, dataset.cameras[:2]).psnr > 45
    assert gn.compare(from_cleaned, dataset).psnr > 22


def test_a_prepared_scene_is_scored_on_photographs_with_masks_and_alpha(backend, cut_out):
    scores = gn.compare(*cut_out, backend=backend)
    assert scores.psnr > 45 and "masks" in scores.scored


def test_a_prepared_scene_is_simplified_for_such_photographs(cuda, cut_out, monkeypatch):
    monkeypatch.setattr(simplifying, "STEPS", 4)
    run("simplify scene.npz --cameras capture --splats 150 -o small.npz")
    small = gn.load("small.npz")
    assert small.hierarchy is None and len(small) <= 150
    assert gn.compare(small, cut_out[1]).psnr > 20
