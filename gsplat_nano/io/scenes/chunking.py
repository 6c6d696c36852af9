"""Chooses the splats that share a chunk of a compressed PLY, and so share its bounds."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from ...geometry.morton import morton_order
from ...scene import Scene
from ...support.arrays import Array, lengths

CHUNK = 256  # divides a batch, so no chunk straddles two
PADDING = -1

_POSITION_STEPS, _COLOR_STEPS = 1023, 255
_MAX_COLOR_STEP = 1 / 16
_SAMPLE = 16_384
_CORE_REACH = 16  # times the distance within which the innermost 1% lie
_SHELL_RATIO = 4
_GAP = 6  # a chunk that reaches this many times further than its inner splats spans a void
_BRIGHT = 4  # a colour this large would leave few steps for the others in its chunk


class Shells(NamedTuple):
    """Nested cubes around a scene's middle, which tell its subject from its sky."""

    middle: Array  # relative to the scene's origin
    reach: Array  # each splat's distance from the middle, along its furthest axis
    numbers: Array  # each splat's shell, from 0 for the core


def shells_of(scene: Scene) -> Shells:
    sample = scene.local_means[:: len(scene) // _SAMPLE + 1]
    middle = np.median(sample, axis=0)
    distances = lengths(sample.astype(np.float64) - middle)
    core = _CORE_REACH * np.percentile(distances[distances > 0], 1) if distances.any() else np.inf
    reach = reduce(np.maximum, (np.abs(a - b) for a, b in zip(scene.local_means.T, middle)))
    numbers, is_outside = np.zeros(len(scene), np.uint8), reach > core
    numbers[is_outside] = np.ceil((np.log(reach[is_outside]) - np.log(core)) / np.log(_SHELL_RATIO))
    return Shells(middle, reach, numbers)


def chunk_order(scene: Scene, shells: Shells) -> Array:
    """The scene's rows in the file's order, with PADDING where a chunk must end early.

    Neighbours share a chunk, whose tight bounds keep them precise. Morton order alone would
    interleave a subject with its sky, so each shell is sorted alone, as are very bright splats.
    """
    groups = 2 * shells.numbers + (reduce(np.maximum, np.abs(scene.colors).T) > _BRIGHT)
    order = morton_order(scene.local_means)
    order = order[np.argsort(groups[order], kind="stable")]
    ends = np.flatnonzero(np.diff(groups[order])) + 1
    gaps: list[int] = []
    start = 0  # of the first chunk after the last padding
    for end in ends.tolist():
        taken = (end - start) % CHUNK
        rows = order[end - taken : end - taken + CHUNK]
        if taken and not _can_share(scene[rows], shells.reach[rows], taken):
            gaps += [end] * (CHUNK - taken)
            start = end
    return np.insert(order, np.array(gaps, np.intp), PADDING)


def _can_share(chunk: Scene, reach: Array, inner: int) -> bool:
    """Whether the first `inner` splats are still stored well between the bounds of all."""
    step = np.ptp(chunk.local_means, axis=0).max() / _POSITION_STEPS
    is_coarse = step > np.median(chunk.scales[:inner].max(axis=1)) / 4
    spans_a_void = reach.max() > _GAP * reach[:inner].max()
    color_step = np.ptp(chunk.colors, axis=0).max() / _COLOR_STEPS
    return not (is_coarse and spans_a_void) and bool(color_step < _MAX_COLOR_STEP)
