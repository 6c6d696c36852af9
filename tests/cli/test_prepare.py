import errno
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gsplat_nano as gn
from gsplat_nano.cli import main
from gsplat_nano.support import memory
from tests.data import data_path
from tests.io.scenes.samples import CAMERA, assert_same_scene, random_scene


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gn.save(random_scene(), "in.ply")


def run(arguments):
    return CliRunner().invoke(main, arguments.split(), catch_exceptions=False)


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("output", ["out.npz", "out.lod.ply"])
def test_it_saves_what_prepare_gives(output):
    result = run(f"prepare in.ply -o {output} --sh-degree 1")
    assert result.output.startswith(f"Wrote {output}: 300 splats with levels of detail")
    scene, expected = gn.load(output), gn.prepare(gn.load("in.ply", sh_degree=1))
    assert_same_scene(scene, expected)
    assert scene.provenance.steps == expected.provenance.steps
    np.testing.assert_equal(scene.hierarchy[5:], expected.hierarchy[5:])
    assert files() == ["in.ply", output]
    assert f"Detail      {scene.hierarchy.height} levels" in run(f"info {output}").output
    assert run(f"prepare {output} -o again.npz").exit_code == 0


@pytest.mark.parametrize("suffix", ["sog", "spz", "compressed.ply", "lod"])
def test_a_format_without_levels_is_refused_before_the_scene_is_read(suffix):
    result = run(f"prepare missing.ply -o out.{suffix}")
    assert result.exit_code == 1 and "cannot hold levels of detail. Use .npz" in result.output


def test_the_input_is_never_replaced():
    before = Path("in.ply").read_bytes()
    assert "part of this command's input" in run("prepare in.ply -o in.ply").output
    with pytest.raises(gn.SplatError, match="is the input"):
        gn.prepare_file(".", "in.ply")
    assert Path("in.ply").read_bytes() == before


def test_a_dynamic_scene_is_refused():
    gn.save(random_scene(degree=None, dynamic=True), "clip.ply")
    assert "dynamic scene has no levels" in run("prepare clip.ply -o out.npz").output


def test_a_streamed_sog_is_read_at_its_finest_level_in_little_memory(monkeypatch):
    source = data_path("formats/playbot-streamed")
    finest, calls = gn.load(source), []
    monkeypatch.setattr(memory, "free_bytes", lambda: 1.5 * finest.nbytes)  # most is for decoding
    count = gn.prepare_file(source, "out.npz", progress=lambda *call: calls.append(call))
    monkeypatch.setattr(memory, "free_bytes", lambda: 1e9)
    assert np.array_equal(gn.load("out.npz").sh, finest.sh)
    assert (calls[0], calls[-1], count) == ((0, count), (count, count), len(finest))


def test_ctrl_c_leaves_no_file():
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gn.prepare_file("in.ply", "out.npz", progress=interrupt)
    assert files() == ["in.ply"]


def test_a_full_disk_is_an_error(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", refuse, raising=False)
    assert f"{Path.cwd()}: No space left" in run("prepare in.ply -o out.npz").output
    assert files() == ["in.ply"]


def test_the_output_does_not_get_another_scenes_cameras():
    gn.save_cameras([CAMERA], "in.cameras.json")
    gn.save_cameras([CAMERA] * 2, "out.cameras.json")
    run("prepare in.ply -o out.npz")
    assert len(gn.saved_cameras("out.npz")) == 1


def test_convert_keeps_the_levels_unless_it_changes_the_splats():
    run("prepare in.ply -o a.npz")
    assert "Warning" not in run("convert a.npz b.ply --scale 2 --sh-degree 0").output
    assert gn.load("b.ply").hierarchy is not None
    assert "no levels of detail" in run("convert a.npz c.npz --crop 0 0 0 1 1 1").output
    assert "again, in an .npz or a plain .ply" in run("convert a.npz d.spz --clean").output
