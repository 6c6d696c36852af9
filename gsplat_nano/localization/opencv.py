"""OpenCV, which is an extra. `track` does not need it, so import this module late."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..errors import SplatError

try:
    cv2: Any = import_module("cv2")
except ImportError as error:
    raise SplatError(
        f"locate needs the `locate` extra: pip install opencv-python-headless ({error})"
    ) from None
