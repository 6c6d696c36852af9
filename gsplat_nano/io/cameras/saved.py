"""What was saved along with a scene or a camera path."""

from __future__ import annotations

from ...camera import Camera
from ...support.arrays import positive_number
from ..sources import Address, SourceLike, resolve
from .entries import read_json
from .reading import read_cameras
from .search import cameras_of

_NERFSTUDIO_FPS = 30


def saved_cameras(source: SourceLike) -> list[Camera]:
    """For a scene's file or folder: NAME.cameras.json beside it, or its trainer's. Maybe none."""
    found = cameras_of(source)
    return read_cameras(found.address).cameras if found else []


def frame_rate_of(source: SourceLike) -> float | None:
    """None unless it is one of nerfstudio's camera paths, which hold a camera for every frame."""
    if not Address.parse(source).file_name.lower().endswith(".json"):
        return None
    file = resolve(source)
    content = read_json(file)
    if not (isinstance(content, dict) and "camera_path" in content):
        return None
    return positive_number(f"{file.name}: fps", content.get("fps", _NERFSTUDIO_FPS))
