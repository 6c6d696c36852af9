"""Starts CUDA: its driver, its libraries and CuPy. This is the only module that imports CuPy."""

from __future__ import annotations

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Iterator

_NOT_INITIALIZED = 3

_COMPILER = ("nvrtc", "nvrtc-builtins")
# From version 14 on, CuPy finds the libraries in NVIDIA's wheels by itself.
_LIBRARIES_OF_CUPY = {
    12: (*_COMPILER, "cudart", "nvJitLink", "cublas", "cufft", "curand", "cusparse", "cusolver"),
    13: _COMPILER,
}


@contextmanager
def starting_cuda(backend: str = "auto") -> Iterator[None]:
    """Runs `start_cuda` while the body reads a scene, which takes about as long.

    The body must not import scipy: CuPy 12 does, and two threads can trip on its import cycles.
    """
    with ThreadPoolExecutor(1) as pool:
        if backend != "numpy":
            pool.submit(start_cuda)  # if it fails, it fails again for the renderer, which says why
        yield


def start_cuda() -> ModuleType:
    """Gives CuPy. The driver starts during the import: CuPy would do it later, and hold the GIL."""
    with ExitStack() as waiting:
        if "cupy" not in sys.modules and find_spec("cupy"):
            # Any fault is left for CuPy to report.
            waiting.enter_context(ThreadPoolExecutor(1)).submit(_open_first_gpu)
            for folder in map(Path, sys.path):
                _load_wheels(folder)
        import cupy

    return cupy


def _load_wheels(site_packages: Path) -> None:
    """The libraries that were installed beside an older CuPy, which looks only in the system."""
    for version, names in _LIBRARIES_OF_CUPY.items():
        if any(site_packages.glob(f"cupy_cuda*-{version}.*.dist-info")):
            for name in names:
                for library in site_packages.glob(f"nvidia/*/lib/lib{name}.so.*"):
                    with suppress(OSError):
                        ctypes.CDLL(str(library))


def _open_first_gpu() -> None:
    """Unless the program has used CUDA already, and so may have chosen another."""
    with suppress(OSError):  # there is no driver
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.pointer(ctypes.c_void_p())
        if cuda.cuCtxGetCurrent(context) == _NOT_INITIALIZED and not cuda.cuInit(0):
            cuda.cuDevicePrimaryCtxRetain(context, 0)  # the one that CuPy uses
