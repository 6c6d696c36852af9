"""Tells a PLY whose scales or opacities were stored activated: it would draw as a fog."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np

from ...scene import Scene
from ...support.arrays import Array, lengths
from .ply_container import PlyFile, take
from .stored import Unreadable

# Settles the rare file whose proper values look activated.
_PROPERLY_ENCODED = "scales are logarithms, and opacities are logits"

_FEWEST_VALUES = 16  # different ones; a scene made by hand may have any few
_SAMPLE_STEP = 16
_SMALL_SCALE = 0.5
_FOG_LAYERS = 30  # captures have up to about 10
_SMALLEST_SCALE = 1e-4  # of the scene's radius, for its median splat
_NEARLY_OPAQUE = 0.88


def check(ply: PlyFile, scale_names: Sequence[str]) -> None:
    if _PROPERLY_ENCODED in ply.comments:
        return
    otherwise = f"(If they are right, add the header line `comment {_PROPERLY_ENCODED}`.)"
    rows = _sample_if_within(ply, scale_names, 0, np.inf)
    if rows is not None and _are_linear_scales(rows[:, :3], rows[:, 3:], ply.counts["vertex"]):
        raise Unreadable(
            "has scales that were stored without the logarithm: none is negative. "
            f"Export log(scale) in scale_0 to scale_2. {otherwise}"
        )
    if "opacity_linear" not in ply.columns("vertex"):
        rows = _sample_if_within(ply, ["opacity"], 0, 1)
        if rows is not None and _is_varied(rows[:, 3]) and rows[:, 3].max() > _NEARLY_OPAQUE:
            raise Unreadable(
                "has opacities that were stored without the logit: all are from 0 to 1. "
                f"Export logit(opacity), or rename the column to opacity_linear. {otherwise}"
            )


def comments(scene: Scene) -> Iterator[str]:
    """What a saved scene needs so that `check` passes it."""
    has_large_scales = scene.scales[:, :2].min() > 0.999
    if has_large_scales or 0.499 < scene.opacities.min() <= scene.opacities.max() < 0.732:
        yield _PROPERLY_ENCODED


def _sample_if_within(ply: PlyFile, names: Sequence[str], low: float, high: float) -> Array | None:
    """Rows of x, y, z and the columns; None at the first value out of range, as is usual."""
    parts: list[Array] = []
    for records in ply.batches("vertex"):
        if any(((records[name] < low) | (records[name] > high)).any() for name in names):
            return None
        rows = take(records, ["x", "y", "z", *names], np.float64)
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        parts.append(rows[::_SAMPLE_STEP].copy() if parts else rows)
    return np.concatenate(parts) if parts else None


def _is_varied(values: Array) -> bool:
    return len(np.unique(values)) >= _FEWEST_VALUES


def _are_linear_scales(means: Array, values: Array, count: int) -> bool:
    if len(values) < _FEWEST_VALUES:
        return False
    typical = float(np.median(values))
    # As logarithms, these would crowd just above a size of 1, with none below it.
    if typical < _SMALL_SCALE and _is_varied(values):
        return True
    radius = np.percentile(lengths(means - np.median(means, axis=0)), 90)
    is_fog = np.exp(min(typical, 100)) > radius * np.sqrt(_FOG_LAYERS / count)
    return bool(is_fog and _is_varied(lengths(means)) and typical > _SMALLEST_SCALE * radius)
