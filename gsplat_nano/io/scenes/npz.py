"""numpy's .npz, holding the arguments of `Scene`."""

from __future__ import annotations

import math
from typing import Iterator
from zipfile import ZipFile

import numpy as np

from ...geometry.sh import coefficient_count
from . import ply
from .npz_container import Table, names_in
from .stored import Batch, Stored, Unreadable


def read(archive: ZipFile) -> Stored:
    names = names_in(archive)
    if names != set(splat_names("sh" in names)):
        raise Unreadable(
            f"holds the arrays {sorted(names)[:12]}. A scene's .npz holds exactly means, scales, "
            "quats, opacities, and either colors or sh."
        )
    splats = Splats(archive)
    position_type = np.float64 if splats.tables[0].dtype.itemsize > 4 else np.float32

    def batches(degree: int) -> Iterator[Batch]:
        for batch in splats.batches(degree, position_type):
            if (batch.scales < 0).any() or (batch.opacities < 0).any():
                raise Unreadable("holds negative scales or opacities. Save linear ones, not logs.")
            yield batch

    return Stored("npz", splats.count, splats.sh_degree, batches, position_type=position_type)


def splat_names(has_sh: bool) -> list[str]:
    return ["means", "scales", "quats", "opacities", "sh" if has_sh else "colors"]


class Splats:
    """The five arrays that have a row for each splat, with `prefix` before their names."""

    def __init__(self, archive: ZipFile, prefix: str = "") -> None:
        names = splat_names("sh" in names_in(archive))
        self.tables = means, scales, quats, opacities, color = [
            Table(archive, prefix + name) for name in names
        ]
        self.count = count = sum(means.shape[:1])
        for table, row in ((means, (3,)), (scales, (3,)), (quats, (4,)), (opacities, ())):
            table.require((count, *row))
        self.sh_degree: int | None = None
        if "sh" in names:
            shapes = [(count, coefficient_count(d), 3) for d in range(ply.MAX_STORED_DEGREE + 1)]
            self.sh_degree = math.isqrt(color.require(*shapes).shape[1]) - 1
        else:
            color.require((count, 3))

    def batches(self, degree: int, position_type: type = np.float32) -> Iterator[Batch]:
        for means, *others, color in zip(*(table.batches() for table in self.tables)):
            color = color if self.sh_degree is None else color[:, : coefficient_count(degree)]
            scales, quats, opacities, color = (x.astype(np.float32) for x in (*others, color))
            yield Batch(means.astype(position_type), scales, quats, opacities, color)
