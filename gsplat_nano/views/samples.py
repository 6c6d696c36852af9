"""A fixed number of splats that stand for a scene of any size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import SplatError
from ..rotations import rotation_matrices
from ..scene import Scene
from .geometry import lengths

_MOST_SPLATS = 2_000_000  # of a larger scene only every few are looked at
_FARTHEST = 1e4  # radii; keeps strays from overflowing float32
_SMALLEST = 1e-7


class Samples(NamedTuple):
    """In random order. Lengths are in radii, from the middle of the scene."""

    positions: Array
    axes: Array  # (N, 3, 3): unit rows, from the thinnest axis to the longest
    scales: Array  # in the same order
    brightness: Array

    def first(self, count: int) -> Samples:
        return self.take(slice(count))

    def take(self, rows: Array | slice) -> Samples:
        return Samples(*(field[rows] for field in self))

    def turned(self, rotation: Array) -> Samples:
        turn = rotation.T.astype(np.float32)
        return self._replace(positions=self.positions @ turn, axes=self.axes @ turn)

    @property
    def sizes(self) -> Array:
        return np.sqrt(self.scales[:, 1] * self.scales[:, 2])


class Surface(NamedTuple):
    """Points scattered through the splats."""

    points: Array
    areas: Array  # what each point hides
    sizes: Array  # of its splat
    colors: Array


class Sampler:
    """Draws splats at random. The same scene always gives the same draws."""

    def __init__(self, scene: Scene) -> None:
        self.rng = np.random.RandomState(0)
        self._stride = len(scene) // _MOST_SPLATS + 1
        every = slice(None, None, self._stride)
        self._means, self._quats = scene.local_means[every], scene.quats[every]
        self._opacities = np.minimum(scene.opacities[every], 1)
        self._colors = scene.colors[every].clip(0, 1)
        if not self._opacities.any():
            raise SplatError("The scene has no visible splats to point a camera at.")

        rows, scales = self._rows(self._opacities, 4096), scene.scales[every]
        positions = self._means[rows].astype(np.float64)
        self._local_middle = np.median(positions, axis=0)
        reach = lengths(positions - self._local_middle) + scales[rows].max(axis=1)
        self.middle = scene.origin + self._local_middle
        self.radius = float(np.percentile(reach, 85)) or 1.0
        self.world_origin = (-self.middle / self.radius).clip(-_FARTHEST, _FARTHEST)
        relative = np.divide(scales, self.radius, dtype=np.float64)
        self._scales = relative.clip(_SMALLEST, _FARTHEST).astype(np.float32)

    def samples(self, count: int) -> Samples:
        """Opaque splats are drawn more often than haze."""
        rows = self.rng.permutation(self._rows(self._opacities, count))
        scales, brightness = self._scales[rows], self._colors[rows].mean(axis=1)
        by_length = np.arange(count)[:, None], np.argsort(scales, axis=1)
        axes = rotation_matrices(self._quats[rows]).transpose(0, 2, 1)
        return Samples(self._positions(rows), axes[by_length], scales[by_length], brightness)

    def surface(self, count: int, largest_area: float) -> Surface:
        """Larger splats get more points, up to `largest_area`."""
        x, y, z = self._scales.T
        # The root mean square of the three cross-sections stands for every side.
        section = np.sqrt(((x * y) ** 2 + (y * z) ** 2 + (z * x) ** 2) / 3)
        areas = np.multiply(2 * np.pi * section, self._opacities, dtype=np.float64)
        weights = np.minimum(areas, largest_area)
        rows = self._rows(weights, count)
        offsets = self._scales[rows] * self.rng.standard_normal((count, 3)).astype(np.float32)
        offsets = np.einsum("nij,nj->ni", rotation_matrices(self._quats[rows]), offsets)
        splats_per_point = self._stride * weights.sum() / (count * weights[rows])
        points, sizes = self._positions(rows) + offsets, np.sqrt(section[rows])
        return Surface(points, areas[rows] * splats_per_point, sizes, self._colors[rows])

    def _rows(self, weights: Array, count: int) -> Array:
        totals = np.cumsum(weights, dtype=np.float64)
        evenly = (np.arange(count) + self.rng.random_sample(count)) * (totals[-1] / count)
        return np.searchsorted(totals, evenly).clip(max=len(totals) - 1)

    def _positions(self, rows: Array) -> Array:
        offsets = (self._means[rows] - self._local_middle) / self.radius
        return offsets.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
