"""Compressed PLY, .splat, SPZ, SOG and .npz."""

import gzip
import json
import struct
import zipfile

import numpy as np
import pytest

import gsplat_nano as gn
from tests.agreement import assert_matches_golden
from tests.data import data_path, data_scene, golden_case
from tests.io.scenes.samples import (
    arguments_of,
    assert_refused,
    assert_same_scene,
    covariances,
    image_bytes,
    in_order_of,
    npy_parts,
    random_scene,
    sog_parts,
    sog_v1_parts,
    spz_bytes,
    written,
    zip_bytes,
)

pytestmark = pytest.mark.filterwarnings("error")

# Half a step of each format's quantisation.
SPZ = {"means": 2**-13, "scales": 0.032, "quats": 0.002, "alpha": 0.002, "sh": 0.0131}
RUB_EXTENSION = struct.pack("<II3sIII", 7, 3, b"???", 0xADBE0003, 4, 4)


def real(name, **options):
    return gn.load(data_path(f"formats/{name}"), **options)


@pytest.mark.parametrize("name", ["skull", "plant"])
def test_golden_pictures(name):
    case, golden = golden_case(name)
    with gn.Renderer(data_scene(case["scene"]), backend="auto", **case["options"]) as renderer:
        assert_matches_golden(renderer.render(gn.Camera(**case["camera"])), golden)


@pytest.mark.parametrize(
    ("name", "tolerances"),
    [
        ("compressed.ply", {"means": 0.01, "scales": 0.004, "quats": 0.002, "sh": 0.016}),
        ("v3.spz", {**SPZ, "sh": 0.0665}),  # its writer rounds SH to 4 bits
        ("v4.spz", {**SPZ, "sh": 0.0665}),
        ("v2.sog", {"means": 0.001, "scales": 0.05, "quats": 0.007, "sh": 0.12}),
        ("v3.sog", {"means": 0.001, "scales": 0.05, "quats": 0.011, "sh": 0.12, "alpha": 0.005}),
    ],
)
def test_containers_of_one_scene_agree(name, tolerances):
    expected = real("train-1000.ply")
    scene = in_order_of(real(f"train-1000.{name}"), expected)
    assert scene.sh_degree == 3
    assert_same_scene(scene, expected, **{"alpha": 0.002, **tolerances})
    # These coefficients are small beside the tolerance, so their order is checked apart.
    assert np.corrcoef(scene.sh[:, 1:].ravel(), expected.sh[:, 1:].ravel())[0, 1] > 0.5


def test_a_loose_sog_equals_what_splat_transform_decoded():
    assert_same_scene(real("playbot-sog"), real("playbot.ply"), alpha=2e-6)


def test_sog_1_has_even_steps_for_each_channel(tmp_path):
    second = gn.load(written(tmp_path, zip_bytes(sog_parts()), "2.sog"))
    first = gn.load(written(tmp_path, zip_bytes(sog_v1_parts()), "1.sog"))
    sh = second.sh.copy()
    sh[:, 0, 1] += 1
    opacities = 1 / (1 + np.exp(4 - 8 * second.opacities))
    scales = second.scales * np.exp([0, 0, -2])
    assert_same_scene(first, gn.Scene(second.means, scales, second.quats, opacities, sh=sh))


def test_other_writers_files_agree():
    assert_same_scene(
        real("train-3.splat"), real("train-3.ply"), quats=0.008, alpha=0.004, sh=0.014
    )
    assert_same_scene(real("train-3.spz", axes="RUB"), real("train-3.ply"), **{**SPZ, "sh": 0.07})
    assert_same_scene(real("nine.spz"), real("nine.ply"), **{**SPZ, "quats": 0.008})


@pytest.mark.parametrize(
    "name", ["train-1000.compressed.ply", "train-1000.v3.spz", "train-1000.v4.spz", "skull.sog"]
)
@pytest.mark.parametrize("degree", [0, 2])
def test_a_lower_degree_is_a_prefix(name, degree):
    scene = real(name, sh_degree=degree)
    assert scene.sh_degree == degree
    assert_same_scene(scene, real(name), 0, 0, 0, 0, 0)


def test_the_content_decides_the_format(tmp_path):
    assert gn.load(written(tmp_path, spz_bytes(), "x.splat")).provenance.format == "SPZ 3"
    assert_refused(written(tmp_path, b"<html>".ljust(64), "page.splat"), "web page")
    assert_refused(written(tmp_path, b"Not Found".ljust(32), "page.splat"), "Not Found")
    assert_refused(written(tmp_path, bytes(33), "cut.splat"), "multiple")


def test_blank_splat_records_are_dropped(tmp_path):
    gn.save(random_scene(5, 0), tmp_path / "a.splat")
    padded = written(tmp_path, (tmp_path / "a.splat").read_bytes() + bytes(64), "b.splat")
    with pytest.warns(gn.SplatWarning, match="2 with all values zero"):
        assert len(gn.load(padded)) == 5


@pytest.mark.parametrize("version", [3, 4])
def test_spz_axes_come_from_the_caller_then_the_file(tmp_path, version):
    stored = gn.load(written(tmp_path, spz_bytes(3, degree=3), "plain.spz"))
    path = written(tmp_path, spz_bytes(version, degree=3, extensions=RUB_EXTENSION), "rub.spz")
    signs = np.array([float(f"{sign}1") for sign in "+--+-++-+-+--+-+"])[:, None]
    turned = gn.Scene(
        stored.means * [1, -1, -1],
        stored.scales,
        stored.quats * [1, 1, -1, -1],
        stored.opacities,
        sh=stored.sh * signs,
    )
    assert_same_scene(gn.load(path), turned)
    assert_same_scene(gn.load(path, axes="rdf"), stored)


@pytest.mark.parametrize("axes", ["luf", "rub", "rfu", "lbd", "ufr"])
def test_named_axes_turn_the_whole_scene(tmp_path, axes):
    directions = dict(zip("rdflub", np.vstack([np.eye(4)[:3], -np.eye(4)[:3]])))
    matrix = np.column_stack([*(directions[letter] for letter in axes), [0, 0, 0, 1]])
    for stored in (random_scene(), random_scene(degree=None, dynamic=True)):
        gn.save(stored, tmp_path / "a.ply")
        scene, expected = gn.load(tmp_path / "a.ply", axes=axes), stored.transformed(matrix)
        for view in (lambda s: s.means, covariances, lambda s: s.sh):
            np.testing.assert_allclose(view(scene.at(0.3)), view(expected.at(0.3)), atol=1e-6)


def test_a_fourth_band_is_dropped(tmp_path):
    for data in (spz_bytes(4, degree=4), zip_bytes(sog_parts(4, version=3))):
        with pytest.warns(gn.SplatWarning, match="fourth SH band"):
            assert gn.load(written(tmp_path, data, "scene")).sh_degree == 3


@pytest.mark.parametrize("reach", [2047.9999, 3000, -3000, -1e5])
def test_spz_positions_never_wrap(tmp_path, reach):
    scene = random_scene(2, means=[[reach, 0, 0], [0.25, -1, 0]])
    gn.save(scene, tmp_path / "out.spz")
    assert_same_scene(gn.load(tmp_path / "out.spz"), scene, **{**SPZ, "means": abs(reach) / 2**23})


def test_spz_refuses_what_it_cannot_reach_and_refines_small_scenes(tmp_path):
    with pytest.raises(gn.SplatError, match="Move it to the origin"):
        gn.save(random_scene(1, means=[[9e6, 0, 0]]), tmp_path / "out.spz")
    assert not list(tmp_path.iterdir())
    small = random_scene().transformed(np.diag([0.01, 0.01, 0.01, 1]))
    gn.save(small, tmp_path / "out.spz")
    assert_same_scene(gn.load(tmp_path / "out.spz"), small, **{**SPZ, "means": 0.01 * 2**-12})


def test_antialiasing_tags(tmp_path):
    scene = gn.load(written(tmp_path, zip_bytes(sog_parts(model="antialiased")), "a.sog"))
    assert scene.antialiased
    gn.save(random_scene(antialiased=True), tmp_path / "out.spz")
    assert gn.load(tmp_path / "out.spz").antialiased


def test_sog_loads_zipped_deflated_loose_or_in_an_archive(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    parts = sog_parts()
    expected = gn.load(written(tmp_path, zip_bytes(parts), "stored.sog"))
    for name, data in parts.items():
        written(tmp_path, data, f"loose/{name}")
    nested = zip_bytes({f"inner/{name}": data for name, data in parts.items()})
    for source in (
        written(tmp_path, zip_bytes(parts, zipfile.ZIP_DEFLATED), "deflated.sog"),
        tmp_path / "loose",
        tmp_path / "loose/meta.json",
        f"{written(tmp_path, nested, 'nested.zip')}::inner",
    ):
        assert_same_scene(gn.load(source), expected)
    (tmp_path / "loose/quats.webp").unlink()
    assert_refused(tmp_path / "loose/meta.json", "needs quats.webp beside it")


@pytest.mark.parametrize(
    "name", ["../quats.webp", "/quats.webp", "..\\quats.webp", "a.zip::q", ".."]
)
def test_sog_parts_stay_in_their_folder(tmp_path, name):
    for part, data in sog_parts(quats={"files": [name]}).items():
        written(tmp_path, data, part)
        written(tmp_path, data, f"loose/{part}")
    assert_refused(tmp_path / "loose/meta.json", "same folder")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
@pytest.mark.parametrize(("degree", "order"), [(None, "C"), (2, "C"), (1, "F")])
def test_npz_equals_the_constructor(tmp_path, method, degree, order):
    scene = random_scene(8400 if method == zipfile.ZIP_STORED else 200, degree)
    arrays = {name: x.astype("f2", order=order) for name, x in arguments_of(scene).items()}
    path = written(tmp_path, zip_bytes(npy_parts(**arrays), method), "scene.npz")
    assert gn.load(path).has_sh == scene.has_sh
    assert gn.load(path, sh_degree=0).sh_degree == 0
    assert_same_scene(gn.load(path), gn.Scene(**arrays), 0, 0, 0, 0, 0)


def npz(**changes):
    return zip_bytes(npy_parts(**{**arguments_of(random_scene(4)), **changes}))


def sog(replaced=(), **meta):
    return zip_bytes({**sog_parts(**meta), **dict(replaced)})


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


SPZ_START = gzip.decompress(spz_bytes(declared=50_000_000))[:16]
REFUSALS = [
    (spz_bytes(1), "SPZ version 1"),
    (spz_bytes(5), "SPZ version 5"),
    (spz_bytes(declared=0), "no splats"),
    (spz_bytes(declared=6), "ends before"),
    (spz_bytes(4, declared=6), "do not fit"),
    (spz_bytes(degree=5), "impossible SH degree"),
    (spz_bytes()[:-4], "cut off"),
    (spz_bytes(4)[:-1], "cut off"),
    (flipped(spz_bytes(), -6), "CRC"),
    (spz_bytes(declared=2**32 - 1), "declares 4,294,967,295 splats in only"),
    (gzip.compress(SPZ_START + bytes(10**7)), "declares 50,000,000 splats in only"),
    (spz_bytes(extensions=bytes(10**7)), "far more than its header"),
    (gzip.compress(b"ply\n"), "gunzip"),
    (sog(version=4), "SOG version 4"),
    (json.dumps({"means": {}}).encode(), "missing or wrong entry"),
    (json.dumps({"lodLevels": 3}).encode(), "streamed SOG"),
    (sog(count=17), "fewer pixels"),
    (sog(count=90_000_000), "declares 90,000,000"),
    (sog(scales={}), "missing or wrong entry"),
    (sog(quats={"files": ["absent.webp"]}), "lacks its part"),
    (sog({"sh0.webp": image_bytes(np.zeros((1000, 1000, 4), "u1"))}), "far more pixels"),
    (sog({"labels.webp": image_bytes(np.full((4, 4, 4), 255, "u1"))}), "past the end"),
    (sog({"sh0.webp": b"not a picture"}), "cannot be decoded"),
    (sog()[:-30], "cut off"),
    (zip_bytes({"folder/scene.ply": b""}), "::"),
    (npz(means=np.array([[{}] * 3] * 4)), "means as object"),
    (npz(quats=np.ones((4, 3))), r"quats of shape \(4, 3\)"),
    (npz(scales=-np.ones((4, 3))), "not logs"),
    (npz(colors=np.ones((4, 3))), "either colors or sh"),
]


@pytest.mark.parametrize(("data", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals(tmp_path, data, message):
    assert_refused(written(tmp_path, data, "scene.bin"), message)
