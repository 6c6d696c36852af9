"""Estimates each splat's blend weight (alpha × transmittance, summed over pixels) without a GPU.

It is a Monte Carlo estimate at low resolution. Each splat is drawn as a few points sampled from its
projected Gaussian, and the points in each cell of the picture are alpha-blended front to back.
"""

from __future__ import annotations

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator, Sequence

import numpy as np

from .. import spec
from ..backends.draws import from_origin
from ..backends.settings import trainer_near
from ..camera import Camera
from ..geometry.rotations import rotation_matrices
from ..lenses import Lens
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced, row_slices
from ..support.memory import free_bytes
from ..views.splats import cross_sections

_CELLS = 4000  # in a picture; a point fills one
_POINTS_PER_SPLAT, _POINTS_PER_VIEW = 400, 150_000  # at most, beside one for each splat
_MARGIN = 1.1  # how far from the middle a centre may lie, in half pictures
_ROWS_AT_ONCE = 32_768
_MAX_THREADS = 4
_THREAD_BYTES_PER_SPLAT = 250  # needed to start a thread, which uses about a quarter of it
_INSTANTS, _VIEWS_PER_INSTANT = 25, 8


def estimated_weights(scene: Scene, cameras: Sequence[Camera]) -> Array:
    """About how much of the average picture each splat accounts for, over the clip if dynamic."""
    weights = np.zeros(len(scene))
    if scene.dynamic:
        for index, time in enumerate(np.linspace(0, 1, _INSTANTS)):
            shifted = [*cameras[index % len(cameras) :], *cameras[: index % len(cameras)]]
            weights += estimated_weights(scene.at(time), evenly_spaced(shifted, _VIEWS_PER_INSTANT))
        return weights / _INSTANTS
    for seen, shares in _shares(scene, cameras):
        weights[seen] += shares
    return weights / len(cameras)


def _shares(scene: Scene, cameras: Sequence[Camera]) -> Iterator[tuple[Array, Array]]:
    room = free_bytes() / (_THREAD_BYTES_PER_SPLAT * len(scene) + 1)
    with ThreadPoolExecutor(int(min(os.cpu_count() or 1, _MAX_THREADS, 1 + room))) as pool:
        yield from pool.map(_PointRenderer(scene).shares, cameras, range(len(cameras)))


class _PointRenderer:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._near = scene, trainer_near(scene.radius)
        self._means = np.ascontiguousarray(scene.local_means.T)
        self._areas = np.empty(len(scene))
        for rows in row_slices(len(scene)):
            self._areas[rows] = 2 * np.pi * cross_sections(scene.scales[rows].astype(np.float64))

    def shares(self, camera: Camera, seed: int) -> tuple[Array, Array]:
        """The splats in view, and each one's share of the picture."""
        grid = camera.resized(math.ceil(math.sqrt(_CELLS * camera.width / camera.height)))
        with np.errstate(all="ignore"):  # what overflows lands outside the picture
            seen, alpha, owner, keys = self._scattered(grid, seed)
        owner = owner[np.argsort(keys)]
        counts = np.bincount(keys >> 32)
        weights = _blend_weights(counts, alpha[owner]) / (grid.width * grid.height)
        return seen, np.bincount(owner, weights, len(seen))

    def _scattered(self, grid: Camera, seed: int) -> tuple[Array, Array, Array, Array]:
        """The splats in view and their points' alpha; each point's splat, and its sort key."""
        lens, pose = grid.projection, from_origin(grid.world_to_camera, self._scene.origin)
        pose = pose.astype(np.float32)
        # Not `@`, whose own threads would spin while ours work.
        centres = np.einsum("ij,jn->in", pose[:, :3], self._means) + pose[:, 3:]
        seen = self._in_view(centres, lens)
        centres = centres.take(seen, axis=1)
        depth = lens.depth(centres)
        points, alpha = self._point_counts(seen, centres, lens)
        owner = np.arange(len(seen), dtype=np.int32).repeat(points)
        pixels = lens.project(centres).astype(np.float32).take(owner, axis=1)

        is_wide = points > 1
        wide, splats = np.flatnonzero(is_wide.take(owner)), seen[is_wide]
        rotations = rotation_matrices(self._scene.quats.take(splats, axis=0))
        axes = pose[:, :3] @ (rotations * self._scene.scales.take(splats, axis=0)[:, None])
        footprints = (
            lens.linearised(centres[:, is_wide])[1].transpose(2, 0, 1).astype(np.float32) @ axes
        )
        noise = np.random.default_rng(seed).standard_normal((len(wide), 3), np.float32)
        footprints = footprints.repeat(points[is_wide], axis=0)
        pixels[:, wide] += np.einsum("nij,nj->in", footprints, noise)

        x, y = pixels
        is_inside = (x >= 0) & (x < grid.width) & (y >= 0) & (y < grid.height)
        cell = (y.astype(np.int32) * grid.width + x.astype(np.int32))[is_inside]
        owner = owner[is_inside]
        return seen, alpha, owner, cell.astype(np.int64) << 32 | depth.take(owner).view(np.int32)

    def _in_view(self, centres: Array, lens: Lens) -> Array:
        is_seen = lens.depth(centres) > self._near
        for rows in row_slices(len(is_seen), _ROWS_AT_ONCE):
            is_seen[rows] &= lens.off_centre(centres[:, rows]) < _MARGIN
        return np.flatnonzero(is_seen)

    def _point_counts(self, seen: Array, centres: Array, lens: Lens) -> tuple[Array, Array]:
        """How many points each splat gets, and the alpha of those points."""
        cells = self._areas[seen] * lens.pixels_per_area(centres)
        points = np.minimum(cells, _POINTS_PER_SPLAT)
        points = (points * min(1, _POINTS_PER_VIEW / (points.sum() + 1))).astype(np.int32) + 1
        return points, np.minimum(self._scene.opacities[seen] * cells / points, spec.MAX_ALPHA)


def _blend_weights(counts: Array, alpha: Array) -> Array:
    """Each point's alpha × transmittance. The points are sorted by cell, and then by depth."""
    log_passed = np.log1p(-alpha)
    log_transmittance = np.cumsum(log_passed)
    log_transmittance -= log_passed
    log_transmittance -= log_transmittance[np.cumsum(counts) - counts].repeat(counts)
    return alpha * np.exp(log_transmittance, out=log_transmittance)
