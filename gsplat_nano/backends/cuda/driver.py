"""Makes CUDA ready for the import of CuPy: starts the driver, and loads the libraries."""

from __future__ import annotations

import ctypes
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Iterator

_NOT_INITIALIZED = 3

_COMPILER = ("nvrtc", "nvrtc-builtins")
# From version 14 on, CuPy finds the libraries in NVIDIA's wheels by itself.
_LIBRARIES_OF_CUPY = {
    12: (*_COMPILER, "cudart", "nvJitLink", "cublas", "cufft", "curand", "cusparse", "cusolver"),
    13: _COMPILER,
}


@contextmanager
def starting_driver() -> Iterator[None]:
    """In the background: CuPy would do it only once imported, and hold the GIL meanwhile.

    Any fault is left for CuPy to report.
    """
    if "cupy" in sys.modules or not find_spec("cupy"):
        yield
        return
    thread = Thread(target=_open_first_gpu)
    thread.start()
    try:
        for folder in map(Path, sys.path):
            _load_wheels(folder)
        yield
    finally:
        thread.join()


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
