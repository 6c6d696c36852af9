"""Lenses: how points in camera axes become pixels. kernels/lenses/ has the twin of each."""

from .base import Lens
from .pinhole import Pinhole

__all__ = ["Lens", "Pinhole"]
