""".splat: 32 bytes a splat, with no header and no view-dependent colour."""

from __future__ import annotations

from typing import BinaryIO, Iterator

import numpy as np

from ...geometry.sh import dc_of_color
from ...scene import Scene
from ...support.arrays import row_slices
from . import omissions
from .limits import Limits
from .packing import to_bytes
from .stored import CUT_OFF, Batch, Stored, Unreadable, blank_rows, read_records

_RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])
_MIN_NEGATIVE_SHARE = 0.9  # in random bytes, only half of the floats are negative


def read(file: BinaryIO, size: int) -> Stored:
    count, spare = divmod(size, _RECORD.itemsize)
    if spare:
        raise Unreadable(f"has {size:,} bytes, which is no multiple of a splat's 32. {CUT_OFF}")

    def batches(_degree: int) -> Iterator[Batch]:
        for rows in row_slices(count):
            records = read_records(file, _RECORD, rows.stop - rows.start)
            if not rows.start and np.mean(records["scale"] < 0) > _MIN_NEGATIVE_SHARE:
                raise Unreadable("holds logarithms of scales. A .splat file must hold linear ones.")
            rgba = records["rgba"].T.astype(np.float32, order="C") / 255
            yield Batch(
                records["mean"].copy(),
                records["scale"].copy(),
                records["quat"].astype(np.float32) - 128,
                rgba[3],
                dc_of_color(rgba[:3]).T[:, None],
                blank_rows(records),
            )

    return Stored("splat", count, 0, batches)


def limits_for(scene: Scene) -> Limits:
    return Limits(colors=(0, 1))


def write(scene: Scene, file: BinaryIO) -> list[str]:
    for rows in row_slices(len(scene)):
        part = scene[rows]
        records = np.empty(len(part), _RECORD)
        records["mean"], records["scale"] = part.means, part.scales
        records["rgba"] = to_bytes(255 * np.column_stack([part.colors, part.opacities]))
        records["quat"] = to_bytes(128 * part.quats + 128)
        file.write(records.data)
    return [
        *omissions.view_dependence(scene),
        *["the antialiasing tag"] * scene.antialiased,
        *omissions.clipped("colours above 1", scene.colors, -np.inf, 1 + 1 / 255),
        *omissions.negative_colors(scene),
        *omissions.plain_ply_only(scene),
        *omissions.untagged_settings(scene),
        *omissions.float32_positions(scene),
    ]
