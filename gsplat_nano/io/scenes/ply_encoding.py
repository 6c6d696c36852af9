"""Refuses a PLY that holds activated scales or opacities, in place of logarithms and logits.

Nothing in the header says which it holds, so the values must show it. A right file is let through
at its first negative log scale, which is nearly always in the first batch.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from ...scene import Scene
from ...support.arrays import Array, lengths
from . import activations
from .ply_container import PlyFile, take
from .stored import Unreadable

# With this header comment, a user overrules the check.
_OVERRIDE = "scales are logarithms, and opacities are logits"
_POSE = ["x", "y", "z", "rot_0", "rot_1", "rot_2", "rot_3"]

_MIN_DISTINCT_VALUES = 16  # a scene made by hand may have any few values
_SAMPLE_STEP = 16
_MAX_VALUE = 1e15
_LONG_TAIL = 3  # the 90th percentile over the median; captures' linear scales have more
_FOG_LAYERS = 30  # splats behind one another; captures have up to about 10
_MIN_SIZE_RATIO = 10  # between the two ways to read a scale
_MIN_SCALE = 1e-4  # of the scene's radius, for its median splat
_NEARLY_OPAQUE = 0.88


class _Sample(NamedTuple):
    means: Array
    quats: Array
    values: Array  # of the columns in question


def check(ply: PlyFile, scale_names: Sequence[str]) -> None:
    if _OVERRIDE in ply.comments:
        return
    otherwise = f"(If they are right, add the header line `comment {_OVERRIDE}`.)"
    sample = _sample_if_within(ply, scale_names, 0, np.inf)
    if (
        sample
        and _look_like_linear_scales(sample, ply.counts["vertex"])
        and not _were_encoded(sample, activations.log, np.exp)
    ):
        raise Unreadable(
            "has scales that were stored without the logarithm: none is negative. "
            f"Export log(scale) in scale_0 to scale_2. {otherwise}"
        )
    if "opacity_linear" in ply.columns("vertex"):
        return
    sample = _sample_if_within(ply, ["opacity"], 0, 1)
    if (
        sample
        and _is_varied(sample.values)
        and sample.values.max() > _NEARLY_OPAQUE
        and not _were_encoded(sample, activations.logit, activations.sigmoid)
    ):
        raise Unreadable(
            "has opacities that were stored without the logit: all are from 0 to 1. "
            f"Export logit(opacity), or rename the column to opacity_linear. {otherwise}"
        )


def _sample_if_within(
    ply: PlyFile, names: Sequence[str], low: float, high: float
) -> _Sample | None:
    """Some rows of the file. None if a value of those columns is out of range, or rows are few."""
    parts: list[Array] = []
    for records in ply.batches("vertex"):
        if any(((records[name] < low) | (records[name] > high)).any() for name in names):
            return None
        rows = take(records, [*_POSE, *names], np.float64)
        rows = rows[(np.abs(rows) < _MAX_VALUE).all(axis=1) & rows.any(axis=1)]
        parts.append(rows[::_SAMPLE_STEP].copy() if parts else rows)
    if sum(map(len, parts)) < _MIN_DISTINCT_VALUES:
        return None
    return _Sample(*np.split(np.concatenate(parts), [3, 7], axis=1))


def _were_encoded(
    sample: _Sample, encode: Callable[[Array], Array], activate: Callable[[Array], Array]
) -> bool:
    """True of every file that `save` writes, in any release, however odd its scene is.

    `save` writes unit quaternions, and encodes float32 values. Near zero, only a few floats are the
    logarithm or the logit of a float32, so activated values do not survive this round trip.
    """
    with np.errstate(all="ignore"):
        again = encode(activate(sample.values).astype(np.float32)).astype(np.float32)
    return np.array_equal(again, sample.values) and np.allclose(lengths(sample.quats), 1)


def _is_varied(values: Array) -> bool:
    return len(np.unique(values)) >= _MIN_DISTINCT_VALUES


def _look_like_linear_scales(sample: _Sample, count: int) -> bool:
    median, large = np.percentile(sample.values, [50, 90])
    # A capture's scales are about log-normal: they have a long tail, and their logarithms do not.
    if _is_varied(sample.values) and 0 < _LONG_TAIL * median < large:
        return True
    # Scales that are all alike, as from a point cloud, show only by the fog that they would draw.
    zeros = np.zeros_like(sample.means)
    radius = Scene(sample.means, zeros, sample.quats, zeros[:, 0], zeros).radius
    size_if_logarithm = np.exp(min(median, 100))
    return bool(
        _is_varied(lengths(sample.means))
        and size_if_logarithm > radius * np.sqrt(_FOG_LAYERS / count)
        and size_if_logarithm > _MIN_SIZE_RATIO * median
        and median > _MIN_SCALE * radius
    )
