"""Reads and writes scene files."""

from __future__ import annotations

from .reading import load
from .writing import save

__all__ = ["load", "save"]
