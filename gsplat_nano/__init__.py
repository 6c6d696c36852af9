"""Real-time 3D Gaussian Splatting on a Jetson Nano or any CUDA GPU, without PyTorch."""

from __future__ import annotations

from importlib import import_module
from typing import Any

__version__ = "0.2.1"

# Each name is imported at first use: the board's CPU is slow.
_MODULE_OF_NAME = {
    "Camera": "camera",
    "Renderer": "renderer",
    "Scene": "scene",
    "SplatError": "errors",
    "SplatWarning": "errors",
    "compare": "quality.comparison",
    "demo_camera": "demo",
    "demo_scene": "demo",
    "find_cameras": "views",
    "load": "io.scenes",
    "load_cameras": "io.cameras",
    "load_dataset": "io.datasets",
    "prune": "shrink.pruning",
    "save": "io.scenes",
    "save_cameras": "io.cameras",
    "to_dataset_frame": "io.cameras",
    "train": "training",
    "simplify": "shrink.simplifying",
}

__all__ = list(_MODULE_OF_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF_NAME[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
