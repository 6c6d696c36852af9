"""cameras.json, as Inria's trainer and its forks write it: camera-to-world, in OpenCV axes."""

from __future__ import annotations

import json
import warnings
from typing import Any, Sequence

import numpy as np

from ...camera import Camera, with_stored_pose
from ...errors import SplatError, SplatWarning
from ...geometry.poses import is_mirrored
from ...support.arrays import finite_array
from ..sources import Source
from .entries import Entry, read_each, rigid, with_times

_LENS_KEYS = ("fx", "fy", "cx", "cy")
# Version 0.2.1 wrote exactly these, and let a pose be mirrored. Now `time` is always written.
_KEYS_BEFORE_TIME = {"id", "img_name", "width", "height", "position", "rotation", *_LENS_KEYS}


def read(source: Source, entries: Any) -> list[Camera]:
    def camera(entry: Entry) -> Camera:
        rotation = finite_array("rotation", entry["rotation"], (3, 3), np.float64)
        position = finite_array("position", entry["position"], (3,), np.float64)
        pose = np.linalg.inv(rigid(source, np.column_stack([rotation, position])))
        is_kept_mirrored = entry.keys() == _KEYS_BEFORE_TIME and is_mirrored(pose)
        name = entry.get("img_name", entry.get("name"))
        camera = Camera(
            *(entry["width"], entry["height"], entry["fx"], entry["fy"]),
            *(entry.get("cx"), entry.get("cy")),
            None if is_kept_mirrored else pose,
            name=f"{name:.15g}" if isinstance(name, float) else name,
            lens=entry.get("lens", "pinhole"),
            distortion=entry.get("distortion") if "lens" in entry else None,
        )
        if not is_kept_mirrored:
            return camera
        message = f"{source.name} has mirrored poses, so its pictures are flipped. Check the axes."
        warnings.warn(message, SplatWarning, stacklevel=1)
        return with_stored_pose(camera, pose)

    return with_times(read_each(source, entries, camera), entries, "time")


def read_antialias(source: Source, entries: Sequence[Entry]) -> bool | None:
    """Whether the viewer showed these views with antialiasing. None if they do not say."""
    choices = [entry.get("antialias") for entry in entries]
    if not all(choice is None or isinstance(choice, bool) for choice in choices):
        raise SplatError(f'{source.name}: "antialias" must be true or false.')
    if any(choices) and not all(choices):
        message = f'Only some cameras in {source.name} have "antialias": true, so it is ignored.'
        warnings.warn(message, SplatWarning, stacklevel=1)
    return choices[0] if len(set(choices)) == 1 else None


def encode(cameras: Sequence[Camera], antialias: bool | None = None) -> bytes:
    seen = {} if antialias is None else {"antialias": antialias}
    lines = (json.dumps({**_entry(index, camera), **seen}) for index, camera in enumerate(cameras))
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def _entry(index: int, camera: Camera) -> Entry:
    pose = camera.camera_to_world
    is_plain = camera.lens == "pinhole" and not camera.distortion
    return {
        "id": index,
        "img_name": f"{index:05d}" if camera.name is None else camera.name,
        "width": camera.width,
        "height": camera.height,
        "position": pose[:3, 3].tolist(),
        "rotation": pose[:3, :3].tolist(),
        **{key: getattr(camera, key) for key in (*_LENS_KEYS, "time")},
        **({} if is_plain else {"lens": camera.lens, "distortion": camera.distortion}),
    }
