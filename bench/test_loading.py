"""Time and memory of loading and saving scenes, with other readers beside ours.

    pytest bench/test_loading.py --benchmark-columns=min,median

gsply is timed if it is installed, and splat-transform if it is on the PATH.
"""

import json
import shutil
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
import plyfile
import pytest

import gsplat_nano as gn
from tests.data import data_path

COUNT = 706_000  # 175 MB as a PLY of SH degree 3
ROUNDS = 7

pytestmark = pytest.mark.filterwarnings("ignore::gsplat_nano.SplatWarning")

# Reads from memory into columns, with Node's start and the disk left out of the time.
SPLAT_TRANSFORM_READ = """
const [library, path, rounds] = process.argv.slice(1);
const st = await import(library);
const fileSystem = new st.MemoryReadFileSystem();
fileSystem.set(path, (await import("node:fs")).readFileSync(path));
const seconds = [];
let count;
for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    const inputFormat = st.getInputFormat(path);
    const [source] = await st.readFile({ filename: path, inputFormat, fileSystem });
    count = (await st.materializeToDataTable(source, st.createChunkDataPool())).numRows;
    seconds.push((performance.now() - start) / 1000);
    await source.close();
}
console.log(JSON.stringify({ count, seconds: Math.min(...seconds) }));
"""

# The growth of the process's resident high-water mark, which sees every library's buffers.
PEAK = r"""
import re, sys, gsplat_nano as gn
def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""
PEAK_OF_LOAD = f"""{PEAK}
load, before = gn.load, peak()
scene = load(sys.argv[1], sh_degree=int(sys.argv[2]))
print(peak() - before, scene.nbytes)
"""


@pytest.fixture(scope="module")
def scene():
    """Copies of a real capture side by side, so that it compresses as captures do."""
    skull = gn.load(data_path("formats/skull.sog"))
    copy, row = np.divmod(np.arange(COUNT), len(skull))
    tiled = skull[row]
    means = tiled.means + copy[:, None] * [1.1, 0, 0]
    return gn.Scene(means, tiled.scales, tiled.quats, tiled.opacities, sh=tiled.sh)


@pytest.fixture(scope="module")
def file_as(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loading")

    def file_as(suffix):
        path = folder / f"scene.{suffix}"
        if suffix == "sog":  # test_sog.py times the writing of one
            return data_path("formats/skull.sog")
        if not path.exists() and suffix == "v4.spz":
            subprocess.run([splat_transform(), "-q", file_as("ply"), path], check=True)
        elif not path.exists():
            gn.save(scene, path)
        return path

    yield file_as
    shutil.rmtree(folder)


def splat_transform():
    return shutil.which("splat-transform") or pytest.skip("splat-transform is not on the PATH")


def time_load(benchmark, path):
    loaded = benchmark.pedantic(gn.load, (path,), rounds=ROUNDS, warmup_rounds=1)
    return loaded, benchmark.stats["min"]


def assert_faster(benchmark, ours, peer, theirs, factor):
    benchmark.extra_info[f"{peer} seconds"] = theirs
    print(f"\n{benchmark.name}: {1000 * ours:.0f} ms, {peer} {1000 * theirs:.0f} ms")
    assert ours * factor <= theirs


def read_with_plyfile(path):
    vertex = plyfile.PlyData.read(path)["vertex"]

    def columns(prefix):
        return np.stack([vertex[n] for n in vertex.data.dtype.names if n.startswith(prefix)], 1)

    quats = columns("rot_")
    rest = columns("f_rest_").reshape(len(quats), 3, -1).transpose(0, 2, 1)
    return {
        "means": columns(("x", "y", "z")),
        "scales": np.exp(columns("scale_")),
        "quats": quats / np.linalg.norm(quats, axis=1, keepdims=True),
        "opacities": 1 / (1 + np.exp(-vertex["opacity"])),
        "sh": np.concatenate([columns("f_dc_")[:, None], rest], axis=1),
    }


def test_ply_beside_plyfile(benchmark, file_as):
    path = file_as("ply")
    loaded, ours = time_load(benchmark, path)
    for name, expected in read_with_plyfile(path).items():
        assert np.allclose(getattr(loaded, name), expected, rtol=1e-6, atol=1e-7)
    theirs = min(timeit.repeat(lambda: read_with_plyfile(path), number=1, repeat=3))
    assert_faster(benchmark, ours, "plyfile", theirs, 2)


def test_ply_beside_gsply(benchmark, file_as):
    gsply, path = pytest.importorskip("gsply"), file_as("ply")
    loaded, ours = time_load(benchmark, path)
    assert np.array_equal(loaded.sh[:, 1:], gsply.plyread(path).shN)
    theirs = min(timeit.repeat(lambda: gsply.plyread(path).denormalize(), number=1, repeat=ROUNDS))
    assert_faster(benchmark, ours, "gsply", theirs, 1)


@pytest.mark.parametrize("suffix", ["compressed.ply", "splat", "spz", "v4.spz", "sog", "glb"])
def test_compact_format_beside_splat_transform(benchmark, file_as, suffix):
    library = Path(splat_transform()).resolve().parents[1] / "dist" / "index.mjs"
    path = file_as(suffix)
    loaded, ours = time_load(benchmark, path)
    node = ["node", "--input-type=module", "-e", SPLAT_TRANSFORM_READ]
    theirs = json.loads(subprocess.check_output([*node, library, path, str(ROUNDS)]))
    assert theirs["count"] == len(loaded)
    assert_faster(benchmark, ours, "splat-transform", theirs["seconds"], 2)


@pytest.mark.parametrize("suffix", ["ply", "compressed.ply", "splat", "spz", "glb"])
def test_save(benchmark, scene, tmp_path, suffix):
    path = tmp_path / f"scene.{suffix}"
    benchmark.pedantic(gn.save, (scene, path), rounds=3)
    assert len(gn.load(path)) == len(scene)
    path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("sh_degree", [3, 0])
@pytest.mark.parametrize("suffix", ["ply", "compressed.ply", "spz", "glb"])
def test_peak_memory(file_as, suffix, sh_degree):
    command = [sys.executable, "-c", PEAK_OF_LOAD, file_as(suffix), str(sh_degree)]
    peak, held = map(int, subprocess.check_output(command).split())
    print(f"\n{suffix}, SH degree {sh_degree}: peak {peak / 1e6:.0f} MB, scene {held / 1e6:.0f} MB")
    # Less room than the higher bands would take, even at a byte each.
    assert peak < held + 45 * COUNT
