import json

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano import spec
from gsplat_nano.support import memory
from tests.io.scenes.samples import (
    assert_refused,
    assert_same_scene,
    in_order_of,
    sog_parts,
    streamed_parts,
    written,
    zip_bytes,
)
from tests.io.scenes.test_compact_formats import real
from tests.io.sources.server import serving

SKY = zip_bytes(sog_parts(degree=2, seed=9))


def capture(tmp_path, parts):
    for name, data in parts.items():
        written(tmp_path, data, f"capture/{name}")
    return tmp_path / "capture"


def assert_holds(scene, *pieces):
    for name in ("means", "scales", "quats", "opacities", "sh"):
        expected = np.concatenate([getattr(piece, name) for piece in pieces])
        np.testing.assert_array_equal(getattr(scene, name), expected)


@pytest.mark.parametrize(
    "source",
    [
        "{folder}/capture",
        "{folder}/capture/lod-meta.json",
        "{folder}/inside.zip",
        "{folder}/outside.zip",
        "{folder}/outside.zip::capture",
        "{url}/capture",
        "{url}/capture/",
        "{url}/capture/lod-meta.json?sig=1",
        "{url}/outside.zip",
    ],
)
def test_the_finest_level_and_the_environment_are_loaded(tmp_path, monkeypatch, source):
    parts = {**streamed_parts(), "environment.sog": SKY}
    folder = capture(tmp_path, parts)
    written(tmp_path, zip_bytes(parts), "inside.zip")
    written(tmp_path, zip_bytes({f"capture/{k}": v for k, v in parts.items()}), "outside.zip")
    pieces = [gn.load(folder / name, sh_degree=1) for name in ("0_0", "0_1", "environment.sog")]
    with serving(tmp_path, monkeypatch) as server:
        source = source.format(folder=tmp_path, url=server.url)
        assert_holds(gn.load(source), *pieces)
        assert not any("/1_0/" in path for path, _ in server.requests)
        if server.requests:
            server.stop()
            with pytest.warns(gn.SplatWarning, match="cached copy") as caught:
                assert_holds(gn.load(source), *pieces)
            assert len(caught) == 1


def test_a_server_need_not_have_an_environment(tmp_path, monkeypatch):
    capture(tmp_path, streamed_parts())
    with serving(tmp_path, monkeypatch) as server:
        assert len(gn.load(f"{server.url}/capture/lod-meta.json")) == 28


def test_a_named_environment_with_less_sh_is_padded(tmp_path):
    sky = {f"Sky/{name}": data for name, data in sog_parts(shN=None).items()}
    folder = capture(tmp_path, {**streamed_parts(environment="sky/meta.json"), **sky})
    scene = gn.load(folder)
    assert (len(scene), scene.sh_degree) == (42, 1)
    assert_same_scene(gn.load(folder / "Sky"), scene[28:], 0, 0, 0, 0, 0)
    assert not scene.sh[28:, 1:].any()


def test_a_level_must_leave_room_to_be_drawn(tmp_path, monkeypatch):
    folder = capture(tmp_path, streamed_parts())
    middle = gn.load(folder / "1_0")
    monkeypatch.setattr(memory, "free_bytes", lambda: 13_000)  # five times the finest scene
    with pytest.warns(gn.SplatWarning, match="level of detail 1, with 12 .* with 28.* memory"):
        scene = gn.load(folder)
    assert_holds(scene, middle[:10], middle[12:])
    assert "level of detail 1" in scene.provenance.steps[0]
    assert len(gn.load(folder, sh_degree=0)) == 28


def test_a_leaf_that_lacks_the_level_gives_its_nearest(tmp_path, monkeypatch):
    folder = capture(tmp_path, streamed_parts())
    pieces = gn.load(folder / "2_0")[:3], gn.load(folder / "1_0")[12:]
    monkeypatch.setattr(memory, "free_bytes", lambda: 4000)
    with pytest.warns(gn.SplatWarning, match="level of detail 2"):
        assert_holds(gn.load(folder), *pieces)
    monkeypatch.setattr(memory, "free_bytes", lambda: 100)
    assert_refused(folder, "memory")


def test_a_leaf_that_lacks_the_finest_level_gives_a_coarser(tmp_path):
    meta = json.loads(streamed_parts()["lod-meta.json"])
    del meta["tree"]["children"][1]["lods"]["0"]
    folder = capture(tmp_path, streamed_parts(**meta))
    first, second, middle = (gn.load(folder / name) for name in ("0_0", "0_1", "1_0"))
    assert_holds(gn.load(folder), first, second[:10], middle[12:])


def test_a_level_past_the_limit_of_splats_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(spec, "MAX_SPLATS", 20)
    with pytest.warns(gn.SplatWarning, match="limit of splats"):
        assert len(gn.load(capture(tmp_path, streamed_parts()))) == 12


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("lod-meta.json", "chunks of a streamed SOG, and not its lod-meta.json"),
        ("0_1/meta.json", "needs 0_1/meta.json"),
        ("0_1/sh0.webp", "0_1/meta.json, that needs sh0.webp"),
    ],
)
def test_an_incomplete_copy_is_refused(tmp_path, missing, message):
    parts = {**streamed_parts(), "environment.sog": SKY}
    del parts[missing]
    assert_refused(capture(tmp_path, parts), message)


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        ({"environment": "../sky.sog"}, "same folder"),
        ({"environment": "lod-meta.json"}, "not the meta.json of a SOG"),
        ({"tree": {"lods": {"0": {"file": 0, "offset": 1, "count": 14}}}}, "not of one export"),
        ({"tree": {"lods": {"0": {"file": -1, "offset": 0, "count": 1}}}}, "wrong entry"),
        ({"tree": {}}, "no splats"),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, meta, message):
    assert_refused(capture(tmp_path, streamed_parts(**meta)), message)


def test_splat_transforms_streamed_sog_is_the_scene_it_was_made_from():
    expected = real("playbot.ply")
    scene = in_order_of(real("playbot-streamed"), expected)
    assert np.percentile(np.abs(scene.means - expected.means), 99) < 1e-4
    assert np.percentile(np.abs(scene.colors - expected.colors), 99) < 0.01
