"""Spacetime Gaussians' "lite" PLY: 32 floats a splat, for a scene that moves.

The reader accepts only the exact layout. In this format f_dc is plain RGB, and in 3DGS it is SH,
so the colours of a file with any other layout would be ambiguous.
"""

from __future__ import annotations

from typing import BinaryIO, Iterator

import numpy as np

from ...extras import NORMAL
from ...motion import Motion
from ...scene import Scene
from ...support.arrays import Array, row_slices
from . import comments, omissions, ply
from .activations import log, logit, sigmoid
from .limits import Limits
from .ply_container import PlyFile, take, write_header
from .stored import CUT_OFF, Batch, Stored, Unreadable, blank_rows

_PATH, _OMEGA = ply.numbered("motion", 9), ply.numbered("omega", 4)
_COLUMNS = (
    *ply.POSITION,
    "trbf_center",
    "trbf_scale",
    *NORMAL,
    *_PATH,
    *ply.DC,
    "opacity",
    *ply.SCALE,
    *ply.ROTATION,
    *_OMEGA,
)
_RECORD = np.dtype([(name, "<f4") for name in _COLUMNS])
_IS_LOGARITHM = np.isin(_COLUMNS, ["trbf_scale", *ply.SCALE])
_UPPER_LIMITS = np.where(_IS_LOGARITHM, 88.72, np.finfo("f4").max).astype("f4")  # exp overflows
_MIN_DURATION = 1e-6

# The rotation is normalise(quat + omega × (t - peak time)). If quat is zero, that is the identity
# at the peak time and omega's rotation at any other. Such a quat is replaced by an identity that is
# this many times shorter than omega. In float32 the result is the same, and the renderers need no
# special case. The square of this number still fits float32.
_MAX_SPIN = 1e15


def is_dynamic(file: PlyFile) -> bool:
    return any(name.startswith(ply.MOTION_PREFIXES) for name in file.columns("vertex"))


def read(file: PlyFile) -> Stored:
    _check_layout(file)

    def batches(_degree: int) -> Iterator[Batch]:
        for rows, records in zip(row_slices(file.counts["vertex"]), file.batches("vertex")):
            _check_values(records, rows.start)
            quats, omega = take(records, ply.ROTATION), take(records, _OMEGA)
            length = np.maximum(_lengths(quats), _lengths(omega) / _MAX_SPIN).astype(np.float32)
            length[length == 0] = 1
            yield Batch(
                take(records, ply.POSITION),
                np.exp(take(records, ply.SCALE)),
                quats,
                sigmoid(records["opacity"]),
                take(records, ply.DC),
                blank_rows(records),
                Motion(
                    records["trbf_center"],
                    np.maximum(np.exp(records["trbf_scale"]), _MIN_DURATION),
                    take(records, _PATH).reshape(-1, 3, 3),
                    omega / length[:, None],
                    length,
                ),
            )

    count = file.counts["vertex"]
    return Stored("STG-Lite PLY", count, None, batches, "stg-lite", comments=file.comments)


def _lengths(quats: Array) -> Array:
    return np.sqrt(np.einsum("ni,ni->n", quats, quats, dtype=np.float64))


def _check_layout(file: PlyFile) -> None:
    columns = file.columns("vertex")
    if "f_t_0" in columns or "f_dc_3" in columns:
        raise Unreadable(
            'is a Spacetime Gaussians "full" model, whose colours need its neural decoder. '
            "Train the STG-Lite model (ours_lite) instead."
        )
    if missing := [name for name in _COLUMNS if name not in columns]:
        fault = f"it lacks {', '.join(missing)}"
    elif extra := [name for name in columns if name not in _COLUMNS]:
        fault = f"it also has {', '.join(extra[:5])}"
    elif columns != _COLUMNS:
        fault = "its columns are in another order"
    elif file.is_text or file.dtype("vertex") != _RECORD:
        fault = "its columns are not binary little-endian floats"
    elif spare := file.size - file.body_start - file.counts["vertex"] * _RECORD.itemsize:
        fault = f"it has {spare:,} bytes more than its {file.counts['vertex']:,} splats take"
    else:
        return
    raise Unreadable(
        f"is a dynamic scene, but not STG-Lite's 32 floats a splat: {fault}. "
        "Use the point_cloud.ply that the trainer wrote."
    )


def _check_values(records: Array, first_row: int) -> None:
    table = records.view("<f4").reshape(len(records), -1)
    is_valid = np.isfinite(table) & (table <= _UPPER_LIMITS)
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0]
        value = table[row, column]
        fault = "overflows when activated" if np.isfinite(value) else "is not finite"
        raise Unreadable(
            f"has {_COLUMNS[column]} = {value:g} in row {first_row + row}, which {fault}. {CUT_OFF}"
        )


def limits_for(scene: Scene) -> Limits:
    return Limits()


def write(scene: Scene, file: BinaryIO) -> list[str]:
    write_header(file, comments.compose(scene), {"vertex": (_RECORD, len(scene))})
    for rows in row_slices(len(scene)):
        part = scene[rows]
        assert part.motion is not None
        peak_time, duration, path, spin, quat_length = part.motion
        values = [
            part.means,
            peak_time,
            log(duration),
            np.zeros_like(part.scales),
            path.reshape(-1, len(_PATH)),
            part.colors,
            logit(part.opacities),
            log(part.scales),
            part.quats * quat_length[:, None],
            spin * quat_length[:, None],
        ]
        file.write(np.column_stack(values).astype("<f4").tobytes())
    return [
        *omissions.view_dependence(scene),
        *omissions.opacity_above(1, scene),
        *omissions.plain_ply_only(scene),
        *omissions.float32_positions(scene),
    ]
