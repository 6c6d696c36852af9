"""What a back end is asked to draw, and what it must offer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Iterator, NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..camera import Camera
from ..spec import TILE

CLOSED = "This Renderer is closed. Make a new one."


class Request(NamedTuple):
    """One frame. It comes back as the arrays asked for: colour, then depth, then alpha."""

    camera: Camera
    time: float
    color: type | None = np.uint8  # or np.float32
    depth: str | None = None  # "median" or "expected"
    alpha: bool = False


@dataclass(frozen=True)
class FrameStats:
    visible: int  # splats whose bounding box reaches the image
    pairs: int  # (tile, splat) pairs listed for blending, with tiles of 8x8 pixels
    coverage: float  # the image's mean alpha


def corner_grid_shape(camera: Camera) -> tuple[int, int]:
    """One more than the image's tiles, down and across."""
    return -(-camera.height // TILE) + 1, -(-camera.width // TILE) + 1


class Backend(Protocol):
    name: str
    device_name: str | None

    @property
    def gpu_bytes(self) -> int: ...

    def draw(self, request: Request, on_gpu: bool) -> list[Array]: ...

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]: ...

    def stats(self, request: Request) -> FrameStats:
        """Of a frame that was just drawn."""

    def box_corners(self, request: Request) -> Array:
        """A grid whose running sums, down and across, count the splats' boxes on each tile."""

    def profile(self, request: Request) -> dict[str, float]:
        """Milliseconds spent in each stage."""

    def splats_near(self, request: Request, x: int, y: int) -> Array:
        """Ascending indices that include every splat that reaches the pixel."""

    def close(self) -> None: ...
