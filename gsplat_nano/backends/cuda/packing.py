"""Lays a scene out as the preprocess kernel reads it: Bound, Body and HigherBands records."""

from __future__ import annotations

import numpy as np

from ... import spec
from ...arrays import Array
from ...scene import Scene
from ...sh import coefficient_count
from .layout import PREPROCESS_SPLATS

_LARGEST_HALF = float(np.finfo(np.float16).max)
_NEVER_VISIBLE = -1e30  # as a radius


def padded_count(scene: Scene) -> int:
    """Whole blocks, and at least one."""
    return max(1, -(-len(scene) // PREPROCESS_SPLATS)) * PREPROCESS_SPLATS


def record_bytes(scene: Scene) -> int:
    return 4 * (_bound_floats(scene) + _body_floats(scene)) + 2 * _band_halves(scene)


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
            lifetime = motion.duration * reach / np.sqrt(2)
            terms[:, :, 3] = np.column_stack([motion.peak_time, motion.duration, lifetime])
    return records


def bodies(scene: Scene) -> Array:
    records = np.empty((len(scene), _body_floats(scene)), np.float32)
    records[:, :4], records[:, 4:7], records[:, 7] = scene.quats, scene.scales, scene.opacities
    # With higher bands the kernel clamps their sum.
    is_clamped = scene.has_sh and scene.sh_degree == 0
    records[:, 8:11] = np.maximum(scene.colors, 0) if is_clamped else scene.colors
    records[:, 11] = 0
    if scene.motion is not None:
        records[:, 12:] = scene.motion.spin
    return records


def higher_bands(scene: Scene) -> Array:
    """As halves: a board's memory is too slow to read them as floats every frame."""
    records = np.zeros((len(scene), _band_halves(scene)), np.float16)
    if scene.sh_degree:
        bands = scene.sh.reshape(len(scene), 3 * coefficient_count(scene.sh_degree))[:, 3:]
        np.clip(bands, -_LARGEST_HALF, _LARGEST_HALF, out=records[:, : bands.shape[1]])
    return records


def _bound_floats(scene: Scene) -> int:
    return 16 if scene.dynamic else 4


def _body_floats(scene: Scene) -> int:
    return 16 if scene.dynamic else 12


def _band_halves(scene: Scene) -> int:
    return -(-3 * (coefficient_count(scene.sh_degree) - 1) // 8) * 8
