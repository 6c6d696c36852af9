"""Parses and encodes the messages between the page and the server. docs/viewer.md lists them."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ..camera import Camera
from ..errors import SplatError
from ..support.arrays import finite_number

MAX_PIXELS = 3840 * 2160
MAX_MESSAGE_BYTES = 4096
MODES = ("color", "depth", "alpha", "overlap")

_LENS = ("width", "height", "fx", "fy", "cx", "cy")


class Packet(NamedTuple):
    """From the server: a line of JSON, and then a file, if there is one."""

    fields: dict[str, Any]
    file: bytes = b""

    def encode(self) -> bytes:
        return json.dumps(self.fields).encode() + b"\n" + self.file


class View(NamedTuple):
    """What a page wants to see. Each frame repeats the `serial` of the view that it shows."""

    serial: int
    camera: Camera
    scene: int
    mode: str
    time: float


def read_message(data: str | bytes) -> dict[str, Any]:
    try:
        message = json.loads(data, parse_int=float)
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise SplatError("A message must be a JSON object.")
    return message


def read_view(message: dict[str, Any], scenes: int) -> View:
    fields, mode = message.get("camera"), message.get("mode")
    if not isinstance(fields, dict):
        raise SplatError("A view needs a camera.")
    lens: list[Any] = [fields.get(name) for name in _LENS]
    camera = Camera(*lens, distortion=fields.get("distortion"), lens=fields.get("lens", "pinhole"))
    camera = camera.with_pose(fields.get("camera_to_world"))
    if camera.width * camera.height > MAX_PIXELS:
        raise SplatError(f"The viewer draws at most {MAX_PIXELS:,} pixels. Use `render` for more.")
    if mode not in MODES:
        raise SplatError(f"mode must be one of {', '.join(MODES)}.")
    serial, scene = read_index(message, "serial", 2**53), read_index(message, "scene", scenes)
    return View(serial, camera, scene, mode, finite_number("time", message.get("time")))


def read_index(message: dict[str, Any], name: str, count: int) -> int:
    value = finite_number(name, message.get(name))
    if not (value.is_integer() and 0 <= value < count):
        raise SplatError(f"{name} must be a whole number from 0 to {count - 1}.")
    return int(value)


def camera_fields(camera: Camera) -> dict[str, Any]:
    lens = {name: getattr(camera, name) for name in (*_LENS, "lens", "distortion")}
    return {**lens, "camera_to_world": camera.camera_to_world.tolist()}
