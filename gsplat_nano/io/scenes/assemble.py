"""Gathers a reader's batches into a Scene, leaving out the rows that cannot be drawn."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import SplatWarning
from ...extras import Extras
from ...geometry.rotations import are_unit, normalised
from ...geometry.sh import coefficient_count
from ...motion import ROW_SHAPES, Motion
from ...scene import Scene, split_origin
from ...support import memory
from ...support.arrays import Array
from ...support.paging import paged_slices, release_pages, temporary_array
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
    stored: Stored, source: str, max_degree: int, copies: int, scratch: Path | None = None
) -> tuple[Scene, dict[str, int]]:
    """The scene, and how many rows were dropped from it for each reason.

    The free memory must hold the scene `copies` times. With a folder as `scratch`, the splats go
    to temporary files there instead.
    """
    degree = min(stored.sh_degree or 0, max_degree)
    arrays, has_room_for_extras = _allocate(stored, degree, copies, scratch)
    if not has_room_for_extras:
        message = f"{source}: dropped the columns that are not drawn, for lack of memory."
        warnings.warn(message, SplatWarning, stacklevel=3)
    tags = _tags(stored)
    extras: Extras = {}
    dropped: Counter[str] = Counter()
    count = 0
    with np.errstate(all="ignore"):  # what overflows is dropped
        for batch in stored.batches(degree):
            columns, kept = _usable_rows(batch, dropped)
            if not (batch.is_final and are_unit(columns["quats"])):
                columns["quats"] = normalised(columns["quats"])
            if tags.provenance.representation == "2dgs" and not batch.is_final:
                columns["scales"] = discs.flattened(columns["scales"])
            if tags.color_space:
                columns["appearance"] = to_srgb(columns["appearance"], tags.color_space)
            end = count + len(columns["means"])
            for name, values in columns.items():
                arrays[name][count:end] = values
                release_pages(arrays[name][count:end])
            for name, values in ((has_room_for_extras and batch.extras) or {}).items():
                if name not in extras:
                    extras[name] = np.zeros(stored.count, values.dtype.newbyteorder("="))
                extras[name][count:end] = values[kept]
            count = end
    if not count:
        raise Unreadable(f"has no usable splat: {describe_dropped(dropped)}. Export it again.")

    provenance = replace(tags.provenance, dropped=dict(Counter(tags.provenance.dropped) + dropped))
    if stored.reduction:
        provenance = provenance.after(stored.reduction)
    if degree < (stored.sh_degree or 0):
        provenance = provenance.after(f"lowered SH degree {stored.sh_degree} to {degree}")
    if tags.color_space:
        provenance = provenance.after(f"converted the colours from {tags.color_space} to sRGB")
    arrays = {name: values[:count] for name, values in arrays.items()}
    extras = {name: values[:count] for name, values in extras.items()}
    scene = _scene(stored, source, tags._replace(provenance=provenance), arrays, extras)
    return scene, dict(dropped)


def adopt(stored: Stored, source: str, whole: Batch) -> Scene | None:
    """A static scene of the batch's own arrays. None if `assemble` would have to change a row."""
    arrays = {name: getattr(whole, name) for name in _VALID_RANGES}
    for name, values in arrays.items():
        for rows in paged_slices(values):
            is_valid = _is_valid(name, values[rows])
            if not is_valid or (name == "quats" and not are_unit(values[rows])):
                return None
    return _scene(stored, source, _tags(stored), arrays, dict(whole.extras or {}))


def describe_dropped(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())


def _tags(stored: Stored) -> comments.Tags:
    """What the comments and the rest of the header say together."""
    tags = stored.tags or comments.parse(stored.comments)
    is_2dgs = tags.mode == "2dgs" and stored.representation != "stg-lite"
    representation = "2dgs" if is_2dgs else stored.representation
    return tags._replace(
        color_space=stored.color_space or tags.color_space,
        provenance=replace(tags.provenance, format=stored.format, representation=representation),
    )


def _scene(
    stored: Stored, source: str, tags: comments.Tags, arrays: dict[str, Array], extras: Extras
) -> Scene:
    origin, local_means = stored.origin, arrays.pop("means")
    if origin is None:
        origin, local_means = split_origin(local_means, arrays["scales"])
    motion = Motion(*(arrays.pop(name) for name in ROW_SHAPES)) if "path" in arrays else None
    return Scene._adopt(
        **arrays,
        motion=motion,
        origin=origin,
        local_means=local_means,
        antialiased=stored.antialiased or tags.mode == "mip",
        dilation=tags.dilation,
        up=tags.up,
        camera=stored.camera,
        extras=extras,
        provenance=replace(tags.provenance, source=source),
    )


def _allocate(
    stored: Stored, degree: int, copies: int, scratch: Path | None
) -> tuple[dict[str, Array], bool]:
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
    held = copies - (scratch is not None)
    row_bytes = stored.working_bytes + held * sum(layout.itemsize for layout in layouts.values())
    needed, free = stored.count * row_bytes, memory.free_bytes()
    if needed > free:
        remedy = "Load it with sh_degree=0 (--sh-degree 0), or shrink" if degree else "Shrink"
        raise Unreadable(
            f"needs {needed / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB is free. "
            f"{remedy} it on a larger machine."
        )
    empty: Any = np.empty if scratch is None else partial(temporary_array, scratch)
    arrays = {name: empty(stored.count, layout) for name, layout in layouts.items()}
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
        if not _is_valid(name, values):
            valid = ((values >= low) & (values <= high)).reshape(len(values), -1).all(axis=1)
            drop(~valid, f"an invalid {meaning}")
    kept = columns.pop("kept")
    return columns, kept


def _is_valid(name: str, values: Array) -> bool:
    _, low, high = _VALID_RANGES[name]
    return not len(values) or bool(low <= values.min() <= values.max() <= high)  # NaN fails too
