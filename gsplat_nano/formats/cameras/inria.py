"""cameras.json, as Inria's trainer and its forks write it: camera-to-world, in OpenCV axes."""

from __future__ import annotations

import json
from typing import Sequence

import numpy as np

from ...arrays import finite_array
from ...camera import Camera
from ..sources import Source
from .entries import Entry, read_each, rigid


def read(source: Source, entries: object) -> list[Camera]:
    def camera(entry: Entry) -> Camera:
        rotation = finite_array("rotation", entry["rotation"], (3, 3), np.float64)
        position = finite_array("position", entry["position"], (3,), np.float64)
        name = entry.get("img_name", entry.get("name"))
        return Camera(
            *(entry["width"], entry["height"], entry["fx"], entry["fy"]),
            *(entry.get("cx"), entry.get("cy")),
            np.linalg.inv(rigid(source, np.column_stack([rotation, position]))),
            name=f"{name:.15g}" if isinstance(name, float) else name,
            time=entry.get("time"),
        )

    return read_each(source, entries, camera)


def encode(cameras: Sequence[Camera]) -> bytes:
    lines = (json.dumps(_entry(index, camera)) for index, camera in enumerate(cameras))
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


def _entry(index: int, camera: Camera) -> Entry:
    pose = camera.camera_to_world
    return {
        "id": index,
        "img_name": f"{index:05d}" if camera.name is None else camera.name,
        "width": camera.width,
        "height": camera.height,
        "position": pose[:3, 3].tolist(),
        "rotation": pose[:3, :3].tolist(),
        **{key: getattr(camera, key) for key in ("fx", "fy", "cx", "cy")},
        **({} if camera.time is None else {"time": camera.time}),
    }
