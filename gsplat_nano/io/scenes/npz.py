"""numpy's .npz, holding the arguments of `Scene`."""

from __future__ import annotations

import math
from typing import Iterator
from zipfile import ZipFile

import numpy as np

from ...geometry.sh import coefficient_count
from ...support.arrays import Array, row_slices
from . import ply
from .stored import Batch, Stored, Unreadable, damaged_if, read_records
from .zip_container import open_member


class _Table:
    """One array, read in order a few rows at a time. Nothing is ever unpickled."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._stream = open_member(archive, f"{name}.npy")
        with damaged_if(Exception):
            is_version_1 = np.lib.format.read_magic(self._stream) == (1, 0)
            formats = np.lib.format
            read = formats.read_array_header_1_0 if is_version_1 else formats.read_array_header_2_0
            self.shape, self._is_fortran_order, self.dtype = read(self._stream)
        if self.dtype.kind not in "fiub":
            raise Unreadable(f"holds {name} as {self.dtype}. Save it as an array of numbers.")

    def batches(self) -> Iterator[Array]:
        count, *row = self.shape
        if self._is_fortran_order:
            whole = self._read(math.prod(self.shape)).reshape(self.shape, order="F")
            yield from (whole[rows] for rows in row_slices(count))
        else:
            for rows in row_slices(count):
                yield self._read((rows.stop - rows.start) * math.prod(row)).reshape(-1, *row)

    def _read(self, count: int) -> Array:
        with damaged_if(Exception):
            return read_records(self._stream, self.dtype, count)


def read(archive: ZipFile) -> Stored:
    names = {name[: -len(".npy")] for name in archive.namelist()}
    appearance = "sh" if "sh" in names else "colors"
    row_shapes: dict[str, list[tuple[int, ...]]] = {
        "means": [(3,)],
        "scales": [(3,)],
        "quats": [(4,)],
        "opacities": [()],
        "sh": [(coefficient_count(degree), 3) for degree in range(ply.MAX_STORED_DEGREE + 1)],
        "colors": [(3,)],
    }
    wanted = ["means", "scales", "quats", "opacities", appearance]
    if names != set(wanted):
        raise Unreadable(
            f"holds the arrays {sorted(names)[:12]}. A scene's .npz holds exactly means, scales, "
            "quats, opacities, and either colors or sh."
        )
    tables = {name: _Table(archive, name) for name in wanted}
    count = sum(tables["means"].shape[:1])
    for name, table in tables.items():
        shapes = [(count, *row) for row in row_shapes[name]]
        if table.shape not in shapes:
            allowed = " or ".join(map(str, shapes))
            raise Unreadable(f"holds {name} of shape {table.shape}, where it must be {allowed}.")
    position_type = np.float64 if tables["means"].dtype.itemsize > 4 else np.float32

    def batches(degree: int) -> Iterator[Batch]:
        for means, *others, color in zip(*(table.batches() for table in tables.values())):
            color = color[:, : coefficient_count(degree)] if appearance == "sh" else color
            scales, quats, opacities, color = (x.astype(np.float32) for x in (*others, color))
            if (scales < 0).any() or (opacities < 0).any():
                raise Unreadable("holds negative scales or opacities. Save linear ones, not logs.")
            yield Batch(means.astype(position_type), scales, quats, opacities, color)

    degree = math.isqrt(tables["sh"].shape[1]) - 1 if appearance == "sh" else None
    return Stored("npz", count, degree, batches, position_type=position_type)
