"""Finds the splats that may reach a pixel, by following its ray down a scene's hierarchy."""

from __future__ import annotations

import math

import numpy as np

from .. import spec
from ..camera import Camera
from ..support.arrays import Array, lengths
from .draws import SceneObject, from_origin

# Projection stretches a splat that is far from the optical axis, and the usual filter widens it.
_STRETCH, _FILTER_PIXELS = 2, 4


def splats_along(drawn: SceneObject, pose: Array, camera: Camera, x: int, y: int) -> Array:
    """Ascending rows of a prepared scene, whose object-to-world matrix is `pose`."""
    scene, hierarchy, lens = drawn.scene, drawn.hierarchy, camera.projection
    assert hierarchy is not None
    margin = _FILTER_PIXELS * math.sqrt(max(1, drawn.dilation / spec.DILATION))
    to_camera = from_origin(camera.world_to_camera @ pose, scene.origin)
    start, ahead = (lens.unproject(np.array([[x], [y]]) + 0.5, depth)[:, 0] for depth in (0, 1))
    direction = (ahead - start) / lengths(ahead - start)

    waiting, leaves = hierarchy.roots.astype(np.intp), [np.empty(0, np.intp)]
    while len(waiting):
        leaves.append(waiting[waiting < len(scene)])
        inner = waiting[waiting >= len(scene)] - len(scene)
        offsets = hierarchy.local_means[inner] @ to_camera[:, :3].T + to_camera[:, 3] - start
        pixel = (1 if lens.is_parallel else lengths(offsets)) / min(lens.fx, lens.fy)
        radii = lengths(to_camera[0, :3]) * hierarchy.radii[inner]
        is_met = lengths(np.cross(offsets, direction)) < _STRETCH * radii + margin * pixel
        waiting = hierarchy.children_of(inner[is_met])
    return np.sort(np.concatenate(leaves))
