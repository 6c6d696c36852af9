"""Cuts an image into panels, each of which is drawn like a frame of its own.

Panels bound what one launch can be asked for. One the size of a tile lists each splat at most
once, so any frame can be drawn with room for one pair a splat.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from .layout import MAX_PANEL, TILE


class Panel(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@lru_cache(maxsize=16)
def panels(width: int, height: int, halvings: int) -> tuple[Panel, ...]:
    """The fewest panels that cover the image, with their longer side halved `halvings` times."""
    across, down = -(-width // MAX_PANEL), -(-height // MAX_PANEL)
    for _ in range(halvings):
        if _side(width, across) >= _side(height, down):
            across *= 2
        else:
            down *= 2
    step_x, step_y = _side(width, across), _side(height, down)
    return tuple(
        Panel(x, y, min(step_x, width - x), min(step_y, height - y))
        for y in range(0, height, step_y)
        for x in range(0, width, step_x)
    )


def _side(length: int, parts: int) -> int:
    return -(-length // (parts * TILE)) * TILE
