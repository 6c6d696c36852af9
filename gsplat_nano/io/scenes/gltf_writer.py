"""Writes a .glb with one primitive of floats and no transform, which the most readers take."""

from __future__ import annotations

from functools import partial
from typing import Any, BinaryIO, Callable

import numpy as np

from ...geometry.sh import color_of_dc
from ...scene import Scene
from ...support.arrays import Array, row_slices
from . import comments, omissions
from . import gltf_extension as khr
from .color_space import srgb_to_linear
from .gltf_accessors import FLOAT, TYPES, UNSIGNED_BYTE
from .gltf_container import MAX_GLB_BYTES, glb_start
from .limits import Limits, Unwritable
from .packing import to_bytes

_ARRAY_BUFFER = 34962  # the target of a buffer view that holds vertices
_MAX_JSON_BYTES = 2 << 20  # nearly all of which would be comments

_Encoder = Callable[[slice], Array]


def limits_for(scene: Scene) -> Limits:
    row_bytes = sum(encode(slice(1)).nbytes for encode in _encoders(scene[:1]).values())
    if len(scene) > (most := (MAX_GLB_BYTES - _MAX_JSON_BYTES) // row_bytes):
        raise Unwritable(
            f"a .glb holds 4 GiB, which is {most:,} such splats, and it has {len(scene):,}. "
            "Lower its SH degree, or save it in another format."
        )
    return Limits()


def write(scene: Scene, file: BinaryIO) -> list[str]:
    encoders = _encoders(scene)
    document = _document(scene, encoders)
    file.write(glb_start(document, document["buffers"][0]["byteLength"]))
    for encode in encoders.values():
        file.writelines(encode(rows).tobytes() for rows in row_slices(len(scene)))
    return [
        *omissions.negative_colors(scene),
        *omissions.plain_ply_only(scene),
        *omissions.float32_positions(scene),
    ]


def _encoders(scene: Scene) -> dict[str, _Encoder]:
    """For each attribute, what gives its (rows, components) values."""
    means, sh, signs = scene.means, scene.sh, khr.sh_signs(scene.sh_degree)

    def point_colors(rows: slice) -> Array:
        linear = srgb_to_linear(color_of_dc(sh[rows, 0]).clip(0, 1))
        return to_bytes(255 * np.column_stack([linear, scene.opacities[rows]]))

    def coefficient(index: int, rows: slice) -> Array:
        return sh[rows, index] * signs[index, 0]

    return {
        khr.POSITION: lambda rows: means[rows].astype(np.float32) * khr.HALF_TURN,
        khr.COLOR: point_colors,
        khr.ROTATION: lambda rows: np.roll(scene.quats[rows] @ khr.QUAT_HALF_TURN, -1, axis=1),
        khr.SCALE: lambda rows: scene.scales[rows],
        khr.OPACITY: lambda rows: scene.opacities[rows, None],
        **{khr.SH[index]: partial(coefficient, index) for index in range(len(signs))},
    }


def _document(scene: Scene, encoders: dict[str, _Encoder]) -> dict[str, Any]:
    views, accessors, size = [], [], 0
    for index, (name, encode) in enumerate(encoders.items()):
        row = encode(slice(1))
        length = len(scene) * row.nbytes
        views.append(
            {"buffer": 0, "byteOffset": size, "byteLength": length, "target": _ARRAY_BUFFER}
        )
        size += length
        accessor = {
            "bufferView": index,
            "count": len(scene),
            "type": TYPES[row.size],
            "componentType": FLOAT,
        }
        if name == khr.COLOR:
            accessor.update(componentType=UNSIGNED_BYTE, normalized=True)
        if name == khr.POSITION:
            axes = encode(slice(None)).T
            accessor.update(min=[float(a.min()) for a in axes], max=[float(a.max()) for a in axes])
        accessors.append(accessor)
    primitive = {
        "mode": khr.POINTS,
        "attributes": {name: index for index, name in enumerate(encoders)},
        "extensions": {khr.EXTENSION: {"kernel": "ellipse", "colorSpace": khr.SRGB}},
    }
    notes = {"comments": comments.compose(scene)}
    return {
        "asset": {"version": "2.0", "generator": "gsplat-nano", "extras": notes},
        "extensionsUsed": [khr.EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": size}],
    }
