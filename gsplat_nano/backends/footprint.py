"""Estimates the memory that a renderer will take, so that a second is made only if it fits."""

from __future__ import annotations

from ..scene import Scene
from ..support import memory
from .cuda import device as device_layer
from .cuda.records import record_bytes

# For each splat, to project and sort it.
_GPU_WORKING_BYTES, _NUMPY_WORKING_BYTES = 75, 250
_NODES_PER_SPLAT = 1.6  # in a hierarchy, with the splat itself
_SHARE_OF_FREE = 0.5  # the rest is for pictures, and for other programs


def exact_bytes(scene: Scene, backend: str) -> int:
    """To draw all of its splats."""
    each = record_bytes(scene) + _GPU_WORKING_BYTES if backend == "cuda" else _NUMPY_WORKING_BYTES
    return len(scene) * each


def spare_bytes(backend: str) -> float:
    if backend != "cuda":
        return _SHARE_OF_FREE * memory.free_bytes()
    device = device_layer.Device(None)
    with device:
        return _SHARE_OF_FREE * device.free_memory()


def fits_exactly(scene: Scene, backend: str) -> bool:
    return exact_bytes(scene, backend) <= spare_bytes(backend)


def fits_prepared(scene: Scene, backend: str) -> bool:
    """Whether there is room to prepare a plain scene, and to draw it by cuts."""
    on_gpu = _NODES_PER_SPLAT * len(scene) * record_bytes(scene, is_cut=True) * (backend == "cuda")
    # The inner nodes are smaller than the scene. A board's GPU shares the host's memory.
    return on_gpu <= spare_bytes(backend) and scene.nbytes + on_gpu <= spare_bytes("numpy")
