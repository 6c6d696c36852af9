"""Starts CUDA's driver in the background. CuPy does so only once imported, and holds the GIL."""

from __future__ import annotations

import ctypes
import sys
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from threading import Thread
from typing import Iterator

_NOT_INITIALIZED = 3


@contextmanager
def starting_driver() -> Iterator[None]:
    """For the import of CuPy, which takes about as long. Any fault is left for CuPy to report."""
    if "cupy" in sys.modules or not find_spec("cupy"):
        yield
        return
    thread = Thread(target=_open_first_gpu)
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _open_first_gpu() -> None:
    """Unless the program has used CUDA already, and so may have chosen another."""
    with suppress(OSError):  # there is no driver
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.pointer(ctypes.c_void_p())
        if cuda.cuCtxGetCurrent(context) == _NOT_INITIALIZED and not cuda.cuInit(0):
            cuda.cuDevicePrimaryCtxRetain(context, 0)  # the one that CuPy uses
