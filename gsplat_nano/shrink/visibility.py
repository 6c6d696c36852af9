"""Estimates blend weights without a GPU, by drawing each splat as a few random dots."""

from __future__ import annotations

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence

import numpy as np

from .. import spec
from ..arrays import Array, spread
from ..backends.settings import Settings, local_pose
from ..camera import Camera
from ..rotations import rotation_matrices
from ..scene import Scene

_CELLS = 4000  # in a picture; a dot fills one
_DOTS_PER_SPLAT, _DOTS_PER_VIEW = 400, 150_000  # at most, beside one for each splat
_MARGIN = 1.1  # how far from the middle a centre may lie, in half pictures
_MAX_THREADS = 4
_INSTANTS, _VIEWS_PER_INSTANT = 25, 8


def estimated_weights(scene: Scene, cameras: Sequence[Camera]) -> Array:
    """About how much of the average picture each splat accounts for, over the clip if dynamic."""
    weights = np.zeros(len(scene))
    near = Settings.for_scene(scene).near
    if scene.dynamic:
        for index, time in enumerate(np.linspace(0, 1, _INSTANTS)):
            turned = [*cameras[index % len(cameras) :], *cameras[: index % len(cameras)]]
            weights += estimated_weights(scene.at(time), spread(turned, _VIEWS_PER_INSTANT))
        return weights / _INSTANTS
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for seen, shares in pool.map(_Dots(scene, near).shares, cameras, range(len(cameras))):
            weights[seen] += shares
    return weights / len(cameras)


class _Dots:
    def __init__(self, scene: Scene, near: float) -> None:
        self._scene, self._near = scene, near
        self._means = np.ascontiguousarray(scene.local_means.T)
        self._axes = np.multiply(rotation_matrices(scene.quats), scene.scales[:, None], order="C")
        a, b, c = scene.scales.T.astype(np.float64)
        self._areas = 2 * np.pi * np.sqrt(((a * b) ** 2 + (b * c) ** 2 + (c * a) ** 2) / 3)

    def shares(self, camera: Camera, seed: int) -> tuple[Array, Array]:
        """The splats in view, and each one's share of the picture."""
        grid = camera.resized(math.ceil(math.sqrt(_CELLS * camera.width / camera.height)))
        lens = np.array([[grid.fx, 0, grid.cx], [0, grid.fy, grid.cy], [0, 0, 1]])
        with np.errstate(all="ignore"):  # what overflows lands outside the picture
            projection = (lens @ local_pose(grid, self._scene.origin)).astype(np.float32)
            seen, x, y, z = self._centres(projection, grid)
            cells = self._areas[seen] * (grid.fx * grid.fy) / z / z
            dots = np.minimum(cells, _DOTS_PER_SPLAT)
            dots = (dots * min(1, _DOTS_PER_VIEW / (dots.sum() + 1))).astype(np.intp) + 1
            alpha = np.minimum(self._scene.opacities[seen] * cells / dots, spec.MAX_ALPHA)

            owner = np.repeat(np.arange(len(seen)), dots)
            x, y, z = x[owner], y[owner], z[owner]
            wide = np.flatnonzero(dots[owner] > 1)
            noise = np.random.default_rng(seed).standard_normal((len(wide), 3), np.float32)
            offsets = np.einsum("nij,nj->ni", self._axes.take(seen[owner[wide]], axis=0), noise)
            dx, dy, dz = np.einsum("ij,nj->in", projection[:, :3], offsets) / z[wide]
            x[wide] += dx - x[wide] * dz
            y[wide] += dy - y[wide] * dz
        inside = np.flatnonzero((x >= 0) & (x < grid.width) & (y >= 0) & (y < grid.height))
        cell = y[inside].astype(np.int64) * grid.width + x[inside].astype(np.int64)
        order = np.argsort(cell << 32 | z[inside].view(np.int32))
        owner = owner[inside[order]]
        weights = _blended(cell[order], alpha[owner]) / (grid.width * grid.height)
        return seen, np.bincount(owner, weights, len(seen))

    def _centres(self, projection: Array, grid: Camera) -> tuple[Array, Array, Array, Array]:
        # Not `@`, whose own threads would spin while ours work.
        x, y, z = np.einsum("ij,jn->in", projection[:, :3], self._means) + projection[:, 3:]
        x /= z
        y /= z
        is_seen = (z > self._near) & (np.abs(x - grid.width / 2) < _MARGIN * grid.width / 2)
        seen = np.flatnonzero(is_seen & (np.abs(y - grid.height / 2) < _MARGIN * grid.height / 2))
        return seen, x[seen], y[seen], z[seen]


def _blended(cell: Array, alpha: Array) -> Array:
    """Each dot's share of its cell. The dots come cell by cell, and nearest first."""
    passed = np.log1p(-alpha)
    before = np.cumsum(passed) - passed
    counts = np.bincount(cell)
    return alpha * np.exp(before - before[(np.cumsum(counts) - counts)[cell]])
