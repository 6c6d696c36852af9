import numpy as np
import plyfile
import pytest

import gsplat_nano as gn
from tests.agreement import assert_matches_golden, assert_same_picture
from tests.data import data_path, data_scene, golden_case
from tests.io.scenes.samples import (
    STG_COLUMNS,
    assert_refused,
    assert_same_scene,
    named_columns,
    picture,
    ply_bytes,
    random_columns,
    written,
)

pytestmark = pytest.mark.filterwarnings("error")


def awkward_columns():
    """Quaternions that are long, tiny or zero, and omegas that are zero."""
    columns = named_columns(STG_COLUMNS, 40)
    for i in range(4):
        columns[f"rot_{i}"] *= np.repeat(np.float32([1, 50, 1e-9, 0]), 10)
        columns[f"omega_{i}"][::5] = 0
    columns["trbf_center"][::2] = 0.25
    columns["trbf_scale"][2] = -40
    return columns


def instant_by_definition(columns, time):
    def stacked(prefix):
        return np.array([x for name, x in columns.items() if name.startswith(prefix)], "f8").T

    d = np.float32(time) - stacked("trbf_center")
    linear, quadratic, cubic = np.split(stacked("motion"), 3, axis=1)
    fade = np.exp(-((d / np.maximum(np.exp(stacked("trbf_scale")), 1e-6)) ** 2))
    return gn.Scene(
        stacked(("x", "y", "z")) + linear * d + quadratic * d**2 + cubic * d**3,
        np.exp(stacked("scale")),
        stacked("rot") + d * stacked("omega"),
        (fade / (1 + np.exp(-stacked("opacity"))))[:, 0],
        colors=stacked("f_dc"),
    )


@pytest.mark.parametrize("time", [0, 0.25, 0.2500001, 0.8, 1])
def test_instants_follow_the_definition_also_after_saving(tmp_path, time):
    columns = awkward_columns()
    scene = gn.load(written(tmp_path, ply_bytes(columns)))
    gn.save(scene, tmp_path / "again.ply")
    for each in (scene, gn.load(tmp_path / "again.ply")):
        assert each.dynamic and not each.has_sh
        assert each.provenance.representation == "stg-lite"
        assert_same_scene(each.at(time), instant_by_definition(columns, time), means=2e-6)


@pytest.mark.parametrize("name", ["spinach-t0.1", "spinach-t0.8"])
def test_golden_pictures(name):
    case, golden = golden_case(name)
    with gn.Renderer(data_scene(case["scene"]).at(case["time"]), **case["options"]) as renderer:
        assert_matches_golden(renderer.render(gn.Camera(**case["camera"])), golden)


def test_a_real_model_is_written_back_as_it_was(tmp_path):
    source = data_path("formats/spinach.stg.ply")
    gn.save(gn.load(source), tmp_path / "out.ply")
    before, after = (plyfile.PlyData.read(p)["vertex"].data for p in (source, tmp_path / "out.ply"))
    assert after.dtype == before.dtype
    for name in STG_COLUMNS:
        # A float32 opacity near 1 fixes its logit less finely.
        tolerance = 1e-4 if name == "opacity" else 1e-6
        np.testing.assert_allclose(after[name], before[name], rtol=1e-6, atol=tolerance)


def test_an_instant_saves_as_a_plain_ply_that_looks_the_same(tmp_path):
    columns = named_columns(STG_COLUMNS, 200)
    columns.update({name: np.abs(columns[name]) for name in ("f_dc_0", "f_dc_1", "f_dc_2")})
    instant = gn.load(written(tmp_path, ply_bytes(columns))).at(0.3)
    gn.save(instant, tmp_path / "instant.ply")
    again = gn.load(tmp_path / "instant.ply")
    assert not again.dynamic
    assert again.provenance.representation == "3dgs"
    assert_same_picture(picture(again), picture(instant))


def changed(name, value):
    columns = named_columns(STG_COLUMNS, 9000)
    columns[name][8500] = value
    return ply_bytes(columns)


GOOD = named_columns(STG_COLUMNS)
REFUSALS = [
    (ply_bytes(named_columns([*STG_COLUMNS, "f_dc_3", "f_t_0"])), '"full" model.*neural decoder'),
    (ply_bytes(named_columns(STG_COLUMNS[:-1])), "lacks omega_3"),
    (ply_bytes({**random_columns(), "motion_0": GOOD["x"]}), "lacks trbf_center"),
    (ply_bytes(named_columns([*STG_COLUMNS, "f_rest_0"])), "also has f_rest_0"),
    (ply_bytes(named_columns(STG_COLUMNS[::-1])), "another order"),
    (ply_bytes({**GOOD, "x": GOOD["x"].astype("f8")}), "little-endian floats"),
    (ply_bytes(GOOD, "ascii"), "not binary"),
    (ply_bytes(GOOD) + bytes(128), "128 bytes more"),
    (ply_bytes(GOOD)[:-1], "cut off"),
    (ply_bytes(named_columns(STG_COLUMNS, 0)), "no splats"),
    (changed("motion_4", np.nan), "motion_4 = nan in row 8500, which is not finite"),
    (changed("opacity", -np.inf), "opacity = -inf"),
    (changed("scale_1", 100), "scale_1 = 100 in row 8500, which overflows"),
    (changed("trbf_scale", 89), "trbf_scale = 89"),
]


@pytest.mark.parametrize(("data", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_the_reader_is_strict(tmp_path, data, message):
    assert_refused(written(tmp_path, data), message)
