import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

from gsplat_nano.backends.cuda import device
from gsplat_nano.backends.cuda.compile import source
from gsplat_nano.errors import CudaUnavailableError
from tests.backends.cpu_gpu import CpuDevice
from tests.gpu import has_gpu

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--board-ptx",
        type=Path,
        metavar="FOLDER",
        help="on a GPU, run the PTX that `python -m tests.nano FOLDER` wrote",
    )
    parser.addoption(
        "--may-skip",
        action="append",
        default=["needs a GPU"],
        metavar="TEXT",
        help="with CI set, a test fails where it would skip, unless the reason has this text",
    )


def fail_if_skipped_in_ci(report, config):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        *_, reason = report.longrepr
        if not any(text in reason for text in config.getoption("--may-skip")):
            report.outcome, report.longrepr = "failed", f"CI may not skip this. {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    fail_if_skipped_in_ci((yield).get_result(), item.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    fail_if_skipped_in_ci((yield).get_result(), collector.config)


def load_ptx_from(folder):
    """A replacement for Device._load."""

    def load(self, variant):
        name = hashlib.sha256(source(variant).encode()).hexdigest()
        return self._cupy.RawModule(path=str(folder / f"{name}.ptx"))

    return load


@pytest.fixture
def cuda(request, monkeypatch):
    """Makes backend="cuda" work: on the GPU, or else with the kernels compiled for the CPU."""
    if not has_gpu():
        monkeypatch.setattr(device, "Device", CpuDevice)
    elif folder := request.config.getoption("--board-ptx"):
        monkeypatch.setattr(device.Device, "_load", load_ptx_from(folder))
    return "cuda"


@pytest.fixture
def no_gpu(monkeypatch):
    def refuse(*arguments):
        raise CudaUnavailableError("No GPU.")

    monkeypatch.setattr(device, "Device", refuse)


@pytest.fixture
def cupy(cuda):
    """For what only a real GPU can show."""
    if not has_gpu():
        pytest.skip("needs a GPU")
    import cupy

    return cupy


@pytest.fixture(params=["numpy", "cuda"])
def backend(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else "numpy"


@pytest.fixture(params=[(1, 32, (5, 3)), (40, 16, (8, 6))], ids=["one-sm", "many-sms"])
def any_size_gpu(request, cuda, monkeypatch):
    """Grids as on a Nano, and as on a GeForce, which splits long lists and holds few blocks."""
    multiprocessors, resident_blocks, compute_capability = request.param

    def pretend(gpu):
        gpu.resident_blocks, gpu.compute_capability = resident_blocks, compute_capability
        return multiprocessors

    monkeypatch.setattr("gsplat_nano.backends.cuda.pipeline.usable_multiprocessors", pretend)
    return cuda
