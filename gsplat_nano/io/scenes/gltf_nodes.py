"""glTF's tree of nodes, which places each mesh in the scene, and what a place does to splats."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

from ...errors import SplatError
from ...geometry.rotations import normalised, rotation_matrices
from ...geometry.sh import turned
from ...geometry.similarity import Similarity
from ...support.arrays import Array
from .gltf_container import GltfFile, whole
from .stored import Batch

_MAX_ENTRY = 1e15  # of a matrix


def placed_meshes(gltf: GltfFile) -> Iterator[tuple[int, Array]]:
    """The index and the 4x4 mesh-to-world matrix of each mesh that the default scene shows."""
    if not gltf.json.get("nodes"):
        yield from ((index, np.eye(4)) for index in range(len(gltf.json.get("meshes", []))))
        return
    pending, seen = [(root, np.eye(4)) for root in reversed(_roots(gltf))], set()
    while pending:
        index, parent = pending.pop()
        if index in seen:
            raise ValueError(f"node {index} has two parents")
        seen.add(index)
        node = gltf.entry("nodes", index)
        with np.errstate(all="ignore"):
            matrix = parent @ _local_matrix(node)
        if not np.abs(matrix).max() < _MAX_ENTRY:
            raise ValueError(f"node {index} has an impossible transform")
        if "mesh" in node and matrix[:3, :3].any():  # a scale of zero hides a node
            yield whole(node["mesh"]), matrix
        pending += [(child, matrix) for child in reversed(node.get("children", []))]


def _roots(gltf: GltfFile) -> list[int]:
    if gltf.json.get("scenes"):
        return gltf.entry("scenes", gltf.json.get("scene", 0)).get("nodes", [])
    children = {child for node in gltf.json["nodes"] for child in node.get("children", [])}
    return [index for index in range(len(gltf.json["nodes"])) if index not in children]


def _local_matrix(node: dict[str, Any]) -> Array:
    def numbers(key: str, default: tuple[float, ...]) -> Array:
        return np.array(node.get(key, default), np.float64).reshape(len(default))

    if "matrix" in node:
        return numbers("matrix", (0,) * 16).reshape(4, 4).T
    matrix = np.diag([*numbers("scale", (1, 1, 1)), 1])
    matrix[:3, 3] = numbers("translation", (0, 0, 0))
    if "rotation" in node:
        quat = np.roll(numbers("rotation", (0, 0, 0, 1)), 1)
        matrix[:3, :3] = rotation_matrices(quat[None] / np.linalg.norm(quat))[0] @ matrix[:3, :3]
    return matrix


def moved(splats: Batch, matrix: Array, degree: int) -> Batch:
    linear = matrix[:3, :3]
    if np.array_equal(matrix, np.eye(4)):
        return splats
    splats = splats._replace(means=splats.means @ linear.T + matrix[:3, 3])
    if np.array_equal(linear, np.eye(3)):
        return splats
    try:
        move = Similarity(matrix)
        turn, scales, quats = move.turn, splats.scales * move.scale, move.turn_quats(splats.quats)
    except SplatError:  # it stretches or shears
        left, _, right = np.linalg.svd(linear)
        turn, (scales, quats) = left @ right, _stretched(splats, linear)
    sh = turned(splats.appearance, turn, degree)
    return splats._replace(scales=scales, quats=quats, appearance=sh)


def _stretched(splats: Batch, linear: Array) -> tuple[Array, Array]:
    """The scales and rotations of the Gaussians' new principal axes."""
    from scipy.spatial.transform import Rotation

    axes = linear @ (rotation_matrices(normalised(splats.quats)) * splats.scales[:, None])
    is_valid = np.isfinite(axes).all(axis=(1, 2)) & (splats.scales >= 0).all(axis=1)
    turns, scales, _ = np.linalg.svd(np.where(is_valid[:, None, None], axes, 0))
    turns *= np.sign(np.linalg.det(turns))[:, None, None]
    quats = np.roll(Rotation.from_matrix(turns).as_quat(), 1, axis=1)
    return np.where(is_valid[:, None], scales, np.nan), quats
