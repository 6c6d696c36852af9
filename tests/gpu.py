"""A pytest plugin that says what runs the kernels, and can insist on a GPU."""

from functools import lru_cache

import pytest

from gsplat_nano.backends.cuda.device import Device
from gsplat_nano.errors import CudaUnavailableError
from gsplat_nano.renderer import has_nvidia_gpu


@lru_cache(maxsize=None)
def _gpu_or_error():
    try:
        return Device().name
    except CudaUnavailableError as error:
        return error


def has_gpu():
    return isinstance(_gpu_or_error(), str)


def _description():
    if has_gpu():
        return f"CUDA device: {_gpu_or_error()}"
    if has_nvidia_gpu():
        return f"CUDA device: NONE, THOUGH THIS MACHINE HAS A GPU. {_gpu_or_error()}"
    return "CUDA device: none, so the tests compile the kernels for the CPU"


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="stop unless CUDA works on a GPU")


def pytest_sessionstart(session):
    if not has_gpu() and session.config.getoption("--require-gpu"):
        raise pytest.UsageError(f"--require-gpu: {_gpu_or_error()}")


def pytest_terminal_summary(terminalreporter):
    """At the end, where -q does not hide it."""
    terminalreporter.line(_description(), red=has_nvidia_gpu() and not has_gpu())
