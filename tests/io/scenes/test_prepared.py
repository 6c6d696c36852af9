"""Scenes with levels of detail, and the .npz that `save` writes."""

import json
import os
import pickle
import threading
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import plyfile
import pytest

import gsplat_nano as gn
from gsplat_nano.io.scenes import discs, npz, npz_container, npz_scene
from gsplat_nano.scene import inner_nodes
from gsplat_nano.support import memory
from tests.io.scenes.samples import CAMERA, assert_same_scene, covariances, random_scene
from tests.io.scenes.test_writing import read_with_splat_transform
from tests.io.scenes.trees import assert_is_a_tree

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.SplatWarning")
both_formats = pytest.mark.parametrize("name", ["a.npz", "a.ply"])

PREPARED = gn.prepare(random_scene(degree=1))
SURVEYED = random_scene().means + np.array([4e5, 6e6, 0])
DISCS = {
    "scales": discs.scales_of(random_scene().scales[:, :2]),
    "provenance": gn.Provenance(representation="2dgs"),
}
TAGGED = {
    "antialiased": True,
    "dilation": 0.1,
    "up": (0, 0.3, 2),
    "camera": replace(CAMERA, name="é.jpg"),
    "extras": {"label": np.arange(300), "../weight": np.linspace(0, 1, 300)},
    "provenance": gn.Provenance(None, None, "3dgs", "x.sog (SOG 2)", ("Ada ©",), {"y": 1}, ("z",)),
}
KINDS = {
    "rgb": {"degree": None},
    "surveyed": {"means": SURVEYED},
    "discs": DISCS,
    "tagged": TAGGED,
    "roots only": {"count": 3},
    "many batches": {"count": 30_000, "degree": 0},
}


def saved(scene, path):
    gn.save(scene, path)
    return path


def nodes_of(scene):
    return inner_nodes(scene, scene.hierarchy)


def assert_same_links(scene, expected):
    np.testing.assert_equal(scene.hierarchy[5:], expected.hierarchy[5:])


def assert_identical(scene, expected):
    fields, wanted = scene.__getstate__(), expected.__getstate__()
    for each in (fields, wanted):
        each["camera"] = each["camera"] and each["camera"].__getstate__()
        each["provenance"] = replace(each["provenance"], source=None, format=None)
        each["types"] = [values.dtype for values in each["extras"].values()]
    np.testing.assert_equal(fields, wanted)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return array is not None


@pytest.mark.parametrize("is_prepared", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_an_npz_keeps_everything_exactly(tmp_path, kind, is_prepared):
    scene = random_scene(**KINDS[kind])
    scene = gn.prepare(scene) if is_prepared else scene
    again = gn.load(saved(scene, tmp_path / "a.npz"))
    assert_identical(again, scene)
    assert is_mapped(again.scales) == is_prepared
    assert not any(values.flags.writeable for values in again._arrays())
    assert_identical(pickle.loads(pickle.dumps(again)), scene)


def test_an_npz_keeps_motion_and_any_opacity(tmp_path):
    provenance = gn.Provenance(representation="stg-lite")
    options = {**TAGGED, "provenance": provenance, "opacities": np.full(300, 3)}
    scene = random_scene(dynamic=True, **options)
    assert_identical(gn.load(saved(scene, tmp_path / "a.npz")), scene)


@pytest.mark.parametrize("kind", KINDS)
def test_a_ply_keeps_the_levels(tmp_path, kind):
    scene = gn.prepare(random_scene(**KINDS[kind]))
    again = gn.load(saved(scene, tmp_path / "a.ply"))
    assert_same_scene(again, scene)
    assert_same_scene(nodes_of(again), nodes_of(scene), alpha=1e-5)
    assert_same_links(again, scene)
    assert list(again.extras) == list(scene.extras)


@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
def test_numpy_alone_opens_an_npz_and_may_save_it_again(tmp_path, savez):
    with np.load(saved(PREPARED, tmp_path / "a.npz")) as arrays:
        assert np.array_equal(arrays["node_sh"], PREPARED.hierarchy.appearance)
        assert json.loads(arrays["settings"].item())["dilation"] == 0.3
        savez(tmp_path / "b.npz", **arrays)
    assert_identical(gn.load(tmp_path / "b.npz"), PREPARED)


def test_a_mapped_scene_can_be_saved_over_its_own_file(tmp_path):
    scene = gn.load(saved(PREPARED, tmp_path / "a.npz"))
    gn.save(scene[:5], tmp_path / "a.npz")
    assert_identical(scene, PREPARED)


def test_an_npz_that_cannot_be_mapped_is_read(tmp_path, monkeypatch):
    def refuse(file):
        raise OSError

    monkeypatch.setattr(npz_scene, "mapped_bytes", refuse)
    assert_identical(gn.load(saved(PREPARED, tmp_path / "a.npz")), PREPARED)


def test_an_npz_has_a_limit_of_extras(tmp_path, monkeypatch):
    path = saved(random_scene(**TAGGED), tmp_path / "a.npz")
    monkeypatch.setattr(npz_scene, "_MAX_EXTRAS", 1)
    with pytest.raises(gn.SplatError, match="over 1 extra columns"):
        gn.load(path)
    with pytest.raises(gn.SplatError, match="over 1 extras"):
        gn.save(random_scene(**TAGGED), path)


def test_an_npz_can_be_written_to_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.npz")
    reader = threading.Thread(target=lambda: (tmp_path / "a.npz").write_bytes(pipe.read_bytes()))
    reader.start()
    gn.save(PREPARED, pipe)
    reader.join()
    again = gn.load(tmp_path / "a.npz")
    assert_identical(again, PREPARED)
    assert is_mapped(again.scales)


def test_splat_transform_sees_a_plain_ply(tmp_path):
    theirs = read_with_splat_transform(saved(PREPARED, tmp_path / "a.ply"))
    assert_same_scene(theirs, PREPARED)
    assert theirs.hierarchy is None


def edited_ply(folder, edit):
    data = plyfile.PlyData.read(saved(PREPARED, folder / "a.ply"))
    elements = {element.name: element.data.copy() for element in data}
    edit(elements)
    described = [plyfile.PlyElement.describe(rows, name) for name, rows in elements.items()]
    plyfile.PlyData(described).write(folder / "edited.ply")
    return folder / "edited.ply"


def test_a_ply_that_plyfile_copies_keeps_the_levels(tmp_path):
    assert_same_links(gn.load(edited_ply(tmp_path, lambda elements: None)), PREPARED)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda e: e.update(vertex=e["vertex"][1:]), "the splats have been changed"),
        (lambda e: e.update(vertex=np.roll(e["vertex"], 1)), "the splats have been changed"),
        (lambda e: e["vertex"]["f_dc_1"].put(7, 0), "the splats have been changed"),
        (lambda e: e.pop("lod_child"), "another program has removed a part"),
        (lambda e: e["lod_check"]["version"].fill(2), "they are of version 2"),
        (lambda e: e["lod_node"]["x"].put(3, np.nan), "one of their nodes has an invalid position"),
    ],
)
def test_an_edited_ply_opens_without_its_levels(tmp_path, edit, reason):
    with pytest.warns(gn.SplatWarning, match=f"dropped its levels of detail, since {reason}"):
        scene = gn.load(edited_ply(tmp_path, edit))
    assert scene.hierarchy is None and len(scene) >= 299


def edited_npz(folder, edit):
    arrays = dict(np.load(saved(PREPARED, folder / "a.npz")))
    edit(arrays)
    with ZipFile(folder / "edited.npz", "w") as archive:
        npz_container.write_arrays(archive, arrays)
    return folder / "edited.npz"


@pytest.mark.parametrize(
    "edit",
    [
        lambda a: a["opacities"].put(7, 0),
        lambda a: a.update(means=a["means"] + 1),
        lambda a: a.update(sh=a["sh"][:, :1]),
        lambda a: a.update({name: a[name][1:] for name in npz.splat_names(has_sh=True)}),
    ],
)
def test_an_edited_npz_opens_without_its_levels(tmp_path, edit):
    path = edited_npz(tmp_path, edit)
    with pytest.warns(
        gn.SplatWarning, match="levels of detail, since the splats have been changed"
    ):
        scene = gn.load(path)
    assert scene.hierarchy is None and len(scene) >= 299
    gn.prepare_file(path, tmp_path / "again.npz")
    assert_same_links(gn.load(tmp_path / "again.npz"), gn.prepare(scene))


def test_a_dropped_row_takes_the_levels_with_it(tmp_path):
    sh = PREPARED.sh.copy()
    sh.put(5, 1e38)
    path = saved(gn.prepare(random_scene(degree=1, sh=sh)), tmp_path / "a.npz")
    with pytest.warns(gn.SplatWarning, match="1 with an invalid colour; its levels of detail"):
        scene = gn.load(path)
    assert scene.hierarchy is None and len(scene) == 299


def make_a_loop(arrays):
    """A root becomes its own child, and that child a root."""
    children, first_child = arrays["children"], arrays["first_child"]
    root = np.argmax(children[: first_child[0]])
    places = [root, first_child[children[root] - 300]]
    children[places] = children[places[::-1]]


def make_a_ladder(arrays):
    """Each inner node has a splat and the next inner node."""
    for name in [name for name in arrays if name.startswith("node_")]:
        arrays[name] = arrays[name][:1].repeat(299, axis=0)
    pairs = np.column_stack([300 + np.arange(299), np.arange(299)])
    arrays["children"] = np.append(pairs, 299).astype("u4")
    arrays["first_child"] = np.arange(1, 600, 2, dtype="u4")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda a: a["children"].put(50, 2**32 - 1), "not among the nodes"),
        (lambda a: a["children"].put(50, a["children"][51]), "under no root"),
        (lambda a: a["children"].put(-1, a["children"].max()), "twice|more than 64"),
        (make_a_loop, "under no root"),
        (make_a_ladder, "more than 64"),
        (lambda a: a["first_child"].put(5, a["first_child"][4] + 1), "from 2 to 8 children"),
        (lambda a: a["first_child"].put(5, 0), "from 2 to 8 children"),
        (lambda a: a["first_child"].put(-1, a["first_child"][-1] + 1), "do not list"),
        (lambda a: a["node_errors"].put(0, np.nan), "not finite"),
        (lambda a: a["node_radii"].put(0, -1), "negative"),
        (lambda a: a.update(children=a["children"].astype("i4")), "uint32"),
        (lambda a: a.update(node_sh=a["node_sh"][:, :1]), "node_sh of shape"),
        (lambda a: a.pop("node_radii"), "lacks the array node_radii"),
        (lambda a: a.update(version=np.array(2)), "version 2.*Upgrade"),
    ],
)
def test_a_damaged_tree_is_refused(tmp_path, edit, message):
    with pytest.raises(gn.SplatError, match=f"edited.npz .*({message})"):
        gn.load(edited_npz(tmp_path, edit))


@pytest.mark.parametrize("suffix", ["compressed.ply", "splat", "spz", "sog", "glb"])
def test_other_formats_name_the_loss(tmp_path, suffix):
    with pytest.warns(gn.SplatWarning, match="does not keep the levels of detail"):
        path = saved(gn.prepare(random_scene(degree=None)), tmp_path / f"a.{suffix}")
    assert gn.load(path).hierarchy is None


@both_formats
def test_load_options_apply_to_the_levels(tmp_path, name):
    scene = gn.load(saved(PREPARED, tmp_path / name), sh_degree=0, axes="rub")
    nodes, expected = nodes_of(scene), nodes_of(PREPARED).transformed(np.diag([1, -1, -1, 1]))
    assert (scene.sh_degree, nodes.sh_degree) == (0, 0)
    assert_same_scene(nodes, expected, alpha=1e-5)
    assert_same_links(scene, PREPARED)


def test_the_levels_move_with_the_scene():
    matrix = gn.transform_matrix(scale=3, rotate=(10, 20, 30), translate=(4e5, 6e6, 0))
    moved, before = PREPARED.transformed(matrix), PREPARED.hierarchy
    expected = nodes_of(PREPARED).transformed(matrix)
    assert moved.origin.any()
    assert_same_scene(nodes_of(moved), expected)
    np.testing.assert_allclose(covariances(nodes_of(moved)), covariances(expected), atol=1e-6)
    np.testing.assert_allclose(moved.hierarchy.errors, 9 * before.errors, rtol=1e-6)
    np.testing.assert_allclose(moved.hierarchy.radii, 3 * before.radii, rtol=1e-6)
    assert_is_a_tree(moved)
    assert_is_a_tree(gn.prepare(random_scene(3)).transformed(matrix))


def test_only_a_change_to_the_splats_drops_the_levels():
    assert PREPARED.with_up((0, 0, 1)).with_antialiasing().hierarchy is PREPARED.hierarchy
    for changed in (PREPARED[::-1], PREPARED.cropped([-9] * 3, [0] * 3), gn.join([PREPARED] * 2)):
        assert changed.hierarchy is None


def test_a_scene_shows_its_levels():
    tree, plain = PREPARED.hierarchy, PREPARED[:]
    assert repr(PREPARED) == "<Scene: 300 splats, SH degree 1, with levels of detail>"
    assert PREPARED.nbytes == plain.nbytes + sum(values.nbytes for values in tree[:-1])
    assert plain.summary()["hierarchy"] is None
    assert PREPARED.summary()["hierarchy"] == {
        "inner_nodes": len(tree.errors),
        "height": tree.height,
        "gpu_memory_bytes": 60 * len(tree.children),
    }


@both_formats
@pytest.mark.parametrize("options", [{"extras": {"label": np.arange(300)}}, DISCS])
def test_a_file_that_is_too_large_opens_at_the_detail_that_fits(
    tmp_path, monkeypatch, name, options
):
    whole = gn.prepare(random_scene(degree=0, **options))
    path, tree = saved(whole, tmp_path / name), whole.hierarchy
    monkeypatch.setattr(memory, "free_bytes", lambda: 2 * 130 * (36 + 66))  # for 130 nodes
    with pytest.warns(gn.SplatWarning, match="coarser level of detail.* the finest, with 300"):
        scene = gn.load(path)
    assert_is_a_tree(scene)
    assert 110 < len(scene.hierarchy.children) <= 130
    assert "too little memory" in scene.provenance.steps[-1]
    assert not scene.extras and scene.provenance.representation == "3dgs"

    # Each node is one of the whole tree's, with its own children unless its error is small.
    def splats(each):
        return np.vstack([np.hstack([s.means, s.scales]) for s in (each, nodes_of(each))])

    distances = np.abs(splats(scene)[:, None] - splats(whole)).max(axis=2)
    assert distances.min(axis=1).max() < 1e-6
    old = distances.argmin(axis=1)
    opened = old[len(scene) :] - 300
    families = np.split(tree.children, tree.first_child[:-1])
    expected = np.concatenate([families[0], *(families[1 + node] for node in opened)])
    assert np.array_equal(old[scene.hierarchy.children], expected)
    assert tree.errors[opened].min() >= np.delete(tree.errors, opened).max()


def test_the_roots_are_the_least_detail(tmp_path, monkeypatch):
    path = saved(PREPARED, tmp_path / "a.ply")
    monkeypatch.setattr(memory, "free_bytes", lambda: 4000)
    with pytest.warns(gn.SplatWarning, match="coarser level of detail"):
        scene = gn.load(path)
    assert len(scene) == len(PREPARED.hierarchy.roots)
    assert_is_a_tree(scene)
