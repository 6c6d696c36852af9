"""Reads a scene that is about to be drawn."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..scene import Scene


def load_to_draw(source: str, backend: str = "auto") -> Scene:
    """Starts CUDA meanwhile, which takes as long as reading a large file."""
    from ..backends.cuda import device
    from ..formats import load

    with ThreadPoolExecutor(1) as pool:
        if backend != "numpy":
            pool.submit(device.Device)  # if it fails, so will the renderer's, which says why
        return load(source)
