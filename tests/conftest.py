import hashlib
from functools import lru_cache
from pathlib import Path

import pytest
from hypothesis import settings

from gsplat_nano.backends.cuda import device
from gsplat_nano.backends.cuda.compile import source
from gsplat_nano.errors import CudaUnavailableError
from tests.backends.cpu_gpu import CpuDevice

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--board-ptx",
        type=Path,
        metavar="FOLDER",
        help="on a GPU, run the PTX that `python -m tests.nano FOLDER` wrote",
    )


@lru_cache(maxsize=None)
def has_gpu():
    try:
        device.Device()
    except CudaUnavailableError:
        return False
    return True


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


@pytest.fixture(params=[(1, 32), (40, 16)], ids=["one-sm", "many-sms"])
def any_size_gpu(request, cuda, monkeypatch):
    """Grids as on a Nano, and as on a GeForce, which splits long lists and holds few blocks."""
    multiprocessors, resident_blocks = request.param

    def pretend(gpu):
        gpu.resident_blocks = resident_blocks
        return multiprocessors

    monkeypatch.setattr("gsplat_nano.backends.cuda.pipeline.usable_multiprocessors", pretend)
    return cuda
