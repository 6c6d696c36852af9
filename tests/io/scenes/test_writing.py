import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gsplat_nano as gn
from gsplat_nano.io.scenes import discs
from gsplat_nano.provenance import Provenance
from gsplat_nano.quality.metrics import psnr
from tests.data import data_path
from tests.io.scenes.samples import CAMERA, assert_same_scene, in_order_of, picture, random_scene

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.SplatWarning")

# Half a step of each format's quantisation, over the ranges of `random_scene`. A quaternion's
# largest component is rebuilt from the other three, so it takes all their errors.
TOLERANCES = {
    "ply": {},
    "compressed.ply": {"means": 1e-3, "scales": 2e-3, "quats": 0.0021, "alpha": 0.002, "sh": 0.016},
    "splat": {"quats": 0.008, "alpha": 0.002, "sh": 0.007},
    "spz": {"means": 2**-13, "scales": 0.032, "quats": 0.0021, "alpha": 0.002, "sh": 0.0131},
    "glb": {},
}
# A SOG's steps suit the scene, so its scales and SH are allowed more than half of an even step.
TOLERANCES["v2.sog"] = {"means": 3e-5, "scales": 0.01, "quats": 0.0085, "alpha": 0.002, "sh": 0.014}
TOLERANCES["sog"] = {**TOLERANCES["v2.sog"], "quats": 0.011, "alpha": 0.005}
SORTED = ("compressed.ply", "sog", "v2.sog")
ALL_BUT_PLY = [suffix for suffix in TOLERANCES if suffix != "ply"]


def scene_for(suffix, count, degree, seed=0, **changes):
    """Random SH is past any palette, so a SOG's scene has only 200 kinds of it."""
    scene = random_scene(count, degree and degree * (suffix != "splat"), seed, **changes)
    if not (suffix.endswith("sog") and degree):
        return scene
    sh = np.concatenate([scene.sh[:, :1], scene.sh[np.arange(count) % 200, 1:]], axis=1)
    return random_scene(count, degree, seed, **changes, sh=sh)


@pytest.mark.parametrize("suffix", TOLERANCES)
@settings(max_examples=25)
@given(
    count=st.sampled_from([1, 2, 255, 256, 257, 8192, 8193]),
    degree=st.sampled_from([None, 0, 1, 2, 3]),
    seed=st.integers(0, 2**32),
)
def test_round_trip(tmp_path_factory, suffix, count, degree, seed):
    scene = scene_for(suffix, count, degree, seed)
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    gn.save(scene, path)
    again = gn.load(path)
    assert again.sh_degree == scene.sh_degree
    assert_same_scene(
        in_order_of(again, scene) if suffix in SORTED else again,
        scene,
        **TOLERANCES[suffix],
    )


def test_far_splats_do_not_blur_a_compressed_scene(tmp_path):
    means = random_scene(8192 + 2).means.copy()
    means[:2] = [[5000] * 3, [-5000] * 3]
    scene = random_scene(len(means), means=means)
    gn.save(scene, tmp_path / "out.compressed.ply")
    errors = in_order_of(gn.load(tmp_path / "out.compressed.ply"), scene).means - scene.means
    assert np.median(np.abs(errors)) < 2e-4


FAR = {"means": random_scene().means + np.array([0, 5e5, 0]), "scales": np.full((300, 3), 0.12)}


@pytest.mark.parametrize(
    ("suffixes", "changes", "loss"),
    [
        (["splat"], {"degree": 2}, r"view-dependent colour \(SH degree 2\)"),
        (["splat"], {"antialiased": True}, "antialiasing"),
        (["splat"], {"colors": np.full((300, 3), 1.2)}, "colours above 1"),
        (["spz"], {"colors": np.full((300, 3), 1.5)}, "colours outside"),
        (["spz"], {"degree": 1, "sh": np.full((300, 4, 3), 1.1)}, "SH coefficients"),
        (["spz"], {"scales": np.full((300, 3), 420)}, "sizes"),
        (["splat", "spz"], {"dilation": 0.1}, "dilation"),
        (["splat", "spz"], {"up": (0, 0, 1)}, "up direction"),
        (["splat", "spz", "compressed.ply", "sog", "glb"], FAR, "positions finer than"),
        (ALL_BUT_PLY, {"dynamic": True}, "motion"),
        (ALL_BUT_PLY, {"extras": {"label": np.arange(300)}}, "the column label"),
        (ALL_BUT_PLY, {"camera": CAMERA}, "the camera"),
        (["sog"], {"degree": 3}, r"exact view-dependent colour \(off by \d+ levels"),
        (["sog"], {"degree": 1, "sh": np.full((300, 4, 3), 1e9)}, "SH coefficients beyond"),
        (["ply"], {"opacities": np.full(300, 2)}, r"opacity above 1 \(300 splats\)"),
        (TOLERANCES, {"colors": np.full((300, 3), -0.1)}, "colours below 0"),
    ],
)
def test_a_write_says_what_it_loses(tmp_path, suffixes, changes, loss):
    scene = random_scene(**{"degree": None, **changes})
    for suffix in suffixes:
        with pytest.warns(gn.SplatWarning, match=f"out.{suffix} does not keep .*{loss}") as caught:
            gn.save(scene, tmp_path / f"out.{suffix}")
        assert len(caught) == 1
        assert len(gn.load(tmp_path / f"out.{suffix}")) == 300


@pytest.mark.parametrize("suffix", ALL_BUT_PLY)
def test_opacity_above_one_is_imitated_with_copies(tmp_path, suffix):
    opacities = np.tile([0.5, 1, 1.05, 2, 3, 6], 50)
    scene, path = random_scene(degree=None, opacities=opacities), tmp_path / f"out.{suffix}"
    loss = r"above 1\.56 \(150 splats\)" if suffix == "sog" else r"above 1 \(200 splats\)"
    with pytest.warns(gn.SplatWarning, match=f"opacity {loss}, which 300 added"):
        gn.save(scene, path)
    again = gn.load(path)
    clamped = random_scene(degree=None, opacities=np.minimum(opacities, 1))
    assert psnr(picture(again), picture(scene)) > psnr(picture(clamped), picture(scene)) + 8
    if suffix not in SORTED:
        np.testing.assert_allclose(again.means[:300], scene.means, atol=1e-3)


@pytest.mark.parametrize("suffix", ["sog", "v2.sog", "glb"])
@pytest.mark.parametrize("is_2dgs", [False, True])
def test_tags_and_comments_are_kept(tmp_path, suffix, is_2dgs):
    provenance = Provenance(representation="2dgs" if is_2dgs else "3dgs", comments=("By Ada",))
    scales = discs.scales_of(random_scene().scales[:, :2])
    tags = {"antialiased": not is_2dgs, "dilation": 0.1, "up": (0, 0, 1), "provenance": provenance}
    scene = random_scene(degree=0, scales=scales, **tags)
    gn.save(scene, tmp_path / f"out.{suffix}")
    again = gn.load(tmp_path / f"out.{suffix}")
    assert (again.antialiased, again.dilation, *again.up) == (not is_2dgs, 0.1, 0, 0, 1)
    assert again.provenance.representation == provenance.representation
    assert "By Ada" in again.provenance.comments
    assert psnr(picture(again), picture(scene)) > 45


def test_refusals_leave_no_file(tmp_path):
    with pytest.raises(gn.SplatError, match=r"out\.gltf names no format"):
        gn.save(random_scene(), tmp_path / "out.gltf")
    with pytest.raises(gn.SplatError, match="no splats"):
        gn.save(random_scene()[:0], tmp_path / "out.ply")
    with pytest.raises(gn.SplatError, match="a Scene and then a path"):
        gn.save(tmp_path / "out.ply", random_scene())
    assert not list(tmp_path.iterdir())


def read_with_gsply(path):
    gsply = pytest.importorskip("gsply")
    data = gsply.read_spz(path) if path.suffix == ".spz" else gsply.plyread(path)
    sh = np.concatenate([data.sh0[:, None], data.shN.reshape(len(data), -1, 3)], axis=1)
    opacities = 1 / (1 + np.exp(-data.opacities))
    return gn.Scene(data.means, np.exp(data.scales), data.quats, opacities, sh=sh)


def read_with_splat_transform(path):
    program = shutil.which("splat-transform") or pytest.skip("splat-transform is not on the PATH")
    subprocess.run([program, "-q", path, path.with_name("theirs.ply")], check=True)
    return gn.load(path.with_name("theirs.ply"))


@pytest.mark.parametrize(
    ("read", "suffix"),
    [
        *((read_with_gsply, suffix) for suffix in ("ply", "compressed.ply", "spz")),
        *((read_with_splat_transform, suffix) for suffix in TOLERANCES),
    ],
)
def test_an_independent_reader_sees_the_same_values(tmp_path, read, suffix):
    scene = scene_for(suffix, 600, 3, antialiased=suffix != "splat")
    path = tmp_path / f"ours.{suffix}"
    gn.save(scene, path)
    theirs = in_order_of(read(path), scene)
    assert theirs.sh_degree == scene.sh_degree
    # splat-transform reads a .splat's quaternion byte as b / 127.5 - 1, up to a step off the
    # (b - 128) / 128 of the format's own viewer.
    skew = {"quats": TOLERANCES["splat"]["quats"] + 1 / 128} if suffix == "splat" else {}
    assert_same_scene(theirs, scene, **{**TOLERANCES[suffix], **skew})
    if read is read_with_splat_transform:  # gsply limits an opacity's logit to 10
        assert_same_scene(theirs, in_order_of(gn.load(path), scene), **skew)


@pytest.mark.parametrize(
    "name",
    [
        "angel.compressed.ply",
        "guitar.compressed.ply",
        "supersplat-64.ply",
        "minimal-v2.spz",
        "minimal-v4.spz",
        "train-1000.v3.spz",
        "train-1000.v3.sog",
        "train-1000.glb",
    ],
)
def test_an_independent_reader_agrees_on_other_writers_files(tmp_path, name):
    path = Path(shutil.copy(data_path(f"formats/{name}"), tmp_path))
    assert_same_scene(gn.load(path), read_with_splat_transform(path), 1e-5, 1e-5, 1e-5, 1e-5, 1e-5)
