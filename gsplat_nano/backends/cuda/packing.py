"""Lays a scene out as the preprocess kernel reads it. pack_colors.cu does the colours."""

from __future__ import annotations

import numpy as np

from ... import spec
from ...arrays import Array
from ...scene import Scene
from ...sh import coefficient_count
from .layout import PREPROCESS_SPLATS

_NEVER_VISIBLE = -1e30  # as a radius


def padded_count(scene: Scene) -> int:
    """Whole blocks, and at least one."""
    return max(1, -(-len(scene) // PREPROCESS_SPLATS)) * PREPROCESS_SPLATS


def record_bytes(scene: Scene) -> int:
    return 4 * (_bound_floats(scene) + _body_floats(scene)) + 2 * color_halves(scene)


def color_halves(scene: Scene) -> int:
    return -(-3 * coefficient_count(scene.sh_degree) // 8) * 8 if scene.sh_degree else 4


def reach_in_spreads(opacities: Array) -> Array:
    """How many standard deviations from its centre a splat stays above MIN_ALPHA."""
    return np.sqrt(
        2 * (np.log(np.maximum(opacities, spec.MIN_ALPHA)) - np.log(spec.MIN_ALPHA)) + 1e-5
    )


def bounds(scene: Scene) -> Array:
    records = np.zeros((padded_count(scene), _bound_floats(scene)), np.float32)
    records[len(scene) :, 3] = _NEVER_VISIBLE
    rows, reach = records[: len(scene)], reach_in_spreads(scene.opacities)
    rows[:, :3] = scene.local_means
    with np.errstate(over="ignore"):
        rows[:, 3] = reach * np.maximum.reduce(list(scene.scales.T))
        if (motion := scene.motion) is not None:
            terms = rows.reshape(-1, 4, 4)[:, 1:]
            terms[:, :, :3] = motion.path
            terms[:, 0, 3] = motion.peak_time
            terms[:, 1, 3] = motion.duration * reach / np.sqrt(2)
    return records


def bodies(scene: Scene) -> Array:
    records = np.zeros((len(scene), _body_floats(scene)), np.float32)
    records[:, :4], records[:, 4:7], records[:, 7] = scene.quats, scene.scales, scene.opacities
    if (motion := scene.motion) is not None:
        records[:, 8:12], records[:, 12], records[:, 13] = (
            motion.spin,
            motion.peak_time,
            motion.duration,
        )
    return records


def _bound_floats(scene: Scene) -> int:
    return 16 if scene.dynamic else 4


def _body_floats(scene: Scene) -> int:
    return 16 if scene.dynamic else 8
