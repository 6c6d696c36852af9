"""Cuts a frame into passes. A pass is one run of the kernels: one panel of one or more views.

Passes bound what one launch can be asked for. A panel the size of a tile lists each slot at most
once, so any frame can be drawn with room for one pair a slot.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from ...spec import TILE
from .constants import BIN, GRID_BINS, MAX_PANEL
from .structs import PANEL, VIEWPORTS


class Pass(NamedTuple):
    first_view: int
    views: int
    panel: Any  # a PANEL
    viewports: Any  # a VIEWPORTS

    @classmethod
    def of(cls, x: int, y: int, width: int, height: int, first: int = 0, views: int = 1) -> Pass:
        bins_across, bins_down = -(-width // BIN), -(-height // BIN)
        across = min(views, max(1, GRID_BINS // bins_across))
        viewports = VIEWPORTS(
            count=views,
            across=across,
            bins_across=bins_across,
            bins_down=bins_down,
            used_columns=across * bins_across,
            used_rows=-(-views // across) * bins_down,
        )
        return cls(first, views, PANEL(x=x, y=y, width=width, height=height), viewports)


def views_in_grid(width: int, height: int) -> int:
    """How many views of this size one pass can hold side by side."""
    return max(1, (GRID_BINS // -(-width // BIN)) * (GRID_BINS // -(-height // BIN)))


@lru_cache(maxsize=16)
def passes(width: int, height: int, views: int, at_once: int, halvings: int) -> tuple[Pass, ...]:
    """The fewest that cover the views, if a pass holds `at_once` of them.

    Each of the `halvings` halves a pass: first its views, and then the longer side of its panel.
    """
    across, down = -(-width // MAX_PANEL), -(-height // MAX_PANEL)
    for _ in range(halvings):
        if at_once > 1:
            at_once //= 2
        elif _side(width, across) >= _side(height, down):
            across *= 2
        else:
            down *= 2
    step_x, step_y = _side(width, across), _side(height, down)
    return tuple(
        Pass.of(
            x,
            y,
            min(step_x, width - x),
            min(step_y, height - y),
            first,
            min(at_once, views - first),
        )
        for first in range(0, views, at_once)
        for y in range(0, height, step_y)
        for x in range(0, width, step_x)
    )


def _side(length: int, parts: int) -> int:
    return -(-length // (parts * TILE)) * TILE
