"""Columns that a scene carries along, row for row, and does not draw: labels, features, normals."""

from __future__ import annotations

import re
from typing import Dict, Mapping

import numpy as np

from .errors import SplatError
from .support.arrays import Array, ArrayLike

Extras = Dict[str, Array]

NORMAL = ["nx", "ny", "nz"]


def checked_extras(extras: Mapping[str, ArrayLike], count: int) -> Extras:
    """A private copy, in the types that PLY has."""
    if not isinstance(extras, Mapping):
        raise SplatError(f"extras must be a dict of arrays, not a {type(extras).__name__}.")
    return {name: _checked_column(name, values, count) for name, values in extras.items()}


def _checked_column(name: str, values: ArrayLike, count: int) -> Array:
    if not (isinstance(name, str) and re.fullmatch(r"[!-~]+", name)):
        raise SplatError(f"A name in extras must be one word of ASCII, not {name!r}.")
    try:
        column = np.asarray(values)
    except ValueError:  # rows of unequal length
        column = np.asarray(None)
    if column.shape != (count,) or column.dtype.kind not in "biuf":
        raise SplatError(f"extras[{name!r}] must be {count:,} numbers, one for each splat.")
    kind, size = column.dtype.kind, column.dtype.itemsize
    if kind == "f":
        return column.astype(np.float32 if size <= 4 else np.float64)
    narrow = column.astype(np.uint8 if kind == "b" else f"{kind}{min(size, 4)}")
    if (narrow != column).any():
        raise SplatError(f"extras[{name!r}] holds integers beyond the 32 bits that PLY has.")
    return narrow


def with_turned_normals(extras: Extras, turn: Array) -> Extras:
    """Normals are the only extras whose meaning is known."""
    if not all(name in extras and extras[name].dtype.kind == "f" for name in NORMAL):
        return extras
    with np.errstate(all="ignore"):
        normals = turn @ np.array([extras[name] for name in NORMAL])
        return {**extras, **{n: v.astype(extras[n].dtype) for n, v in zip(NORMAL, normals)}}


def describe_extras(extras: Extras) -> str:
    names, more = ", ".join(list(extras)[:6]), len(extras) - 6
    return f"the column{'s' * (len(extras) > 1)} {names}" + f" and {more:,} more" * (more > 0)
