import io
import json
import zipfile
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.vq import kmeans2

import gsplat_nano as gn
from gsplat_nano.geometry.hilbert import hilbert_order
from gsplat_nano.io.scenes import palette, sog_codes
from gsplat_nano.io.scenes.codebook import quantised
from gsplat_nano.io.scenes.packing import to_bytes
from gsplat_nano.io.scenes.palette import palette_of
from gsplat_nano.support import memory
from gsplat_nano.support.arrays import lengths, unit
from tests.data import data_path, data_scene
from tests.io.scenes.samples import (
    assert_same_scene,
    attribute_errors,
    in_order_of,
    random_scene,
    rms,
)

pytestmark = pytest.mark.filterwarnings("error")


def saved(scene, folder, name="out.sog"):
    gn.save(scene, folder / name)
    return gn.load(folder / name)


@pytest.mark.parametrize(("ours", "theirs"), [("out.sog", "v3.sog"), ("out.v2.sog", "v2.sog")])
def test_it_is_smaller_and_no_worse_than_splat_transforms_file(tmp_path, ours, theirs):
    scene, path = data_scene("formats/train-1000.ply"), data_path(f"formats/train-1000.{theirs}")

    errors = attribute_errors(saved(scene, tmp_path, ours), scene)
    for name, error in attribute_errors(gn.load(path), scene).items():
        assert errors[name] < 1.0001 * error  # opacities have fixed steps, and so tie
    assert (tmp_path / ours).stat().st_size < path.stat().st_size


def test_a_sog_loses_nothing_when_it_is_saved_again(tmp_path):
    scene = data_scene("formats/playbot-sog")
    again = in_order_of(saved(scene, tmp_path, "out.v2.sog"), scene)
    # Where two components are almost equal, the other one may be left out this time.
    assert_same_scene(again, scene, quats=0.006)
    parts = data_path("formats/playbot-sog").iterdir()
    assert (tmp_path / "out.v2.sog").stat().st_size < sum(part.stat().st_size for part in parts)


def test_the_file_is_laid_out_as_viewers_expect(tmp_path):
    scene = random_scene(70, 2, opacities=np.linspace(0, 1.5, 70), antialiased=True)
    again = in_order_of(saved(scene, tmp_path), scene)
    np.testing.assert_allclose(again.opacities, scene.opacities, atol=0.0061)
    np.testing.assert_allclose(again.sh, scene.sh, atol=0.01)  # under a transparent pixel too
    with zipfile.ZipFile(tmp_path / "out.sog") as archive:
        assert {part.compress_type for part in archive.infolist()} == {zipfile.ZIP_STORED}
        parts = {name: archive.read(name) for name in archive.namelist()}
    meta = json.loads(parts.pop("meta.json"))
    assert (meta["version"], meta["model"]) == (3, "antialiased")
    assert meta["opacity"]["max"] == again.opacities.max()
    assert (meta["shN"]["count"], meta["shN"]["bands"]) == (70, 2)
    assert [len(meta[key]["codebook"]) for key in ("scales", "sh0", "shN")] == [256] * 3
    sizes = {name: Image.open(io.BytesIO(data)).size for name, data in parts.items()}
    assert sizes.pop("shN_centroids.webp") == (64 * 8, 2)
    assert set(sizes.values()) == {(12, 8)}


def test_the_same_scene_gives_the_same_bytes(tmp_path):
    scene = random_scene(1500, sh=random_scene(1500).sh / 30)
    for name in ("a.sog", "b.sog"):
        gn.save(scene, tmp_path / name)
    assert (tmp_path / "a.sog").read_bytes() == (tmp_path / "b.sog").read_bytes()


def test_splats_that_are_all_alike_flat_and_invisible(tmp_path):
    zeros = {"means": np.zeros((600, 3)), "scales": np.zeros((600, 3)), "opacities": np.zeros(600)}
    scene = random_scene(600, quats=[[0, 0, 0, -1]] * 600, sh=np.zeros((600, 16, 3)), **zeros)
    assert_same_scene(saved(scene, tmp_path), scene)


def test_a_scene_that_memory_cannot_compress_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 1000)
    with pytest.raises(gn.SplatError, match=r"out\.sog .* needs .* of memory"):
        gn.save(random_scene(), tmp_path / "out.sog")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("side", [1, 256, 8192])
def test_each_cell_of_a_hilbert_curve_touches_the_one_before(side):
    cells = np.array(list(product(range(8), repeat=3)))
    steps = np.diff(cells[hilbert_order(side * cells)], axis=0)
    assert (np.abs(steps).sum(axis=1) == 1).all()


@pytest.mark.parametrize("outliers", [[], [-69, 1e15, 3e38]])
def test_a_codebook_is_close_to_the_best_for_a_gaussian(outliers):
    values = np.append(np.random.default_rng(0).normal(size=200_000), outliers).astype("f4")
    codebook, codes = quantised(values)
    errors = codebook[codes] - values
    assert rms(errors) < 1.02 * (3**0.5 * np.pi / 2) ** 0.5 / 256  # Panter and Dite's formula
    assert not errors[200_000:].any()


@pytest.mark.parametrize("size", [300, 2048])
def test_a_palette_is_no_worse_than_k_means(size):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(4000, 9)) * rng.lognormal(0, 0.5, (4000, 1))).astype("f4")
    entries, labels = palette_of(vectors, np.ones(4000), size)
    assert len(entries) == labels.max() + 1 <= size
    centroids, nearest = kmeans2(vectors, vectors[:size], minit="matrix")
    assert rms(entries[labels] - vectors) < rms(centroids[nearest] - vectors)


@pytest.mark.parametrize(("factor", "rounds"), [(0, 25), (1e-30, 100)])
def test_vectors_that_all_want_one_partner_merge_in_few_rounds(monkeypatch, factor, rounds):
    vectors = np.random.default_rng(0).normal(size=(3000, 9)).astype("f4")
    vectors[::2] *= factor
    search = Mock(wraps=palette._cheapest_partners)
    monkeypatch.setattr(palette, "_cheapest_partners", search)
    palette_of(vectors, np.ones(3000), 256)
    assert search.call_count < rounds


def test_a_palette_favours_the_heavy_vectors():
    vectors = np.random.default_rng(0).normal(size=(2000, 9)).astype("f4")
    entries, labels = palette_of(vectors, np.repeat([100, 1], [200, 1800]), 256)
    errors = entries[labels] - vectors
    assert rms(errors[:200]) < rms(errors[200:]) / 3


@pytest.mark.parametrize("name", ["out.sog", "out.v2.sog"])
def test_rotations_are_nearer_than_those_of_the_nearest_bytes(tmp_path, name):
    scene, version = random_scene(5000, 0), 2 if "v2" in name else 3
    nearest_bytes = to_bytes(sog_codes._unrounded_quats(scene.quats, version))
    ours, plain = (
        np.minimum(lengths(quats - scene.quats), lengths(quats + scene.quats))
        for quats in (
            in_order_of(saved(scene, tmp_path, name), scene).quats,
            sog_codes.decode_quats(nearest_bytes, version),
        )
    )
    assert (ours < plain + 1e-6).all()
    assert rms(ours) < 0.995 * rms(plain)


def twins(distance):
    """Rows i and 2000 + i overlap, and differ in colour. Other splats are far from them."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(30, 60, (2000, 3))
    means = np.vstack([centres, centres + distance * unit(rng.normal(size=(2000, 3)))])
    colors = np.repeat([[0.1] * 3, [0.9] * 3], 2000, axis=0)
    return random_scene(4000, None, means=means, colors=colors, opacities=np.ones(4000))


def test_rounding_swaps_the_depths_of_fewer_overlapping_splats(tmp_path):
    scene, views = twins(0.005), np.random.default_rng(1).normal(size=(3, 500))
    bounds = sog_codes.PositionBounds.between(scene.means.min(axis=0), scene.means.max(axis=0))

    def swaps(means):
        before, after = ((each[:2000] - each[2000:]) @ views > 0 for each in (scene.means, means))
        return np.count_nonzero(before != after)

    means = in_order_of(saved(scene, tmp_path), scene).means
    assert swaps(means) < 0.8 * swaps(bounds.decode(bounds.encode(scene.means)))
    steps = (1 + scene.means) * (bounds.high - bounds.low).T / 65535
    assert (np.abs(means - scene.means) < 0.71 * steps).all()


def test_splats_in_one_place_stay_in_one_place_and_in_their_order(tmp_path):
    again = saved(twins(0), tmp_path)
    np.testing.assert_array_equal(again.means[::2], again.means[1::2])
    assert (again.colors[::2] < again.colors[1::2]).all()


def test_the_large_splats_of_a_sky_do_not_take_the_subjects_levels(tmp_path):
    subject = random_scene(5000, 0)
    sky = random_scene(500, 0, seed=1).transformed(gn.transform_matrix(scale=100))
    both = gn.join([subject, sky])
    errors = np.log(in_order_of(saved(both, tmp_path), both).scales / both.scales)
    assert rms(errors[:5000]) < 0.6 * rms(errors[5000:])


def test_a_codebook_favours_the_heavy_values():
    values = np.linspace(1, 2, 20_000, dtype="f4")
    codebook, codes = quantised(values, np.repeat([1, 27], 10_000))
    errors = codebook[codes] - values
    assert rms(errors[:10_000]) / rms(errors[10_000:]) == pytest.approx(3, rel=0.1)
