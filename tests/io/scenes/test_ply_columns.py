"""Columns and comments beyond Inria's: those that change the picture, and those carried along."""

import pickle

import numpy as np
import plyfile
import pytest

import gsplat_nano as gn
from gsplat_nano.merging.flat import merge
from gsplat_nano.support import memory
from tests.io.scenes.samples import (
    assert_refused,
    assert_same_scene,
    covariances,
    ply_bytes,
    random_columns,
    random_scene,
    written,
)

pytestmark = pytest.mark.filterwarnings("error")

SCALES = ["scale_0", "scale_1", "scale_2"]


@pytest.fixture
def load(tmp_path):
    def load(columns, axes=None, **layout):
        return gn.load(written(tmp_path, ply_bytes(columns, **layout)), axes=axes)

    return load


@pytest.fixture
def saved(tmp_path):
    def saved(scene, name="out.ply"):
        gn.save(scene, tmp_path / name)
        return gn.load(tmp_path / name)

    return saved


def test_the_3d_filter_is_applied_once(load, saved):
    values = dict(zip(SCALES, np.log([0.1, 0.1, 0.01])), opacity=np.log(9), filter_3D=0.05)
    scene = load({**random_columns(), **{n: np.full(20, v, "f4") for n, v in values.items()}})
    np.testing.assert_allclose(scene.scales[0], np.hypot([0.1, 0.1, 0.01], 0.05), rtol=1e-6)
    np.testing.assert_allclose(scene.opacities, 0.1412, atol=1e-4)
    assert_same_scene(saved(scene), scene)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_unknown_columns_follow_their_rows_into_ply(load, tmp_path, encoding):
    rows = np.arange(9000)
    extras = {"label": rows.astype("u1"), "id": rows.astype("u4") + 2**31, "score": rows / 7}
    columns = {**extras, **random_columns(9000, 0)}
    columns["x"][[3, 8500]] = np.nan
    with pytest.warns(gn.SplatWarning, match="2 with an invalid position"):
        scene = load(columns, "rub", encoding=encoding)
    scene = pickle.loads(pickle.dumps(scene))[::-1].transformed(np.diag([2, 2, 2, 1]))
    gn.save(gn.prune(scene, 4499, "stride"), tmp_path / "out.ply")
    vertex = plyfile.PlyData.read(tmp_path / "out.ply", mmap=False)["vertex"]
    kept = np.delete(rows, [3, 8500])[::-2]
    np.testing.assert_array_equal(vertex["x"], 2 * columns["x"][kept])
    for name, values in extras.items():
        assert vertex[name].dtype == values.dtype
        np.testing.assert_array_equal(vertex[name], values[kept])


def test_normals_turn_with_the_scene_unless_all_are_zero(load, saved):
    columns = random_columns(9000, 0)
    for name in ("nx", "ny", "nz"):
        columns[name][:8500] = 0
    extras = saved(load(columns).transformed(np.diag([3, -3, -3, 1]))).extras
    np.testing.assert_allclose(extras["nx"], columns["nx"])
    np.testing.assert_allclose(extras["ny"], -columns["ny"])
    assert saved(random_scene()).extras == {}


def test_extras_follow_an_instant_and_cannot_be_changed():
    labels = random_scene(dynamic=True, extras={"label": range(300)}).at(0.5).extras["label"]
    assert labels.tolist() == list(range(300)) and not labels.flags.writeable


@pytest.mark.parametrize("name", ["a.spz", "a.splat", "a.compressed.ply", "clip.ply"])
def test_other_formats_name_extras_as_lost(saved, name):
    scene = random_scene(degree=None, dynamic=name == "clip.ply", extras={"label": range(300)})
    with pytest.warns(gn.SplatWarning, match="does not keep the column label"):
        saved(scene, name)


def test_merging_names_extras_as_lost():
    with pytest.warns(gn.SplatWarning, match="does not keep the column label"):
        assert merge(random_scene(extras={"label": range(300)}), 10).extras == {}


@pytest.mark.parametrize(
    "extras",
    [
        {"a b": range(300)},
        {"a": range(3)},
        {"a": ["x"] * 300},
        {"a": [2**40] * 300},
        {"opacity": range(300)},
        {"motion_0": range(300)},
        [1],
    ],
)
def test_extras_that_no_ply_can_hold_are_refused(saved, extras):
    with pytest.raises(gn.SplatError, match="extras"):
        saved(random_scene(extras=extras))


def test_extras_that_do_not_fit_in_memory_do_not_cost_the_scene(load, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 2000)
    features = {f"feature_{i}": np.ones(20, "f4") for i in range(64)}
    with pytest.warns(gn.SplatWarning, match="lack of memory"):
        assert load({**random_columns(degree=0), **features}).extras == {}


def test_a_pickle_from_before_extras_has_none():
    fields = random_scene().__getstate__()
    del fields["extras"]
    scene = gn.Scene.__new__(gn.Scene)
    scene.__setstate__(fields)
    assert scene[:3].extras == {}


@pytest.mark.parametrize("axes", [None, "rfu"])
def test_2dgs_is_written_back_with_two_scales(load, saved, tmp_path, axes):
    columns = random_columns()
    del columns["scale_2"]
    scene = load(columns, axes).transformed(np.diag([2, 2, 2, 1]))
    again = saved(scene)
    assert b"scale_2" not in (tmp_path / "out.ply").read_bytes()
    assert again.provenance.representation == "2dgs"
    np.testing.assert_allclose(covariances(again), covariances(scene), atol=1e-6)


def test_the_2dgs_tag_overrides_an_unused_third_scale(load):
    columns = random_columns()
    tagged = load(columns, comments=["SplatRenderMode: 2dgs"])
    del columns["scale_2"]
    assert_same_scene(tagged, load(columns))


def test_a_tagged_disc_may_be_thin_along_any_axis(load):
    columns = random_columns()
    columns["scale_0"] = np.minimum(columns["scale_1"], columns["scale_2"]) + np.float32(-6.9078)
    assert_same_scene(load(columns, comments=["SplatRenderMode: 2dgs"]), load(columns))


@pytest.mark.parametrize("primaries", ["Rec709", "ACEScg"])
def test_postshots_linear_colours_become_srgb_once(load, saved, primaries):
    grey = {f"f_dc_{i}": np.full(20, (0.2140 - 0.5) / 0.282095, "f4") for i in range(3)}
    tags = [f"postshot.color.primaries={primaries}", "postshot.color.eotf=Linear"]
    scene = load({**random_columns(), **grey}, comments=tags)
    np.testing.assert_allclose(scene.colors, 0.5, atol=1e-3)
    assert_same_scene(saved(scene), scene, sh=1e-5)


@pytest.mark.parametrize("unit", [0.01, 1, 1000])
@pytest.mark.parametrize("is_constant", [False, True])
def test_scales_without_the_logarithm_are_named(tmp_path, unit, is_constant):
    columns = random_columns(500)
    for name in SCALES:
        columns[name] = np.full(500, 0.02, "f4") if is_constant else np.exp(columns[name] - 2)
    columns.update({name: columns[name] * np.float32(unit) for name in [*"xyz", *SCALES]})
    assert_refused(written(tmp_path, ply_bytes(columns)), "without the logarithm")


def test_a_scene_in_small_units_has_no_negative_logarithm_and_loads(load):
    columns = random_columns(500)
    columns.update({name: columns[name] + np.float32(7) for name in SCALES})
    columns.update({name: columns[name] * np.float32(np.exp(7)) for name in "xyz"})
    assert load(columns).scales.min() > 1


def test_opacities_without_the_logit_are_named(tmp_path):
    columns = {**random_columns(500), "opacity": np.linspace(0, 1, 500, dtype="f4")}
    assert_refused(written(tmp_path, ply_bytes(columns)), "without the logit")


def test_a_saved_scene_that_looks_activated_loads(saved):
    scene = random_scene(opacities=np.linspace(0.5, 0.73, 300))
    assert_same_scene(saved(saved(scene)), scene)
    scene = random_scene(scales=1 + scene.scales)
    assert_same_scene(saved(scene), scene)


@pytest.mark.parametrize("size", [1, 1.02, 2, 50, 1e6])
def test_a_saved_fog_loads(saved, size):
    assert saved(random_scene(scales=np.full((300, 3), size))).scales == pytest.approx(size)


def test_activated_values_are_named_in_a_file_that_is_otherwise_like_ours(tmp_path):
    scene = random_scene(scales=np.random.default_rng(0).lognormal(-4, 1, (300, 3)))
    gn.save(scene, tmp_path / "right.ply")
    for names, values, cause in (
        (SCALES, scene.scales.T, "logarithm"),
        (["opacity"], [scene.opacities], "logit"),
    ):
        ply = plyfile.PlyData.read(tmp_path / "right.ply", mmap=False)
        for name, column in zip(names, values):
            ply["vertex"][name] = column
        ply.write(tmp_path / "wrong.ply")
        assert_refused(tmp_path / "wrong.ply", f"without the {cause}")


@pytest.mark.parametrize(("low", "high"), [(0, 0.4), (0.69, 0.7), (0.5, 1.5)])
def test_large_splats_from_another_tool_load(load, low, high):
    columns = random_columns(500)
    columns.update({name: np.linspace(low, high, 500, dtype="f4") for name in SCALES})
    assert load(columns).scales.max() == pytest.approx(np.exp(high))


def test_a_comment_overrules_the_check(load):
    columns = {**random_columns(500), "opacity": np.linspace(0, 1, 500, dtype="f4")}
    scene = load(columns, comments=["scales are logarithms, and opacities are logits"])
    assert scene.opacities.min() == 0.5


def test_a_splat_file_with_logarithms_is_named(tmp_path):
    rows = np.full((10, 8), -3, "<f4")
    assert_refused(written(tmp_path, rows.tobytes(), "logs.splat"), "logarithms")
