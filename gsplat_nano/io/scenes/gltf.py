"""Reads the splats of a glTF file, from every primitive that its default scene shows."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, BinaryIO, Iterator, NamedTuple

import numpy as np

from ...geometry.sh import coefficient_count
from ...support.arrays import Array, row_slices
from ..sources import Source
from .color_space import LINEAR_RGB
from .gltf_accessors import Accessor
from .gltf_container import GltfFile
from .gltf_extension import (
    AXES,
    COLOR,
    EXTENSION,
    HALF_TURN,
    POINTS,
    POSITION,
    QUAT_HALF_TURN,
    SH,
    SHAPE_WIDTHS,
    SRGB,
    sh_signs,
)
from .gltf_nodes import moved, placed_meshes
from .stored import CUT_OFF, Batch, Stored, Unreadable, check_count

_COLOR_SPACES = {SRGB: None, "lin_rec709_display": LINEAR_RGB}
_KNOWN_EXTENSIONS = (EXTENSION, "KHR_mesh_quantization", "KHR_materials_unlit")
_MAX_PRIMITIVES = 10_000  # counted each time that a node shows one


class _Primitive(NamedTuple):
    attributes: dict[str, Accessor]  # those of the shape, and then the SH in order
    indices: Accessor | None
    degree: int
    color_space: str | None
    unread: list[str]  # the names of its other attributes

    @property
    def vertices(self) -> int:
        return self.attributes[POSITION].count

    @property
    def splats(self) -> int:
        return self.indices.count if self.indices else self.vertices


def is_gltf(document: Any) -> bool:
    return isinstance(document, dict) and {"asset", "meshes"} <= document.keys()


def read(file: BinaryIO, source: Source) -> Stored:
    gltf = GltfFile(file, source)
    try:
        _check_features(gltf.json)
        placed = _placed_primitives(gltf)
        left_out = _left_out(gltf.json, [primitive for primitive, _ in placed])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(
            f"is glTF with a missing or wrong entry: {error!s:.100}. {CUT_OFF}"
        ) from None
    primitives = [primitive for primitive, _ in placed]
    check_count(sum(max(each.splats, each.vertices) for each in primitives), gltf.size)
    if len({each.color_space for each in primitives}) > 1:
        raise Unreadable("has both sRGB and linear splats. Export them in one colour space.")
    count = sum(each.splats for each in primitives)
    held = max(
        (each.vertices * len(each.attributes) for each in primitives if each.indices), default=0
    )

    def batches(degree: int) -> Iterator[Batch]:
        for primitive, matrix in placed:
            for splats in _batches(primitive, degree):
                splats = moved(splats, matrix, degree)
                yield splats._replace(
                    means=splats.means * HALF_TURN,
                    quats=splats.quats @ QUAT_HALF_TURN.T,
                    appearance=splats.appearance * sh_signs(degree),
                )

    return Stored(
        "glTF",
        count,
        max(each.degree for each in primitives),
        batches,
        comments=_comments(gltf.json["asset"]),
        turned_from=AXES,
        color_space=primitives[0].color_space,
        position_type=np.float64 if any(m[:3, 3].any() for _, m in placed) else np.float32,
        working_bytes=12 * held // count,
        left_out=left_out,
    )


def _check_features(document: Any) -> None:
    if not (version := document["asset"]["version"]).startswith("2."):
        raise Unreadable(f"is glTF version {version!r:.20}. Export it as version 2.")
    if not any(map(_holds_splats, _all_primitives(document))):
        raise Unreadable(f"is glTF without {EXTENSION}: a mesh or a point cloud, not splats.")
    for name in document.get("extensionsRequired", []):
        if name not in _KNOWN_EXTENSIONS:
            raise Unreadable(
                f"needs the glTF extension {name!r:.80}, which is not read. Export it without that."
            )


def _all_primitives(document: Any) -> list[Any]:
    return [primitive for mesh in document.get("meshes", []) for primitive in mesh["primitives"]]


def _holds_splats(primitive: Any) -> bool:
    return EXTENSION in primitive.get("extensions", {})


def _placed_primitives(gltf: GltfFile) -> list[tuple[_Primitive, Array]]:
    @lru_cache(maxsize=None)
    def primitives_of(mesh: int) -> list[_Primitive]:
        entries = gltf.entry("meshes", mesh)["primitives"]
        return [_primitive(gltf, entry) for entry in entries if _holds_splats(entry)]

    placed = []
    for mesh, matrix in placed_meshes(gltf):
        placed += [(primitive, matrix) for primitive in primitives_of(mesh)]
        if len(placed) > _MAX_PRIMITIVES:
            raise Unreadable(
                f"shows over {_MAX_PRIMITIVES:,} primitives. Join them, and export it."
            )
    return placed


def _primitive(gltf: GltfFile, entry: Any) -> _Primitive:
    options, stored = entry["extensions"][EXTENSION], entry["attributes"]
    kernel, color_space = options.get("kernel", "ellipse"), options.get("colorSpace", SRGB)
    for what, name, known in (
        ("kernel", kernel, ["ellipse"]),
        ("colour space", color_space, _COLOR_SPACES),
    ):
        if name not in known:
            raise Unreadable(f"has splats with the {what} {name!r:.50}, which is not read.")
    degree = max((int(i**0.5) for i, name in enumerate(SH) if name in stored), default=0)
    widths = {**SHAPE_WIDTHS, **dict.fromkeys(SH[: coefficient_count(degree)], 3)}
    if missing := [name for name in widths if name not in stored]:
        raise Unreadable(f"lacks the attribute {missing[0]}. Export it with a newer tool.")
    attributes = {name: Accessor(gltf, stored[name], width) for name, width in widths.items()}
    if not attributes[POSITION].has_data:
        raise Unreadable("has compressed splats, which are not read. Export it uncompressed.")
    if len({accessor.count for accessor in attributes.values()}) > 1:
        raise ValueError("a primitive's attributes differ in count")
    indices = Accessor(gltf, entry["indices"], 1) if "indices" in entry else None
    if entry.get("mode", POINTS) != POINTS:
        raise ValueError("a primitive of splats is not of points")
    if indices and (indices.dtype.kind != "u" or indices.is_normalised):
        raise ValueError("a primitive's indices are not whole numbers")
    unread = [name for name in stored if name not in widths and name != COLOR]
    return _Primitive(attributes, indices, degree, _COLOR_SPACES[color_space], unread)


def _left_out(document: Any, primitives: list[_Primitive]) -> tuple[str, ...]:
    distinct = {id(primitive): primitive for primitive in primitives}.values()
    unread = sorted({name for primitive in distinct for name in primitive.unread})
    found = {
        "the meshes that are not splats": not all(map(_holds_splats, _all_primitives(document))),
        "every scene but the default one": len(document.get("scenes", [])) > 1,
        "the animations": document.get("animations"),
        "the cameras": document.get("cameras"),
        f"the attributes {', '.join(map(repr, unread)):.100}": unread,
    }
    return tuple(what for what, is_there in found.items() if is_there)


def _comments(asset: dict[str, Any]) -> tuple[str, ...]:
    """glTF leaves `extras` to each program, so it may hold anything."""
    extras = asset.get("extras")
    notes = extras.get("comments") if isinstance(extras, dict) else None
    credit = [f"Copyright: {asset['copyright']}"] if asset.get("copyright") else []
    return (*credit, *map(str, notes if isinstance(notes, list) else ()))


def _batches(primitive: _Primitive, degree: int) -> Iterator[Batch]:
    """In the mesh's own coordinates."""
    accessors = list(primitive.attributes.values())[: len(SHAPE_WIDTHS) + coefficient_count(degree)]
    for means, scales, quats, opacities, *coefficients in _points(primitive, accessors):
        sh = np.zeros((len(means), coefficient_count(degree), 3), np.float32)
        for index, values in enumerate(coefficients):
            sh[:, index] = values
        columns = (means, scales, np.roll(quats, 1, axis=1), opacities[:, 0])
        means, scales, quats, opacities = (values.astype(np.float32) for values in columns)
        yield Batch(means, scales, quats, opacities, sh)


def _points(primitive: _Primitive, accessors: list[Accessor]) -> Iterator[list[Array]]:
    readers = [accessor.reader() for accessor in accessors]
    if not primitive.indices:
        yield from ([read(rows) for read in readers] for rows in row_slices(primitive.splats))
        return
    parts = list(row_slices(primitive.vertices))
    vertices = [np.concatenate([read(rows).copy() for rows in parts]) for read in readers]
    for indices in map(primitive.indices.reader(), row_slices(primitive.splats)):
        if indices.max() >= primitive.vertices:
            raise Unreadable(f"has indices past the end of its vertices. {CUT_OFF}")
        yield [values.take(indices[:, 0], axis=0) for values in vertices]
