"""Small scenes, and files built by hand from the formats' descriptions."""

import gzip
import io
import json
import struct
import zipfile
from base64 import b64encode

import numpy as np
import pytest
import zstandard
from PIL import Image

import gsplat_nano as gn
from gsplat_nano.geometry.rotations import rotation_matrices
from gsplat_nano.motion import Motion

CAMERA = gn.Camera.look_at((0.5, -1, -4), (0, 0, 0), (0, -1, 0), 64, 48, 50)

STG_COLUMNS = [
    *("x", "y", "z", "trbf_center", "trbf_scale", "nx", "ny", "nz"),
    *(f"motion_{i}" for i in range(9)),
    *("f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0", "scale_1", "scale_2"),
    *(f"{name}_{i}" for name in ("rot", "omega") for i in range(4)),
]
_PLY_TYPES = {"f4": "float", "f8": "double", "u1": "uchar", "u2": "ushort", "u4": "uint"}


def random_scene(count=300, degree=3, seed=0, dynamic=False, **changes):
    """Within what every format can hold. A `degree` of None gives plain colours."""
    rng = np.random.default_rng(seed)
    arguments = {
        "means": rng.uniform(-1, 1, (count, 3)),
        "scales": np.exp(rng.uniform(-4, -1.5, (count, 3))),
        "quats": rng.normal(size=(count, 4)),
        "opacities": rng.uniform(0.05, 1, count),
    }
    if degree is None:
        arguments["colors"] = rng.uniform(0, 1, (count, 3))
    else:
        arguments["sh"] = rng.uniform(-0.9, 0.9, (count, (degree + 1) ** 2, 3))
    if dynamic:
        peak_time, duration, quat_length = rng.uniform(0.2, 1, (3, count))
        path, spin = rng.normal(0, 0.3, (count, 3, 3)), rng.normal(size=(count, 4))
        arguments["motion"] = Motion(peak_time, duration, path, spin, quat_length)
    return gn.Scene(**{**arguments, **changes})


def picture(scene, camera=CAMERA):
    return gn.Renderer(scene, backend="numpy", near=0.2).render(camera)


def covariances(scene):
    axes = rotation_matrices(scene.quats.astype("f8")) * scene.scales[:, None]
    return axes @ axes.transpose(0, 2, 1)


def assert_same_scene(scene, expected, means=1e-6, scales=1e-6, quats=1e-6, alpha=1e-6, sh=1e-6):
    """Row for row. `scales` is a relative tolerance; the others are absolute."""
    close = np.testing.assert_allclose
    close(scene.means, expected.means, atol=means, rtol=0)
    close(scene.scales, expected.scales, rtol=scales, atol=1e-12)
    signs = np.sign((scene.quats * expected.quats).sum(axis=1, keepdims=True))
    close(scene.quats * signs, expected.quats, atol=quats, rtol=0)
    close(scene.opacities, expected.opacities, atol=alpha, rtol=0)
    close(scene.sh, expected.sh[:, : scene.sh.shape[1]], atol=sh, rtol=0)


def in_order_of(scene, expected):
    """For the formats that reorder their rows."""
    from scipy.spatial import cKDTree

    def keys(splats):
        return np.hstack([splats.means, 0.1 * splats.colors, 0.1 * np.log(splats.scales)])

    assert len(scene) == len(expected)
    return scene[cKDTree(keys(scene)).query(keys(expected))[1]]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors, dtype="f8")))


def attribute_errors(scene, expected):
    """Root mean squares, for rows in any order. A row is known by its shape and its rough place."""
    from scipy.spatial import cKDTree

    def keys(splats):
        shape = [splats.colors, np.abs(splats.quats), np.log(splats.scales) / 3]
        return np.column_stack([100 * splats.means / expected.radius, *shape, splats.opacities])

    scene = scene[cKDTree(keys(scene)).query(keys(expected))[1]]
    signs = np.sign((scene.quats * expected.quats).sum(axis=1, keepdims=True))
    differences = {
        "position": scene.means - expected.means,
        "log scale": np.log(scene.scales / expected.scales),
        "rotation": scene.quats * signs - expected.quats,
        "opacity": scene.opacities - expected.opacities,
        "colour": scene.colors - expected.colors,
        "higher SH": scene.sh[:, 1:] - expected.sh[:, 1:],
    }
    return {name: rms(values) for name, values in differences.items() if values.size}


def assert_refused(path, message, **options):
    with pytest.raises(gn.SplatError, match=message) as caught:
        gn.load(path, **options)
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)


def random_columns(count=20, degree=1, seed=0):
    """Inria's columns, as stored."""
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2"]
    names += [f"f_rest_{i}" for i in range(3 * (degree + 1) ** 2 - 3)]
    names += ["opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    return named_columns(names, count, seed)


def named_columns(names, count=20, seed=0):
    rng = np.random.default_rng(seed)
    offsets = {name: -2 * name.startswith("scale") for name in names}
    return {name: (rng.uniform(-1, 1, count) + offsets[name]).astype("f4") for name in names}


def ply_bytes(columns, encoding="binary_little_endian", comments=(), before=("", b"")):
    """`before` is the header lines and the body of elements that precede the vertices."""
    count = len(next(iter(columns.values())))
    header = f"ply\nformat {encoding} 1.0\n" + "".join(f"comment {c}\n" for c in comments)
    header += f"{before[0]}element vertex {count}\n"
    header += "".join(f"property {_PLY_TYPES[v.dtype.str[1:]]} {n}\n" for n, v in columns.items())
    if encoding == "ascii":
        rows = zip(*(values.tolist() for values in columns.values()))
        body = "".join(" ".join(map(repr, row)) + "\n" for row in rows).encode()
    else:
        order = ">" if encoding == "binary_big_endian" else "<"
        dtype = [(name, order + values.dtype.str[1:]) for name, values in columns.items()]
        body = np.rec.fromarrays(list(columns.values()), dtype).tobytes()
    return f"{header}end_header\n".encode() + before[1] + body


def spz_bytes(version=3, count=5, degree=1, extensions=b"", declared=None, seed=0):
    """Random bytes make valid splats. One seed gives the same blocks in versions 3 and 4."""
    rng = np.random.default_rng(seed)
    widths = [9, 1, 3, 3, 3 if version == 2 else 4, 3 * (degree + 1) ** 2 - 3]
    blocks = [rng.bytes(count * width) for width in widths if width]
    declared = count if declared is None else declared
    start = struct.pack("<4sIIBBB", b"NGSP", version, declared, degree, 12, 2 * bool(extensions))
    if version < 4:
        return gzip.compress(b"".join([start, b"\0", *blocks, extensions]), mtime=0)
    frames = [zstandard.compress(block) for block in blocks]
    table = [struct.pack("<QQ", len(frame), len(block)) for frame, block in zip(frames, blocks)]
    start += struct.pack("<BI12x", len(blocks), 32 + len(extensions))
    return b"".join([start, extensions, *table, *frames])


def image_bytes(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "WEBP", lossless=True, exact=True, method=0)
    return file.getvalue()


def sog_parts(degree=1, seed=0, **meta):
    """The files of a SOG of 14 random splats, with `meta` laid over meta.json."""
    rng = np.random.default_rng(seed)
    names = ["means_l", "means_u", "scales", "quats", "sh0", "labels"]
    images = {name: rng.integers(0, 256, (4, 4, 4), np.uint8) for name in names}
    images["quats"][..., 3] |= 252
    images["labels"] &= np.array([63, 0, 0, 255], np.uint8)
    images["centroids"] = rng.integers(0, 256, (1, 64 * ((degree + 1) ** 2 - 1), 3), np.uint8)
    codebook = np.linspace(-3, 1, 256).tolist()
    entries = {
        "version": 2,
        "count": 14,
        "means": {"mins": [-1] * 3, "maxs": [1] * 3, "files": ["means_l.webp", "means_u.webp"]},
        "scales": {"codebook": codebook, "files": ["scales.webp"]},
        "quats": {"files": ["quats.webp"]},
        "sh0": {"codebook": codebook, "files": ["sh0.webp"]},
        "shN": {"codebook": codebook, "files": ["centroids.webp", "labels.webp"]},
    }
    parts = {f"{name}.webp": image_bytes(pixels) for name, pixels in images.items()}
    return {**parts, "meta.json": json.dumps({**entries, **meta}).encode()}


def sog_v1_parts():
    """`sog_parts`, with bounds in place of codebooks."""
    parts = sog_parts()
    meta = json.loads(parts["meta.json"])
    del meta["version"], meta["count"]
    meta["means"]["shape"] = [14, 3]
    meta["quats"]["encoding"] = "quaternion_packed"
    for key, mins, maxs in (
        ("scales", [-3, -3, -5], [1, 1, -1]),
        ("sh0", [-3, -2, -3, -4], [1, 2, 1, 4]),
        ("shN", -3, 1),
    ):
        meta[key] = {"mins": mins, "maxs": maxs, "files": meta[key]["files"]}
    return {**parts, "meta.json": json.dumps(meta).encode()}


def streamed_parts(**meta):
    """Three leaves, of 28, 12 and 3 splats in all at levels 0, 1 and 2. One lacks level 2."""
    chunks = ["0_0", "0_1", "1_0", "2_0"]

    def leaf(*runs):
        keys = ("file", "offset", "count")
        return {"lods": {str(level): dict(zip(keys, run)) for level, run in enumerate(runs)}}

    pair = [leaf((0, 0, 14), (2, 0, 6), (3, 0, 2)), leaf((1, 0, 10), (2, 6, 4), (3, 2, 1))]
    entries = {
        "lodLevels": 3,
        "environment": None,
        "filenames": [f"{chunk}/meta.json" for chunk in chunks],
        "tree": {"children": [{"children": pair}, leaf((1, 10, 4), (2, 12, 2))]},
    }
    parts = {"lod-meta.json": json.dumps({**entries, **meta}).encode()}
    for seed, chunk in enumerate(chunks):
        parts.update({f"{chunk}/{name}": data for name, data in sog_parts(seed=seed).items()})
    return parts


KHR = "KHR_gaussian_splatting"
_GLTF_TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


class Gltf:
    """Builds a glTF file. Without further `nodes`, it shows the first mesh as it is."""

    def __init__(self, *scenes, **entries):
        self.binary = b""
        self.json = {
            "asset": {"version": "2.0"},
            "extensionsUsed": [KHR],
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            **{key: [] for key in ("meshes", "accessors", "bufferViews")},
            **entries,
        }
        for scene in scenes:
            self.json["meshes"].append({"primitives": [self.primitive(scene)]})

    @property
    def first(self):
        return self.json["meshes"][0]["primitives"][0]

    def view(self, values, **entries):
        place = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": values.nbytes}
        self.binary += values.tobytes() + bytes(-values.nbytes % 4)
        self.json["bufferViews"].append({**place, **entries})
        return len(self.json["bufferViews"]) - 1

    def accessor(self, values, **entries):
        entry = {
            "componentType": _GLTF_TYPES[values.dtype.str[1:]],
            "count": len(values),
            "type": f"VEC{values.shape[1]}" if values.ndim > 1 else "SCALAR",
        }
        self.json["accessors"].append({"bufferView": self.view(values), **entry, **entries})
        return len(self.json["accessors"]) - 1

    def sparse(self, rows, values):
        indices = {"bufferView": self.view(np.array(rows, "u2")), "componentType": 5123}
        return {"count": len(rows), "indices": indices, "values": {"bufferView": self.view(values)}}

    def primitive(self, scene):
        """It stores the scene's own coordinates."""
        columns = {
            "POSITION": scene.means,
            f"{KHR}:SCALE": scene.scales,
            f"{KHR}:ROTATION": scene.quats[:, [1, 2, 3, 0]],
            f"{KHR}:OPACITY": scene.opacities,
        }
        for degree in range(scene.sh_degree + 1):
            for n in range(2 * degree + 1):
                columns[f"{KHR}:SH_DEGREE_{degree}_COEF_{n}"] = scene.sh[:, degree**2 + n]
        return {
            "mode": 0,
            "attributes": {name: self.accessor(values) for name, values in columns.items()},
            "extensions": {KHR: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}},
        }

    def text(self, uri=None):
        buffer = {"byteLength": len(self.binary), **({} if uri is None else {"uri": uri})}
        return json.dumps({"buffers": [buffer], **self.json}).encode()

    def embedded(self):
        return self.text(f"data:application/gltf-buffer;base64,{b64encode(self.binary).decode()}")

    def glb(self):
        return glb_bytes(self.text(), self.binary)


def glb_bytes(text, binary):
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", binary)]
    body = b"".join(struct.pack("<I", len(data)) + kind + data for kind, data in chunks)
    return b"glTF" + struct.pack("<II", 2, 12 + len(body)) + body


def zip_bytes(parts, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in parts.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def npy_parts(**arrays):
    files = {f"{name}.npy": io.BytesIO() for name in arrays}
    for file, values in zip(files.values(), arrays.values()):
        np.save(file, values)
    return {name: file.getvalue() for name, file in files.items()}


def arguments_of(scene):
    names = ("means", "scales", "quats", "opacities", "sh" if scene.has_sh else "colors")
    return {name: getattr(scene, name) for name in names}


def written(folder, data, name="scene.ply"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
