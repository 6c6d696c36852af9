"""Time and memory of preparing large captures from file to file, and of opening the result.

    pytest bench/test_prepared.py

It needs the captures of test_large.py, and sygnac4813/Taebak_Streaming beside them. Times are CPU
time, with the files in the page cache. Each job runs in a new process.
"""

import json
import subprocess
import sys

import pytest

from tests.data import data_path

CAPTURES = {"aerial": "Taebak_Streaming", "garden": "HeadquarterGarden"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEASURE = r"""
import json, re, resource, sys, time, gsplat_nano as gn
def megabytes(name):
    return 1024e-6 * int(re.search(name + r":\s*(\d+)", open("/proc/self/status").read())[1])
def measure(job):
    start = time.process_time()
    result = job()
    figures = {"seconds": time.process_time() - start, "splats": result}
    print(json.dumps({**figures, "peak_MB": megabytes("VmHWM"), "after_MB": megabytes("VmRSS")}))
"""
PREPARE = MEASURE + "measure(lambda: gn.prepare_file(*sys.argv[1:]))"
LOAD = f"""{MEASURE}
load, scenes = gn.load, []
def job():
    scenes.append(load(sys.argv[1]))
    assert scenes[0].radius > 0 and scenes[0].hierarchy is not None
    return len(scenes[0])
if sys.argv[2:]:
    limit = int(1e6 * (megabytes("VmSize") + float(sys.argv[2])))
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
measure(job)
"""
CONVERT = "import sys, gsplat_nano as gn; gn.save(gn.load(sys.argv[1]), sys.argv[2])"


def measured(script, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", script, *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


@pytest.fixture(scope="module", params=CAPTURES)
def prepared(request, tmp_path_factory):
    """The capture's name, its .npz, and the figures of making that."""
    path = tmp_path_factory.mktemp("prepared") / "scene.npz"
    yield (
        request.param,
        path,
        measured(PREPARE, data_path(f"large/{CAPTURES[request.param]}"), path),
    )
    path.unlink()


def test_prepare(report, prepared):
    name, path, figures = prepared
    report("Prepared files", f"{name}: prepare", **figures, file_MB=path.stat().st_size / 1e6)


def test_load(report, prepared):
    name, path, made = prepared
    figures = measured(LOAD, path)
    report("Prepared files", f"{name}: load .npz", **figures)
    assert figures["splats"] == made["splats"]
    assert figures["peak_MB"] < 100 + 0.15e-6 * path.stat().st_size


def test_load_ply(report, prepared, tmp_path):
    name, path, made = prepared
    ply = tmp_path / "scene.ply"
    subprocess.run([sys.executable, "-W", "ignore", "-c", CONVERT, path, ply], check=True)
    figures = measured(LOAD, ply)
    report("Prepared files", f"{name}: load .ply", **figures, file_MB=ply.stat().st_size / 1e6)
    ply.unlink()
    assert figures["splats"] == made["splats"]


def test_load_with_less_memory_than_the_file(report, prepared):
    name, path, made = prepared
    figures = measured(LOAD, path, 0.5e-6 * path.stat().st_size)
    report("Prepared files", f"{name}: in half its size", **figures)
    assert 0.05 * made["splats"] < figures["splats"] < made["splats"]
