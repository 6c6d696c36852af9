"""Starts CUDA while a command reads its scene, which takes about as long."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Iterator


@contextmanager
def starting_cuda(backend: str = "auto") -> Iterator[None]:
    """The body must not import scipy: CuPy 12 does, and two threads can trip on its cycles."""
    from ..backends.cuda import device

    with ThreadPoolExecutor(1) as pool:
        if backend != "numpy":
            pool.submit(device.Device)  # if it fails, so will the renderer's, which says why
        yield
