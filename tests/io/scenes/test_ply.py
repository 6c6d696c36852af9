import struct
import tracemalloc

import numpy as np
import plyfile
import pytest

import gsplat_nano as gn
from gsplat_nano import spec
from gsplat_nano.support import memory
from tests.agreement import assert_same_picture
from tests.data import data_path
from tests.io.scenes.samples import (
    assert_refused,
    assert_same_scene,
    picture,
    ply_bytes,
    random_columns,
    random_scene,
    written,
)

pytestmark = pytest.mark.filterwarnings("error")


def without(columns, *prefixes):
    return {name: values for name, values in columns.items() if not name.startswith(prefixes)}


@pytest.fixture
def load(tmp_path):
    def load(columns, sh_degree=None, **layout):
        return gn.load(written(tmp_path, ply_bytes(columns, **layout)), sh_degree)

    return load


@pytest.mark.parametrize("degree", range(4))
def test_values_are_activated(load, degree):
    columns = random_columns(9000, degree)
    scene = load(columns)

    def stacked(*names):
        return np.array([columns[name] for name in names], "f8").T

    per_channel = (degree + 1) ** 2 - 1
    rest = [f"f_rest_{c * per_channel + k}" for k in range(per_channel) for c in range(3)]
    expected = gn.Scene(
        stacked(*"xyz"),
        np.exp(stacked("scale_0", "scale_1", "scale_2")),
        stacked("rot_0", "rot_1", "rot_2", "rot_3"),
        1 / (1 + np.exp(-columns["opacity"].astype("f8"))),
        sh=stacked("f_dc_0", "f_dc_1", "f_dc_2", *rest).reshape(9000, -1, 3),
    )
    assert scene.sh_degree == degree
    assert_same_scene(scene, expected)


@pytest.mark.parametrize("degree", [0, 3])
@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize(
    "vary",
    [
        lambda columns: columns,
        lambda columns: without(columns, "n"),
        lambda columns: dict(reversed(columns.items())),
        lambda columns: {name: values.astype("f8") for name, values in columns.items()},
        lambda columns: {"label": np.ones(20, "u1"), **columns},
    ],
    ids=["plain", "no normals", "reversed", "doubles", "odd column"],
)
def test_storage_does_not_change_the_scene(load, degree, encoding, vary):
    columns = random_columns(degree=degree)
    assert_same_scene(load(vary(columns), encoding=encoding), load(columns))


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
@pytest.mark.parametrize(
    "vary",
    [
        lambda header: header.replace(b"\n", b"\r\n"),
        lambda header: header.replace(b"vertex 20", b"vertex 0000000020   "),
        lambda header: header.replace(b"element", b"\nelement"),
        lambda header: header.replace(b"element", "comment café end_header\nelement".encode()),
        lambda header: header.replace(b"element", b"comment caf\xe9\nobj_info x\nelement"),
        lambda header: header.replace(b"float", b"float32"),
        lambda header: header.replace(b"end_", b"element face 0\nproperty list uchar int i\nend_"),
        lambda header: b"\xef\xbb\xbf" + header,
    ],
    ids=["CRLF", "padded", "blank line", "UTF-8", "Latin-1", "float32", "faces", "BOM"],
)
def test_untidy_headers_load(load, tmp_path, encoding, vary):
    columns = random_columns()
    columns["x"][0] = struct.unpack("<f", b"\n\r\x00\x3f")[0]  # the body starts with a newline
    header, end, body = ply_bytes(columns, encoding).partition(b"end_header\n")
    path = written(tmp_path, vary(header + end) + body + b"\ntrailing bytes", "untidy.ply")
    assert_same_scene(gn.load(path), load(columns))


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("ascii", b"1.5\n7 2 1 2\n7 0\n"),
        ("binary_little_endian", struct.pack("<fBH2iBH", 1.5, 7, 2, 1, 2, 7, 0)),
        ("binary_big_endian", struct.pack(">fBH2iBH", 1.5, 7, 2, 1, 2, 7, 0)),
    ],
)
def test_elements_before_the_vertices_are_skipped(load, encoding, body):
    header = "element camera 1\nproperty float f\n"
    header += "element face 2\nproperty uchar kind\nproperty list ushort int corners\n"
    columns = random_columns()
    assert_same_scene(load(columns, encoding=encoding, before=(header, body)), load(columns))


def test_long_text_files_load(load):
    columns = random_columns(9000, 0)
    assert_same_scene(load(columns, encoding="ascii"), load(columns))


def test_infinite_logits_and_zero_quaternions_are_kept(load):
    columns = random_columns()
    columns["opacity"][:2] = np.inf, -np.inf
    columns["scale_1"][2] = -np.inf
    for i in range(4):
        columns[f"rot_{i}"][3] = 0
    scene = load(columns)
    assert scene.opacities[:2].tolist() == [1, 0]
    assert scene.scales[2, 1] == 0
    assert scene.quats[3].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("column", "value", "meaning"),
    [
        ("opacity", np.nan, "opacity"),
        ("y", np.nan, "position"),
        ("z", -np.inf, "position"),
        ("scale_0", np.inf, "scale"),
        ("scale_2", 60, "scale"),
        ("rot_1", np.nan, "rotation"),
        ("f_dc_1", np.inf, "colour"),
        ("f_rest_8", np.nan, "colour"),
    ],
)
def test_bad_rows_are_dropped_and_reported_once(load, column, value, meaning):
    columns, bad = random_columns(9000), [3, 8192, 8999]
    expected = load(columns)[np.delete(np.arange(9000), bad)]
    columns[column][bad] = value
    with pytest.warns(gn.SplatWarning, match=f"3 with an invalid {meaning}") as caught:
        scene = load(columns)
    assert len(caught) == 1
    assert scene.provenance.dropped == {f"an invalid {meaning}": 3}
    assert_same_scene(scene, expected, 0, 0, 0, 0, 0)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_all_zero_rows_are_dropped(load, encoding):
    one = random_columns(1, 0)
    one["x"][0] = 0
    with pytest.warns(gn.SplatWarning, match="18,000 with all values zero"):
        scene = load({n: np.pad(values, 9000) for n, values in one.items()}, encoding=encoding)
    assert_same_scene(scene, load(one))


def test_byte_colours_look_like_the_same_sh(load):
    columns = random_columns(degree=0)
    levels = {
        name: np.rint(255 * (0.5 + 0.28209479 * columns[f"f_dc_{i}"])).astype("u1")
        for i, name in enumerate(["red", "green", "blue"])
    }
    assert_same_picture(
        picture(load({**without(columns, "f_dc"), **levels})), picture(load(columns))
    )
    black = {name: 0 * values for name, values in levels.items()}
    assert_same_scene(load({**columns, **black}), load(columns))


def test_2dgs_discs_are_flat(load):
    columns = random_columns()
    scene = load(without(columns, "scale_2"))
    columns["scale_2"][:] = -30
    assert scene.provenance.representation == "2dgs"
    assert_same_picture(picture(scene), picture(load(columns)))


def test_linear_opacity_wins(load):
    columns = {**random_columns(), "opacity_linear": np.linspace(0, 14, 20, dtype="f4")}
    assert np.array_equal(load(columns).opacities, columns["opacity_linear"])
    del columns["opacity"]
    assert np.array_equal(load(columns).opacities, columns["opacity_linear"])


@pytest.mark.parametrize("degree", range(4))
def test_sh_degree_is_an_upper_bound(load, degree):
    columns = random_columns(degree=2)
    scene = load(columns, sh_degree=degree)
    assert scene.sh_degree == min(degree, 2)
    assert_same_scene(scene, load(columns))


def test_a_fourth_band_is_dropped_and_reported(load):
    columns = random_columns(degree=4)
    with pytest.warns(gn.SplatWarning, match="fourth SH band"):
        scene = load(columns)
    assert np.array_equal(scene.sh[:, 15, 2], columns[f"f_rest_{2 * 24 + 14}"])
    assert scene.provenance.steps == ("lowered SH degree 4 to 3",)
    assert load(columns, sh_degree=3).sh_degree == 3  # asked for, so no warning


def test_surveyed_coordinates_keep_their_detail(tmp_path):
    near = random_scene()
    far = random_scene(means=near.means + np.array([5e5, 4e6, 100]))
    gn.save(far, tmp_path / "far.ply")
    assert_same_scene(gn.load(tmp_path / "far.ply"), far)


GOOD = ply_bytes(random_columns())
TEXT = ply_bytes(random_columns(), "ascii")
POINTS = ply_bytes({name: np.ones(3, "f4") for name in "xyz"})
FACES = b"element face %d\nproperty list uchar int i\nend_header"
REFUSALS = [
    (POINTS, "point cloud, not splats"),
    (POINTS.replace(b"end_header", FACES % 1) + b"\0", "mesh, not splats"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n", "Git LFS pointer"),
    (b"\n<!DOCTYPE html><title>404</title>", "web page"),
    (b'[{"id": 0, "img_name": "a"}]', "camera file"),
    (b"Not Found", "text that starts with 'Not Found'"),
    (b"", "empty"),
    (GOOD[:-1], "cut off"),
    (GOOD[:100], "cut off"),
    (TEXT[:-600], "cut off"),
    (TEXT.replace(b"0.", b"0,"), "does not fit its header"),
    (GOOD.replace(b"vertex 20", b"vertex 99999999999999999999"), "header declares"),
    (GOOD.replace(b"end_header", FACES % 400_000_000), "header declares"),
    (GOOD.replace(b"vertex 20", b"vertex -20"), "gives no count"),
    (GOOD.replace(b"vertex 20", b"vertex 0"), "no splats"),
    (GOOD.replace(b"float nx", b"half nx"), "damaged PLY header"),
    (GOOD.replace(b"float nx", b"float x"), "damaged PLY header"),
    (GOOD.replace(b"float nx", b"list uchar int nx"), "list"),
    (GOOD.replace(b"rot_3", b"other"), "lacks the columns rot_3"),
    (GOOD.replace(b"f_rest_8", b"other"), "8 f_rest columns"),
    (GOOD.replace(b"nx", b"scale_t"), "4D Gaussians"),
    (ply_bytes({**random_columns(), "x": np.full(20, np.nan, "f4")}), "no usable splat: 20"),
]


@pytest.mark.parametrize(("data", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals_say_what_the_file_is(tmp_path, data, message):
    assert_refused(written(tmp_path, data), message)


def test_a_count_past_the_limit_is_refused(tmp_path):
    path = written(tmp_path, GOOD.replace(b"vertex 20", b"vertex %d" % (spec.MAX_SPLATS + 1)))
    with path.open("r+b") as file:
        file.truncate(110 * spec.MAX_SPLATS)  # sparse
    assert_refused(path, f"limit is {spec.MAX_SPLATS:,}")
    path.unlink()


def test_a_scene_too_big_for_memory_suggests_degree_0(tmp_path, monkeypatch):
    assert memory.free_bytes() > 1e6
    monkeypatch.setattr(memory, "free_bytes", lambda: 2000)
    path = written(tmp_path, ply_bytes(random_columns(degree=3)))
    assert_refused(path, "sh_degree=0")
    assert len(gn.load(path, sh_degree=0)) == 20


def test_a_header_that_lies_costs_no_memory(tmp_path):
    path = written(tmp_path, GOOD.replace(b"vertex 20", b"vertex 50000000"))
    tracemalloc.start()
    assert_refused(path, "header declares")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError):
        gn.load(tmp_path / "absent.ply")
    for name, value in [("sh_degree", -1), ("sh_degree", 1.5), ("axes", "rrb"), ("axes", 3)]:
        with pytest.raises(gn.SplatError, match=name):
            gn.load(written(tmp_path, GOOD), **{name: value})


def test_a_scene_outlives_its_file(tmp_path):
    path = written(tmp_path, GOOD)
    scene = gn.load(path)
    before = scene.sh.copy()
    path.write_bytes(b"")
    assert np.array_equal(scene.sh, before)


@pytest.mark.parametrize("degree", range(4))
def test_saved_columns_are_inrias(tmp_path, degree):
    gn.save(random_scene(degree=degree), tmp_path / "out.ply")
    vertex = plyfile.PlyData.read(tmp_path / "out.ply")["vertex"]
    assert vertex.data.dtype == [(name, "<f4") for name in random_columns(degree=degree)]


def test_saved_values_are_finite(tmp_path):
    scene = random_scene(3, opacities=[0, 1, 0.5], scales=[[0, 1, 1e-40]] * 3)
    gn.save(scene, tmp_path / "out.ply")
    assert np.isfinite(plyfile.PlyData.read(tmp_path / "out.ply")["vertex"].data.view("f4")).all()
    assert_same_scene(gn.load(tmp_path / "out.ply"), scene)


def test_opacity_above_one_survives(tmp_path):
    scene = gn.load(data_path("formats/playbot-decimated.ply"))
    with pytest.warns(gn.SplatWarning, match="opacity above 1.*opacity_linear"):
        gn.save(scene, tmp_path / "out.ply")
    assert scene.opacities.max() > 1
    assert_same_scene(gn.load(tmp_path / "out.ply"), scene)


def test_real_oddities():
    assert len(gn.load(data_path("formats/pc_short.ply"))) == 100
    assert len(gn.load(data_path("formats/unitCube-ascii.ply"))) == 20
    assert (gn.load(data_path("formats/nine.ply")).opacities == 1).all()
    assert_refused(data_path("formats/point-cloud-not-splats.ply"), "point cloud")
