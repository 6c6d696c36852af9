"""Sorts splats into the chunks of a compressed PLY.

Each chunk of 256 splats is quantised between its own bounds, so its splats should be alike.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from ...geometry.morton import morton_order
from ...scene import Scene
from ...support.arrays import Array, lengths

CHUNK = 256  # divides the size of a batch, so no chunk is split between two
PADDING = -1

_POSITION_STEPS, _COLOR_STEPS = 1023, 255
_MAX_COLOR_STEP = 1 / 16
_SAMPLE_SIZE = 16_384
_CORE_SIZE = 16  # times the distance within which the innermost 1% of splats lie
_SHELL_RATIO = 4  # of each shell's size to that of the shell inside it
_GAP_RATIO = 6  # if outer splats are this many times as far as inner ones, empty space lies between
_BRIGHT = 4  # a colour this large would leave few steps for the others in its chunk


class Shells(NamedTuple):
    """Nested cubes around a scene's centre. A subject and its sky fall in different ones."""

    center: Array  # relative to the scene's origin
    distances: Array  # of each splat from the centre, by the maximum norm
    numbers: Array  # each splat's shell, from 0 for the core


def shells_of(scene: Scene) -> Shells:
    sample = scene.local_means[:: len(scene) // _SAMPLE_SIZE + 1]
    center = np.median(sample, axis=0)
    radii = lengths(sample.astype(np.float64) - center)
    core = _CORE_SIZE * np.percentile(radii[radii > 0], 1) if radii.any() else np.inf
    distances = reduce(np.maximum, (np.abs(a - b) for a, b in zip(scene.local_means.T, center)))
    numbers, is_outside = np.zeros(len(scene), np.uint8), distances > core
    log_ratios = np.log(distances[is_outside]) - np.log(core)
    numbers[is_outside] = np.ceil(log_ratios / np.log(_SHELL_RATIO))
    return Shells(center, distances, numbers)


def chunk_order(scene: Scene, shells: Shells) -> Array:
    """The scene's rows in the file's order, with PADDING where a chunk must end early.

    Morton order puts neighbours in one chunk, but would mix a subject with its sky. So the splats
    are first grouped by shell, and by whether they are very bright.
    """
    groups = 2 * shells.numbers + (reduce(np.maximum, np.abs(scene.colors).T) > _BRIGHT)
    order = morton_order(scene.local_means)
    order = order[np.argsort(groups[order], kind="stable")]
    group_ends = np.flatnonzero(np.diff(groups[order])) + 1
    padded_at: list[int] = []
    start = 0  # of the first chunk after the last padding
    for end in group_ends.tolist():
        filled = (end - start) % CHUNK
        rows = order[end - filled : end - filled + CHUNK]
        if filled and not _can_share_bounds(scene[rows], shells.distances[rows], filled):
            padded_at += [end] * (CHUNK - filled)
            start = end
    return np.insert(order, np.array(padded_at, np.intp), PADDING)


def _can_share_bounds(chunk: Scene, distances: Array, inner: int) -> bool:
    """Whether the first `inner` splats stay precise if the next group's splats fill their chunk."""
    step = np.ptp(chunk.local_means, axis=0).max() / _POSITION_STEPS
    is_coarse = step > np.median(chunk.scales[:inner].max(axis=1)) / 4
    has_gap = distances.max() > _GAP_RATIO * distances[:inner].max()
    color_step = np.ptp(chunk.colors, axis=0).max() / _COLOR_STEPS
    return not (is_coarse and has_gap) and bool(color_step < _MAX_COLOR_STEP)
