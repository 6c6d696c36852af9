"""Uploads a scene as the Bound, Body and Colors records that the preprocess kernel reads."""

from __future__ import annotations

import numpy as np

from ...arrays import row_slices
from ...scene import Scene
from ...sh import coefficient_count
from .compile import preprocess_variant
from .device import Device, DeviceArray
from .layout import BLOCK, PREPROCESS_SPLATS

_SPLATS_AT_ONCE = 64 * PREPROCESS_SPLATS


def padded_count(scene: Scene) -> int:
    """Whole blocks, and at least one."""
    return max(1, -(-len(scene) // PREPROCESS_SPLATS)) * PREPROCESS_SPLATS


def record_bytes(scene: Scene) -> int:
    return 4 * sum(_words(scene))


def upload(device: Device, scene: Scene) -> dict[str, DeviceArray]:
    """Only the bounds are padded."""
    bound_words, body_words, color_words = _words(scene)
    bounds = device.empty((padded_count(scene), bound_words), np.float32)
    bodies = device.empty((len(scene), body_words), np.float32)
    colors = device.empty((len(scene), color_words), np.uint32)
    shapes = [scene.local_means, scene.scales, scene.quats, scene.opacities]
    if (motion := scene.motion) is not None:
        shapes += [motion.peak_time, motion.duration, motion.path, motion.spin]

    variant = preprocess_variant(scene.sh_degree, scene.dynamic)
    pack_shapes = device.kernel(variant, "pack_shapes")
    pack_colors = device.kernel(variant, "pack_colors")
    for rows in row_slices(len(bounds), _SPLATS_AT_ONCE):
        *given, appearance = (device.upload(array[rows]) for array in (*shapes, scene.appearance))
        blocks, count = len(bounds[rows]) // BLOCK, np.uint32(len(appearance))
        pack_shapes(blocks, *given, bounds[rows], bodies[rows], count)
        pack_colors(blocks * color_words, appearance, colors[rows], count, np.uint32(scene.has_sh))
        del given, appearance  # so that the next rows take their place
    device.synchronize()
    device.release_unused_memory()
    return {"bounds": bounds, "bodies": bodies, "colors": colors}


def _words(scene: Scene) -> tuple[int, int, int]:
    """The sizes of a Bound, a Body and Colors."""
    colors = -(-3 * coefficient_count(scene.sh_degree) // 8) * 4 if scene.sh_degree else 2
    return (16, 16, colors) if scene.dynamic else (4, 8, colors)
