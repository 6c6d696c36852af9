"""Loads damaged files under a memory cap.

python -m tests.io.fuzz scenes|cameras FIRST_SEED COUNT
"""

import faulthandler
import gzip
import io
import json
import random
import re
import resource
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.io.scenes.npz_container import write_arrays
from tests.io.cameras import files, robots
from tests.io.scenes import samples
from tests.io.scenes.trees import assert_is_a_tree

MEMORY_CAP = 1 << 30  # of address space, beyond what the imports take
SECONDS_A_FILE = 20

NUMBERS = [0, 1, -1, 3, 255, 257, 65536, 499_999, 2**31, 2**32 - 1, 10**19, 10**400]
WORDS = [*map(str, NUMBERS), "", "nan", "list uchar int", "uchar", "double", "int", "ascii", "sh"]
WORDS += ["vertex", "chunk", "element", "x", "f_rest_0", "red", "\n", "\0", "é", "1e999"]
VALUES = [*NUMBERS, None, True, 1e308, float("nan"), "", "../x", "meta.json", [], {}, [[1]], [""]]


def damage_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        start = rng.randrange(min(len(data), rng.choice([40, 10**9, 10**9])) or 1)
        new = rng.choice([bytes([rng.randrange(256)]), b"\xff" * 4, bytes(4), b"\0\0\x80\x7f", b""])
        data[start : start + rng.choice([len(new)] * 8 + [3, 10**9])] = new
    return bytes(data)


def damage_words(rng, data):
    words = list(re.finditer(rb"[\w.<|-]+", data[:2000]))
    word = rng.choice(words)
    new = rng.choice([rng.choice(WORDS).encode(), rng.choice(words)[0]])
    return data[: word.start()] + new + data[word.end() :]


def damage_tree(rng, node):
    if not isinstance(node, (dict, list)) or not node or rng.random() < 0.15:
        return rng.choice(VALUES)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[key] = damage_tree(rng, node[key])
    if rng.random() < 0.1:
        del node[key]
    return node


def damage_json(rng, data):
    return json.dumps(damage_tree(rng, json.loads(data))).encode()


def damage_parts(rng, parts):
    name = rng.choice([*parts, *[name for name in parts if name.endswith("meta.json")] * 7])
    if name.endswith("meta.json") and rng.random() < 0.9:
        return {**parts, name: damage_json(rng, parts[name])}
    return {**parts, name: rng.choice([damage_bytes, damage_words])(rng, parts[name])}


def full_gltf():
    """Of every feature that is read."""
    gltf = samples.Gltf(samples.random_scene(3, 1), samples.random_scene(2, 0))
    turned = {"mesh": 0, "rotation": [0, 0.6, 0, 0.8], "scale": [1, 2, 1], "children": [1]}
    gltf.json["nodes"] = [turned, {"mesh": 1, "matrix": (2 * np.eye(4)).ravel().tolist()}]
    gltf.json["extensionsRequired"] = [samples.KHR]
    gltf.json["accessors"][0]["sparse"] = gltf.sparse([0, 2], np.ones((2, 3), "f4"))
    gltf.json["bufferViews"][1]["byteStride"] = 12
    gltf.first["indices"] = gltf.accessor(np.array([2, 0], "u1"))
    opacity = gltf.accessor(np.array([9, 99, 255], "u1"), normalized=True)
    gltf.first["attributes"][f"{samples.KHR}:OPACITY"] = opacity
    return gltf


def scene_makers(folder):
    """Functions from a random generator to damaged files by name, the one to load first."""

    def saved(name, **options):
        gn.save(samples.random_scene(9, **options), folder / name)
        return (folder / name).read_bytes()

    def prepared(name):
        options = {"camera": samples.CAMERA, "up": (0, 0, 1), "extras": {"label": np.arange(40)}}
        gn.save(gn.prepare(samples.random_scene(40, 1, **options)), folder / name)
        return (folder / name).read_bytes()

    def in_the_tail(rng, data):
        """Where a prepared PLY has its tree."""
        return data[:-600] + damage_bytes(rng, data[-600:])

    def in_an_array(rng, data):
        arrays, file = dict(np.load(io.BytesIO(data))), io.BytesIO()
        # Without the checksums, damaged splats reach the checks behind them.
        arrays["settings"] = np.array(arrays["settings"].item().replace(b"splats_crc32", b"unused"))
        name = rng.choice([*arrays, *[n for n in arrays if "child" in n or n == "settings"] * 4])
        array = arrays[name]
        if name == "settings":
            arrays[name] = np.array(damage_json(rng, array.item()))
        elif rng.random() < 0.2:
            other_type = rng.choice(["f8", array.dtype.newbyteorder()])
            arrays[name] = rng.choice([array.astype(other_type), array.ravel()[1:]])
        else:
            is_float = array.dtype.kind == "f"
            odd = [np.nan, np.inf, -1, 1e30] if is_float else [np.iinfo(array.dtype).max]
            array.flat[rng.randrange(array.size)] = rng.choice([*odd, 0, *array.flat[:9]])
        with zipfile.ZipFile(file, "w") as archive:
            write_arrays(archive, arrays)
        return file.getvalue()

    def whole(name, data, *damages):
        return [lambda rng, damage=damage: {name: damage(rng, data)} for damage in damages]

    def inside_gzip(rng, data):
        return gzip.compress(damage_bytes(rng, gzip.decompress(data)))

    def inside_zip(rng, parts):
        method = rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
        return samples.zip_bytes(damage_parts(rng, parts), method)

    faces = ("element face 1\nproperty list uchar int i\n", b"\1\0\0\0\0")
    comments = ["Vertical axis: 0 1 0", "gsplat-nano dropped: 1 with x", "gsplat-nano dilation: 1"]
    plys = [
        samples.ply_bytes(samples.random_columns(3, 0), comments=comments, before=faces),
        samples.ply_bytes(samples.random_columns(3), "ascii"),
        saved("a.compressed.ply", degree=1),
        saved("a.ply", degree=None, dynamic=True),
        prepared("a.ply"),
    ]
    axes = bytes.fromhex("0300bead 04000000 04000000")
    npz = samples.npy_parts(**samples.arguments_of(samples.random_scene(3, 1)))
    sogs = [samples.sog_parts(version=version) for version in (2, 3)]
    streamed = samples.streamed_parts()
    index = {"lod-meta.json": streamed["lod-meta.json"]}
    gltf = full_gltf()
    return [
        *(make for data in plys for make in whole("a.ply", data, damage_bytes, damage_words)),
        *whole("a.splat", saved("a.splat", degree=0), damage_bytes),
        *whole("a.spz", samples.spz_bytes(2), damage_bytes, inside_gzip),
        *whole("a.spz", samples.spz_bytes(3, extensions=axes), inside_gzip),
        *whole("a.spz", samples.spz_bytes(4, extensions=axes), damage_bytes),
        *whole("a.ply", prepared("a.ply"), in_the_tail),
        *whole("a.npz", prepared("a.npz"), damage_bytes, in_an_array, in_an_array),
        *whole("a.npz", saved("a.npz", dynamic=True), damage_bytes, in_an_array),
        *whole("a.npz", npz, inside_zip),
        *whole("a.npz", samples.zip_bytes(npz, zipfile.ZIP_LZMA), damage_bytes),
        *whole("a.sog", sogs[0], inside_zip),
        *whole("a.sog", samples.zip_bytes(sogs[0]), damage_bytes),
        lambda rng: {"meta.json": b"", **damage_parts(rng, sogs[1])},
        *whole("a.sog", samples.sog_v1_parts(), inside_zip),
        lambda rng: damage_parts(rng, streamed),
        lambda rng: {**streamed, **damage_parts(rng, index)},
        *whole("a.glb", gltf.glb(), damage_bytes),
        lambda rng: {"a.glb": samples.glb_bytes(damage_json(rng, gltf.text()), gltf.binary)},
        *whole("a.gltf", gltf.embedded(), damage_json, damage_words),
        lambda rng: {"a.gltf": gltf.text("a.bin"), "a.bin": damage_bytes(rng, gltf.binary)},
    ]


def camera_datasets(folder):
    """Sound files, by name, a dataset at a time."""
    cameras, similarity = files.ring(2), np.eye(4)[:3].tolist()
    transforms = files.transforms(cameras, k1=0.1, applied_transform=similarity, applied_scale=2)
    synthetic = {"camera_angle_x": 0.7, "frames": transforms["frames"]}
    in_json = [
        {"cameras.json": files.inria(cameras)},
        {"cameras.json": {"cameras": files.inria(cameras)}},
        {"camera_path.json": files.camera_path(cameras, camera_type="perspective")},
        {"transforms_train.json": synthetic},
        {
            "transforms.json": transforms,
            "dataparser_transforms.json": {"transform": similarity, "scale": 0.5},
        },
    ]
    for dataset in in_json:
        yield {name: json.dumps(content).encode() for name, content in dataset.items()}
    for suffix in (".bin", ".txt"):
        files.write_colmap(folder, cameras, suffix, "RADIAL", (60, 30, 20, 0.1, 0.01))
        yield {path.name: path.read_bytes() for path in sorted(folder.glob(f"*{suffix}"))}
    yield {"transforms.json": json.dumps({**transforms, "is_fisheye": True}).encode()}
    paths = [robots.TUM_HEADER + robots.tum(cameras), robots.EUROC_HEADER + robots.euroc(cameras)]
    for index, calibration in enumerate(robots.CALIBRATIONS.values()):
        yield {"path.txt": paths[index % 2].encode(), "lens.yaml": calibration.encode()}


def camera_makers(folder):
    (folder / "images").mkdir()
    Image.new("RGB", (4, 3)).save(folder / "images/0.jpg")

    def damaged(rng, dataset):
        name = rng.choice(list(dataset))
        if name.endswith(".json") and rng.random() < 0.7:
            data = damage_json(rng, dataset[name])
        else:
            data = rng.choice([damage_bytes, damage_words])(rng, dataset[name])
        return {**dataset, name: data}

    return [partial(damaged, dataset=dataset) for dataset in camera_datasets(folder)]


def load_scene(rng, path):
    scene = gn.load(path, rng.choice([None, None, 0]))
    arrays = (scene.means, scene.scales, scene.quats, scene.opacities, scene.sh)
    assert len(scene) and all(np.isfinite(x).all() for x in (*arrays, *(scene.motion or ())))
    if scene.hierarchy is not None:
        assert_is_a_tree(scene)


def load_cameras(rng, path):
    is_trajectory = path.name == "path.txt"
    arguments = (path, path.with_name("lens.yaml")) if is_trajectory else (path.parent,)
    for camera in gn.load_cameras(*arguments):
        assert np.isfinite(camera.world_to_camera).all()
        assert camera.image_path is None or path.parent in camera.image_path.resolve().parents


KINDS = {"scenes": (scene_makers, load_scene), "cameras": (camera_makers, load_cameras)}


def outcome(load, rng, path):
    try:
        load(rng, path)
    except gn.SplatError as error:
        assert str(path.parent) in str(error) and len(str(error)) < 1000
        assert load is load_cameras or path.name in str(error)  # a folder has several files
        return "refused"
    return "loaded"


def main(kind, folder, seeds):
    makers, load = KINDS[kind]
    choices, outcomes = makers(folder), Counter()
    samples.random_scene().transformed(np.eye(4))  # imports scipy before the cap
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", gn.SplatWarning)
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY_CAP
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for seed in seeds:
        for path in folder.glob("*.*"):
            path.unlink()
        rng = random.Random(seed)
        paths = [samples.written(folder, data, n) for n, data in rng.choice(choices)(rng).items()]
        faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
        try:
            outcomes[outcome(load, rng, paths[0])] += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    print(json.dumps(outcomes))


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch).resolve(), range(first, first + count))
