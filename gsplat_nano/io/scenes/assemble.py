"""Gathers a reader's batches into a Scene, leaving out the rows that cannot be drawn."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

from ...errors import SplatWarning
from ...extras import Extras
from ...geometry.rotations import normalised
from ...geometry.sh import coefficient_count
from ...motion import ROW_SHAPES, Motion
from ...scene import Scene, split_origin
from ...support import memory
from ...support.arrays import Array
from . import comments, discs
from .color_space import to_srgb
from .stored import Batch, Stored, Unreadable

# Far beyond any capture. With much larger values, the projection would overflow float32.
_MAX_VALUE = np.float32(1e15)
_MAX_SCALE = np.float32(1e9)
_ZERO = np.float32(0)
_VALID_RANGES = {
    "means": ("position", -_MAX_VALUE, _MAX_VALUE),
    "scales": ("scale", _ZERO, _MAX_SCALE),
    "quats": ("rotation", -_MAX_VALUE, _MAX_VALUE),
    "opacities": ("opacity", _ZERO, _MAX_VALUE),
    "appearance": ("colour", -_MAX_VALUE, _MAX_VALUE),
}


def assemble(
    stored: Stored, source: str, max_degree: int, copies: int
) -> tuple[Scene, dict[str, int]]:
    """The scene, and how many rows were dropped from it for each reason.

    The free memory must hold the scene `copies` times.
    """
    degree = min(stored.sh_degree or 0, max_degree)
    arrays, has_room_for_extras = _allocate(stored, degree, copies)
    if not has_room_for_extras:
        message = f"{source}: dropped the columns that are not drawn, for lack of memory."
        warnings.warn(message, SplatWarning, stacklevel=3)
    tags = comments.parse(stored.comments)
    is_2dgs = "path" not in arrays and "2dgs" in (tags.mode, stored.representation)
    color_space = stored.color_space or tags.color_space
    extras: Extras = {}
    dropped: Counter[str] = Counter()
    count = 0
    with np.errstate(all="ignore"):  # what overflows is dropped
        for batch in stored.batches(degree):
            columns, kept = _usable_rows(batch, dropped)
            columns["quats"] = normalised(columns["quats"])
            if is_2dgs:
                columns["scales"] = discs.flattened(columns["scales"])
            if color_space:
                columns["appearance"] = to_srgb(columns["appearance"], color_space)
            end = count + len(columns["means"])
            for name, values in columns.items():
                arrays[name][count:end] = values
            for name, values in ((has_room_for_extras and batch.extras) or {}).items():
                if name not in extras:
                    extras[name] = np.zeros(stored.count, values.dtype.newbyteorder("="))
                extras[name][count:end] = values[kept]
            count = end
    if not count:
        raise Unreadable(f"has no usable splat: {describe_dropped(dropped)}. Export it again.")

    arrays = {name: values[:count] for name, values in arrays.items()}
    origin, local_means = split_origin(arrays.pop("means"), arrays["scales"])
    motion = Motion(*(arrays.pop(name) for name in ROW_SHAPES)) if "path" in arrays else None
    provenance = replace(
        tags.provenance,
        source=source,
        format=stored.format,
        representation="2dgs" if is_2dgs else stored.representation,
        dropped=dict(Counter(tags.provenance.dropped) + dropped),
    )
    if stored.reduction:
        provenance = provenance.after(stored.reduction)
    if degree < (stored.sh_degree or 0):
        provenance = provenance.after(f"lowered SH degree {stored.sh_degree} to {degree}")
    if color_space:
        provenance = provenance.after(f"converted the colours from {color_space} to sRGB")
    scene = Scene._adopt(
        **arrays,
        motion=motion,
        origin=origin,
        local_means=local_means,
        antialiased=stored.antialiased or tags.mode == "mip",
        dilation=tags.dilation,
        up=tags.up,
        camera=stored.camera,
        extras={name: values[:count] for name, values in extras.items()},
        provenance=provenance,
    )
    return scene, dict(dropped)


def describe_dropped(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())


def _allocate(stored: Stored, degree: int, copies: int) -> tuple[dict[str, Array], bool]:
    """The scene's arrays, and whether its extras fit beside them."""
    layouts = {
        "means": np.dtype((stored.position_type, 3)),
        "scales": np.dtype((np.float32, 3)),
        "quats": np.dtype((np.float32, 4)),
        "opacities": np.dtype(np.float32),
        "appearance": np.dtype(
            (np.float32, 3 if stored.sh_degree is None else (coefficient_count(degree), 3))
        ),
    }
    if stored.representation == "stg-lite":
        layouts.update({name: np.dtype((np.float32, row)) for name, row in ROW_SHAPES.items()})
    row_bytes = stored.working_bytes + copies * sum(layout.itemsize for layout in layouts.values())
    needed, free = stored.count * row_bytes, memory.free_bytes()
    if needed > free:
        remedy = "Load it with sh_degree=0 (--sh-degree 0), or shrink" if degree else "Shrink"
        raise Unreadable(
            f"needs {needed / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB is free. "
            f"{remedy} it on a larger machine."
        )
    arrays = {name: np.empty(stored.count, layout) for name, layout in layouts.items()}
    return arrays, needed + stored.count * stored.extra_bytes <= free


def _usable_rows(batch: Batch, dropped: Counter[str]) -> tuple[dict[str, Array], Array]:
    """The columns of the rows that can be drawn, and those rows' indices in the batch."""
    columns = {name: getattr(batch, name) for name in _VALID_RANGES}
    columns["kept"] = np.arange(len(batch.means))
    if batch.motion:
        columns.update(batch.motion._asdict())

    def drop(faulty: Array, reason: str | None) -> None:
        if faulty.any():
            dropped.update({reason: int(faulty.sum())} if reason else {})
            columns.update({name: values[~faulty] for name, values in columns.items()})

    if batch.padding is not None:
        drop(batch.padding, None)
    elif batch.blank is not None:
        drop(batch.blank, "all values zero")
    for name, (meaning, low, high) in _VALID_RANGES.items():
        values = columns[name]
        if len(values) and not low <= values.min() <= values.max() <= high:  # NaN fails too
            valid = ((values >= low) & (values <= high)).reshape(len(values), -1).all(axis=1)
            drop(~valid, f"an invalid {meaning}")
    kept = columns.pop("kept")
    return columns, kept
