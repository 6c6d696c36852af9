"""A sheet is one picture, with a row for each view: two pictures of it, and their difference."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..io.display import Picture
from ..support.arrays import Array
from ..support.ipython import is_ipython_running

MOST_ROWS = 16
_PANEL = (640, 480)


def sheet_row(first: Array, second: Array) -> Array:
    from PIL import Image

    difference = np.maximum(first, second) - np.minimum(first, second)
    row = Image.fromarray(np.hstack([first, second, difference]))
    row.thumbnail((3 * _PANEL[0], _PANEL[1]), Image.Resampling.BOX)
    return np.asarray(row)


def sheet_of(rows: Sequence[Array]) -> Array:
    width = max(row.shape[1] for row in rows)
    sheet = np.vstack([np.pad(row, [(0, 0), (0, width - row.shape[1]), (0, 0)]) for row in rows])
    return sheet.view(Picture) if is_ipython_running() else sheet
