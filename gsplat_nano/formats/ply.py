"""3D Gaussian Splatting's own PLY: one row a splat, with logit opacity and log scales."""

from __future__ import annotations

from typing import BinaryIO, Iterator, Sequence

import numpy as np

from ..arrays import Array, row_slices
from ..scene import Scene
from ..sh import coefficient_count, color_of_dc, dc_of_color
from . import comments, losses, ply_camera
from .ply_container import PlyFile, take, write_header
from .stored import Batch, Stored, Unreadable, blank_rows


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{i}" for i in range(count)]


POSITION = ["x", "y", "z"]
NORMAL = ["nx", "ny", "nz"]
DC = numbered("f_dc", 3)
SCALE = numbered("scale", 3)
ROTATION = numbered("rot", 4)
_RGB = ["red", "green", "blue"]

MAX_STORED_DEGREE = 4
# Thin enough to look flat, while volumes and logarithms of a 2DGS disc stay meaningful.
_DISC_THICKNESS = 1e-3


def read(ply: PlyFile) -> Stored:
    columns = ply.columns("vertex")
    _check_columns(columns, is_mesh=ply.counts.get("face", 0) > 0)
    has_dc, is_flat = DC[0] in columns, SCALE[2] not in columns
    stored_degree = stored_sh_degree(columns) if has_dc else 0
    is_double = any(ply.dtype("vertex")[name].itemsize > 4 for name in POSITION)
    position_type = np.float64 if is_double else np.float32
    is_linear = ply_camera.has_linear_colors(ply)

    def batches(degree: int) -> Iterator[Batch]:
        sh_names = DC + rest_names(stored_degree, degree)
        for records in ply.batches("vertex"):
            sh = take(records, sh_names) if has_dc else dc_of_color(_rgb(records))
            if is_linear:
                sh[:, :3] = dc_of_color(_srgb(color_of_dc(sh[:, :3])))
            yield Batch(
                take(records, POSITION, position_type),
                _disc_scales(records) if is_flat else np.exp(take(records, SCALE)),
                take(records, ROTATION),
                records["opacity_linear"].astype(np.float32)
                if "opacity_linear" in columns
                else sigmoid(records["opacity"]),
                sh.reshape(len(records), -1, 3),
                blank_rows(records),
            )

    return Stored(
        "PLY",
        ply.counts["vertex"],
        stored_degree,
        batches,
        representation="2dgs" if is_flat else "3dgs",
        comments=ply.comments,
        camera=ply_camera.read(ply),
        position_type=position_type,
    )


def _check_columns(columns: Sequence[str], is_mesh: bool) -> None:
    if not any(name.startswith(("opacity", "scale_", "rot_")) for name in columns):
        raise Unreadable(
            f"holds a {'mesh' if is_mesh else 'point cloud'}, not splats (no opacity or scale). "
            "A trainer writes its splats to point_cloud/iteration_N/point_cloud.ply."
        )
    if "scale_t" in columns:
        raise Unreadable("holds 4D Gaussians (scale_t). Of dynamic scenes, only STG-Lite is read.")
    color = _RGB if _RGB[0] in columns and DC[0] not in columns else DC
    opacity = "opacity_linear" if "opacity_linear" in columns else "opacity"
    require(columns, [*POSITION, *color, opacity, *SCALE[:2], *ROTATION])


def require(columns: Sequence[str], names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in columns]:
        raise Unreadable(
            f"lacks the columns {', '.join(missing)}. Export it as a standard 3DGS PLY."
        )


def stored_sh_degree(columns: Sequence[str]) -> int:
    count = sum(name.startswith("f_rest_") for name in columns)
    counts = [3 * coefficient_count(degree) - 3 for degree in range(MAX_STORED_DEGREE + 1)]
    if count not in counts:
        raise Unreadable(f"has {count} f_rest columns, where an SH degree gives one of {counts}.")
    require(columns, numbered("f_rest", count))
    return counts.index(count)


def rest_names(stored_degree: int, degree: int) -> list[str]:
    """The f_rest columns up to `degree`, RGB innermost. The file has all of red first."""
    stored, wanted = coefficient_count(stored_degree) - 1, coefficient_count(degree) - 1
    return [f"f_rest_{channel * stored + k}" for k in range(wanted) for channel in range(3)]


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits.astype(np.float32)))


def logit(opacities: Array) -> Array:
    """Finite, and within 1e-7 of the opacity once activated."""
    clipped = np.clip(opacities.astype(np.float64), 1e-30, 1 - 1e-8)
    return np.log(clipped / (1 - clipped))


def log(scales: Array) -> Array:
    """Finite even for a scale of zero."""
    return np.log(np.maximum(scales, np.float32(1e-30)), dtype=np.float64)


def _rgb(records: Array) -> Array:
    kind = records.dtype[_RGB[0]]
    return take(records, _RGB) / (1 if kind.kind == "f" else 65535 if kind.char == "H" else 255)


def _srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _disc_scales(records: Array) -> Array:
    radii = np.exp(take(records, SCALE[:2]))
    return np.column_stack([radii, _DISC_THICKNESS * np.minimum(*radii.T)])


def write(scene: Scene, file: BinaryIO) -> list[str]:
    """Writes Inria's columns in Inria's order, which strict importers need."""
    rest = numbered("f_rest", 3 * coefficient_count(scene.sh_degree) - 3)
    # No logit means more than 1, so such opacities also get the column that splat-transform uses.
    overfull = list(losses.opacity_above_one(scene))
    names = [*NORMAL, *DC, *rest, "opacity", *SCALE, *ROTATION, *["opacity_linear"] * len(overfull)]
    needs_doubles = scene.origin.any() and (scene.means.astype("f4") != scene.means).any()
    position_type = "<f8" if needs_doubles else "<f4"
    columns = [(name, position_type) for name in POSITION] + [(name, "<f4") for name in names]
    camera = ply_camera.elements(scene.camera, position_type)
    elements = {name: (records.dtype, len(records)) for name, records in camera.items()}
    elements = {"vertex": (np.dtype(columns), len(scene)), **elements}
    write_header(file, comments.compose(scene), elements)
    for rows in row_slices(len(scene)):
        part = scene[rows]
        records = np.zeros(len(part), [("xyz", position_type, 3), ("others", "<f4", len(names))])
        records["xyz"] = part.means
        values = [
            part.sh[:, 0],
            *part.sh[:, 1:].transpose(2, 0, 1),
            logit(part.opacities)[:, None],
            log(part.scales),
            part.quats,
            *[part.opacities[:, None]] * len(overfull),
        ]
        np.concatenate(values, axis=1, out=records["others"][:, len(NORMAL) :])
        file.write(records.data)
    file.writelines(records.tobytes() for records in camera.values())
    return [
        *losses.negative_colors(scene),
        *(f"{loss} for viewers that ignore its opacity_linear column" for loss in overfull),
    ]
