import json
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.io.scenes import gltf_writer
from gsplat_nano.support import memory
from tests.data import data_scene
from tests.io.scenes.samples import (
    KHR,
    Gltf,
    assert_refused,
    assert_same_scene,
    covariances,
    glb_bytes,
    random_scene,
    written,
    zip_bytes,
)
from tests.io.sources.server import serving
from tests.nano.needs import need

pytestmark = pytest.mark.filterwarnings("error::gsplat_nano.SplatWarning")

SCENE = random_scene(20, 2)
TO_PLY_AXES = np.diag([-1.0, -1, 1, 1])
EXPECTED = SCENE.transformed(TO_PLY_AXES)


def load(gltf, folder, **options):
    return gn.load(written(folder, gltf.glb(), "a.glb"), **options)


def test_splat_transforms_file_equals_its_source():
    assert_same_scene(data_scene("formats/train-1000.glb"), data_scene("formats/train-1000.ply"))


def test_options_of_load(tmp_path):
    low = load(Gltf(SCENE), tmp_path, sh_degree=1)
    assert low.sh_degree == 1
    assert_same_scene(low, EXPECTED)
    assert_same_scene(load(Gltf(SCENE), tmp_path, axes="rdf"), SCENE)
    assert_same_scene(load(Gltf(SCENE), tmp_path, axes="luf"), EXPECTED)


@pytest.mark.parametrize("name", ["a.glb", "embedded.gltf", "renamed.json", "loose.gltf"])
@pytest.mark.parametrize("place", ["{folder}/", "{folder}/a.zip::", "{url}/", "{url}/a.zip::"])
def test_each_container_loads_from_each_source(tmp_path, monkeypatch, place, name):
    gltf = Gltf(SCENE)
    files = {
        "a.glb": gltf.glb(),
        "embedded.gltf": b"\xef\xbb\xbf" + gltf.embedded().replace(b"+", rb"\u002B"),
        "renamed.json": gltf.embedded(),
        "loose.gltf": gltf.text("./data/Bob's%20scan,%20%C3%A9.bin"),
        "data/Bob's scan, é.bin": gltf.binary,
    }
    for file, data in {**files, "a.zip": zip_bytes(files)}.items():
        written(tmp_path, data, file)
    with serving(tmp_path, monkeypatch) as server:
        assert_same_scene(gn.load(place.format(folder=tmp_path, url=server.url) + name), EXPECTED)


@pytest.mark.parametrize(
    "uri",
    [
        *("../a.bin", "%2e%2e/a.bin", "b/../../a.bin", "..\\a.bin", "", "a%00.bin"),
        *("{folder}/a.bin", "file://{folder}/a.bin", "{url}/a.bin?key=SECRET", "//{host}/a.bin"),
    ],
)
def test_a_buffer_outside_the_folder_is_refused(tmp_path, monkeypatch, uri):
    gltf = Gltf(SCENE)
    written(tmp_path, gltf.binary, "a.bin")
    with serving(tmp_path, monkeypatch) as server:
        uri = uri.format(folder=tmp_path, url=server.private_url, host=server.url[len("http://") :])
        path = written(tmp_path, gltf.text(uri), "inner/a.gltf")
        for source in (path, f"{server.url}/inner/a.gltf"):
            with pytest.raises(gn.SplatError, match="not a file in its own folder") as caught:
                gn.load(source)
            assert "SECRET" not in str(caught.value)
        assert {request for request, _ in server.requests} == {"/inner/a.gltf"}


def test_a_link_may_not_lead_out_of_the_folder(tmp_path):
    gltf = Gltf(SCENE)
    path, link = written(tmp_path, gltf.text("link.bin"), "in/a.gltf"), tmp_path / "in/link.bin"
    assert_refused(path, "needs link.bin beside it")
    link.symlink_to(written(tmp_path, gltf.binary, "outer.bin"))
    assert_refused(path, "not a file in its own folder")
    link.unlink()
    link.symlink_to(written(tmp_path, gltf.binary, "in/inner.bin"))
    assert_same_scene(gn.load(path), EXPECTED)


def test_nodes_place_their_meshes_and_children(tmp_path):
    plain = random_scene(5, 0, seed=1)
    inner = gn.transform_matrix(scale=0.5, rotate=(10, 20, 30), translate=(1, 2, 3))
    outer = gn.transform_matrix(scale=2, rotate=(0, 90, 0), translate=(0, 5, 0))
    quarter_turn = [0, 0.5**0.5, 0, 0.5**0.5]
    nodes = [
        {"translation": [0, 5, 0], "rotation": quarter_turn, "scale": [2] * 3, "children": [1, 2]},
        {"mesh": 0, "matrix": inner.T.ravel().tolist()},
        {"mesh": 1},
        {"mesh": 0, "scale": [-1, 1, 1]},
        {"mesh": 0, "scale": [0, 0, 0]},
        {"mesh": 0, "name": "in no scene"},
    ]
    gltf = Gltf(SCENE, plain, nodes=nodes, scenes=[{"nodes": [0, 3, 4]}])
    gltf.json["meshes"][1]["primitives"].append(gltf.first)
    places = [
        (SCENE, outer @ inner),
        (plain, outer),
        (SCENE, outer),
        (SCENE, np.diag([-1, 1, 1, 1])),
    ]
    expected = gn.join([scene.transformed(TO_PLY_AXES @ matrix) for scene, matrix in places])
    assert_same_scene(load(gltf, tmp_path), expected, means=1e-5, sh=1e-5)


def test_a_node_may_stretch_its_splats(tmp_path):
    node = {"mesh": 0, "scale": [1, 2, 5], "rotation": [0, 0, 1, 0]}  # which undoes the half turn
    scene, stretch = load(Gltf(SCENE, nodes=[node]), tmp_path), np.diag([1, 2, 5])
    np.testing.assert_allclose(scene.means, SCENE.means @ stretch, atol=1e-6)
    np.testing.assert_allclose(
        covariances(scene), stretch @ covariances(SCENE) @ stretch, atol=1e-6
    )
    np.testing.assert_allclose(scene.sh, SCENE.sh, atol=1e-6)


def test_a_far_node_keeps_its_splats_precise(tmp_path):
    scene = load(Gltf(SCENE, nodes=[{"mesh": 0, "translation": [0, 0, 6.4e6]}]), tmp_path)
    np.testing.assert_allclose(scene.means - (0, 0, 6.4e6), EXPECTED.means, atol=1e-6)


@pytest.mark.parametrize(("signed", "unsigned"), [("i1", "u1"), ("i2", "u2")])
def test_normalised_integers_in_one_strided_view(tmp_path, signed, unsigned):
    columns = {
        "POSITION": (SCENE.means, signed),
        f"{KHR}:ROTATION": (SCENE.quats[:, [1, 2, 3, 0]], signed),
        f"{KHR}:SCALE": (SCENE.scales, unsigned),
        f"{KHR}:OPACITY": (SCENE.opacities, unsigned),
    }
    gltf = Gltf(SCENE, extensionsRequired=["KHR_mesh_quantization"])
    rows, codes = np.zeros((len(SCENE), 4, 8), "u1"), {}
    for place, (name, (values, dtype)) in enumerate(columns.items()):
        codes[name] = np.rint(values * np.iinfo(dtype).max).astype(dtype, order="C")
        stored = codes[name].reshape(len(SCENE), -1).view("u1")
        rows[:, place, : stored.shape[1]] = stored
    view = gltf.view(rows, byteStride=32)
    for place, name in enumerate(columns):
        layout = {"bufferView": view, "byteOffset": 8 * place, "normalized": True}
        gltf.first["attributes"][name] = gltf.accessor(codes[name], **layout)
    step = 1 / np.iinfo(signed).max
    assert_same_scene(load(gltf, tmp_path), EXPECTED, step, 15 * step, step, step / 2)


def test_sparse_accessors_and_indices_reach_across_batches(tmp_path):
    scene, rows = random_scene(9000, 0), [0, 8191, 8192, 8999]
    gltf = Gltf(scene)
    positions, _, _, opacities, _ = gltf.json["accessors"]
    positions["sparse"] = gltf.sparse(rows, np.full((4, 3), 7, "f4"))
    opacities["sparse"] = gltf.sparse(rows, np.ones(4, "f4"))
    del opacities["bufferView"]
    is_changed = np.isin(np.arange(9000), rows)
    means = np.where(is_changed[:, None], 7, scene.means)
    expected = random_scene(9000, 0, means=means, opacities=is_changed).transformed(TO_PLY_AXES)
    assert_same_scene(load(gltf, tmp_path), expected)
    indices = np.arange(8999, 500, -1, dtype="u2")
    gltf.first["indices"] = gltf.accessor(indices)
    assert_same_scene(load(gltf, tmp_path), expected[indices])


def test_linear_colours_become_srgb(tmp_path):
    gltf = Gltf(random_scene(3, None, colors=np.full((3, 3), 0.214041)))
    gltf.first["extensions"][KHR]["colorSpace"] = "lin_rec709_display"
    np.testing.assert_allclose(load(gltf, tmp_path).colors, 0.5, atol=1e-5)


def test_what_is_not_read_is_named_and_the_credit_is_kept(tmp_path):
    gltf = Gltf(SCENE, animations=[{}], asset={"version": "2.0", "copyright": "Ada", "extras": 1})
    gltf.json["meshes"][0]["primitives"].append({"attributes": {"POSITION": 0}})
    gltf.first["attributes"].update(_LABEL=3, COLOR_0=0)
    with pytest.warns(gn.SplatWarning, match="not splats; the animations; the attributes '_LABEL'"):
        scene = load(gltf, tmp_path)
    assert_same_scene(scene, EXPECTED)
    assert scene.provenance.comments == ("Copyright: Ada",)


def changed(*path, to):
    """A .glb with one entry of its JSON replaced, or removed by None."""
    gltf = Gltf(SCENE)
    gltf.first["indices"] = gltf.accessor(np.array([19, 3], "u1"))
    gltf.json["accessors"][1]["sparse"] = gltf.sparse([1, 2], np.ones((2, 3), "f4"))
    *parents, key = path
    node = gltf.json
    for parent in parents:
        node = node[parent]
    node[key] = to
    if to is None:
        del node[key]
    return gltf.glb()


def instanced(scene, times):
    return Gltf(scene, nodes=[{"mesh": 0}] * times, scenes=[]).glb()


PRIMITIVE = ("meshes", 0, "primitives", 0)
GLB = Gltf(SCENE).glb()
REFUSED = [
    (changed("extensionsRequired", to=[KHR, f"{KHR}_compression_spz_2"]), "compression_spz_2"),
    (changed(*PRIMITIVE, "extensions", to=None), "a mesh or a point cloud"),
    (changed(*PRIMITIVE, "extensions", KHR, "kernel", to="beta"), "kernel 'beta'"),
    (changed(*PRIMITIVE, "extensions", KHR, "colorSpace", to="p3"), "colour space 'p3'"),
    (changed(*PRIMITIVE, "attributes", f"{KHR}:SH_DEGREE_1_COEF_2", to=None), "DEGREE_1_COEF_2"),
    (changed(*PRIMITIVE, "mode", to=4), "not of points"),
    (changed(*PRIMITIVE, "indices", to=3), "not whole numbers"),
    (changed("accessors", -1, "componentType", to=5123), "past the end of its buffer"),
    (changed("accessors", -1, "bufferView", to=0), "past the end of its vertices"),
    (changed("accessors", 0, "bufferView", to=None), "compressed splats"),
    (changed("accessors", 0, "count", to=19), "differ in count"),
    (changed("accessors", 0, "count", to=2**40), "past the end of its buffer"),
    (changed("accessors", 0, "byteOffset", to=-4), "not a count or an index"),
    (changed("accessors", 1, "sparse", "indices", "bufferView", to=0), "sparse indices"),
    (changed("bufferViews", 0, "byteStride", to=4), "stride"),
    (changed("nodes", 0, "children", to=[0]), "two parents"),
    (changed("nodes", 0, "rotation", to=[0] * 4), "impossible transform"),
    (changed("scenes", 0, "nodes", to=[]), "holds no splats"),
    (changed("asset", "version", to="3.0"), "version '3.0'"),
    (instanced(SCENE, 10_001), "over 10,000 primitives"),
    (instanced(random_scene(1000, 0), 1000), "declares 1,000,000 splats"),
    (glb_bytes(b"[" + b"[]," * 600_000 + b"0]", b""), "over 1,000,000 values"),
    (GLB[:4] + b"\1" + GLB[5:], "version 1"),
    (GLB[:-1], "cut off"),
    (GLB[:10], "cut off"),
]


@pytest.mark.parametrize(("data", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(tmp_path, data, message):
    assert_refused(written(tmp_path, data, "a.glb"), message)


def test_json_that_would_not_fit_is_not_read(tmp_path, monkeypatch):
    path = written(tmp_path, Gltf(SCENE).embedded(), "a.gltf")
    monkeypatch.setattr(memory, "free_bytes", lambda: 2 * path.stat().st_size)
    assert_refused(path, "more JSON than fits")


def test_a_scene_past_the_size_of_a_glb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(gltf_writer, "MAX_GLB_BYTES", 3 << 20)
    with pytest.raises(gn.SplatError, match="holds 4 GiB"):
        gn.save(random_scene(5000), tmp_path / "a.glb")


def test_the_fallback_colours_are_linear(tmp_path):
    colors = np.array([[-1, 0.5, 2]])
    gn.save(
        random_scene(1, sh=(colors[:, None] - 0.5) / 0.2821, opacities=[0.2]), tmp_path / "a.glb"
    )
    data = (tmp_path / "a.glb").read_bytes()
    (size,) = struct.unpack_from("<I", data, 12)
    document, binary = json.loads(data[20 : 20 + size]), data[28 + size :]
    accessor = document["accessors"][
        document["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"]
    ]
    start = document["bufferViews"][accessor["bufferView"]]["byteOffset"]
    assert list(binary[start : start + 4]) == [0, 55, 255, 51]


VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[2]));
require(process.argv[1]).validateBytes(bytes).then(({issues}) => {
    console.log(JSON.stringify(issues));
});
"""


@pytest.mark.parametrize(("count", "degree"), [(1, None), (9001, 3)])
def test_the_khronos_validator_objects_only_to_the_extension(tmp_path, count, degree):
    homes = (
        Path(folder).parent / "lib/node_modules/gltf-validator" for folder in os.get_exec_path()
    )
    validator = next(filter(Path.is_dir, homes), None)
    need(validator, "npm's gltf-validator, installed globally")
    gn.save(random_scene(count, degree, up=(0, 0, 1)), tmp_path / "a.glb")
    output = subprocess.check_output(["node", "-e", VALIDATE, validator, tmp_path / "a.glb"])
    issues = json.loads(output)
    assert not issues["truncated"]
    # It does not know the extension yet, and so neither the names of its attributes.
    assert {
        (issue["code"], issue["pointer"].partition(":")[0]) for issue in issues["messages"]
    } == {
        ("UNSUPPORTED_EXTENSION", "/extensionsUsed/0"),
        ("MESH_PRIMITIVE_INVALID_ATTRIBUTE", f"/meshes/0/primitives/0/attributes/{KHR}"),
    }
