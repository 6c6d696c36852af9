"""Samples a fixed number of the subject's splats, so that the search's cost is bounded.

Lengths are normalised: zero is the subject's median centre, and 1 is its `Scene.radius`.
"""

from __future__ import annotations

from typing import Iterator, NamedTuple

import numpy as np

from ..errors import SplatError
from ..geometry.rotations import rotation_matrices
from ..geometry.sh import color_of_dc
from ..scene import Scene, splat_arrays
from ..support.arrays import Array, row_slices
from ..support.paging import every_nth, take_rows
from .backdrop import find_backdrop, free_distance
from .splats import covered_areas, cross_sections, stratified_sample

# A larger scene is subsampled to this many splats, which bounds the time and memory.
_MOST_SPLATS = 2_000_000
# In radii. Lengths are clamped, so that their powers neither overflow nor underflow float32.
_MAX_LENGTH = 1e4
_MIN_SCALE = 1e-7
# Points are made in batches, so that temporary arrays stay small.
_BATCH = 8192


class Samples(NamedTuple):
    """In random order. Lengths are in radii, from the middle of the subject."""

    positions: Array
    axes: Array  # (N, 3, 3): unit rows, from the thinnest axis to the longest
    scales: Array  # in the same order
    brightness: Array

    def first(self, count: int) -> Samples:
        return self.take(slice(count))

    def take(self, rows: Array | slice) -> Samples:
        return Samples(*(field[rows] for field in self))

    def rotated(self, rotation: Array) -> Samples:
        transposed = rotation.T.astype(np.float32)
        return self._replace(positions=self.positions @ transposed, axes=self.axes @ transposed)

    @property
    def sizes(self) -> Array:
        return np.sqrt(self.scales[:, 1] * self.scales[:, 2])


class Surface(NamedTuple):
    """Points drawn from the splats' Gaussians."""

    points: Array
    areas: Array  # the covered area that each point represents
    sizes: Array  # of its splat
    colors: Array


class Sampler:
    """Samples the subject's splats at random. The seed is fixed, so the results repeat."""

    def __init__(self, scene: Scene) -> None:
        self.rng = np.random.RandomState(0)
        self._stride = len(scene) // _MOST_SPLATS + 1
        self.backdrop = find_backdrop(scene)
        self._opacities = np.minimum(every_nth(scene.opacities, self._stride), 1)
        self._opacities[self.backdrop.contains(every_nth(scene.local_means, self._stride))] = 0
        self._scene = scene
        if not self._opacities.any():
            raise SplatError("The scene has no visible splats to point a camera at.")

        scales = every_nth(scene.scales, self._stride)
        rows = stratified_sample(self._opacities, 4096, self.rng) * self._stride
        sample = {name: take_rows(each, rows) for name, each in splat_arrays(scene).items()}
        subject = scene._derive("took a sample", **sample, motion=None, extras={})
        self._local_middle = np.median(subject.local_means.astype(np.float64), axis=0)
        self.middle = scene.origin + self._local_middle
        self.radius = subject.radius or 1.0
        self.world_origin = (-self.middle / self.radius).clip(-_MAX_LENGTH, _MAX_LENGTH)
        self._scales = np.empty(scales.shape, np.float32)
        for part in row_slices(len(scales)):
            relative = np.divide(scales[part], self.radius, dtype=np.float64)
            self._scales[part] = relative.clip(_MIN_SCALE, _MAX_LENGTH)

    def in_world(self, positions: Array) -> Array:
        return self.middle + self.radius * positions.astype(np.float64)

    def free_distance(self, up: Array) -> float:
        """In radii: how far from the middle a camera may go before the backdrop is in its way."""
        return free_distance(self._scene, self.backdrop, self._local_middle, up) / self.radius

    def samples(self, count: int) -> Samples:
        """`count` splats, sampled in proportion to opacity."""
        rows = self.rng.permutation(stratified_sample(self._opacities, count, self.rng))
        scales, brightness = self._scales[rows], self._colors(rows).mean(axis=1)
        by_length = np.arange(count)[:, None], np.argsort(scales, axis=1)
        axes = self._rotations(rows).transpose(0, 2, 1)
        return Samples(self._positions(rows), axes[by_length], scales[by_length], brightness)

    def surface(self, count: int, largest_area: float) -> Iterator[Surface]:
        """`count` points in batches, sampled by covered area, which is capped at `largest_area`."""
        weights = np.empty(len(self._scales))
        for part in row_slices(len(weights)):
            areas = covered_areas(cross_sections(self._scales[part]), self._opacities[part])
            weights[part] = np.minimum(areas, largest_area)
        drawn, total = stratified_sample(weights, count, self.rng), self._stride * weights.sum()
        # All batches share this noise: random numbers are slow, and the splats differ anyway.
        noise = self.rng.standard_normal((_BATCH, 3)).astype(np.float32)
        for part in row_slices(count, _BATCH):
            rows = drawn[part]
            scales = self._scales.take(rows, axis=0)
            offsets = np.einsum("nij,nj->ni", self._rotations(rows), scales * noise[: len(rows)])
            sections, splats_per_point = cross_sections(scales), total / (count * weights[rows])
            areas = covered_areas(sections, self._opacities[rows]) * splats_per_point
            points = self._positions(rows) + offsets
            yield Surface(points, areas, np.sqrt(sections), self._colors(rows))

    def _positions(self, rows: Array) -> Array:
        means = take_rows(self._scene.local_means, rows * self._stride)
        offsets = (means - self._local_middle) / self.radius
        return offsets.clip(-_MAX_LENGTH, _MAX_LENGTH).astype(np.float32)

    def _rotations(self, rows: Array) -> Array:
        return rotation_matrices(take_rows(self._scene.quats, rows * self._stride))

    def _colors(self, rows: Array) -> Array:
        appearance = take_rows(self._scene.appearance, rows * self._stride)
        return (color_of_dc(appearance[:, 0]) if self._scene.has_sh else appearance).clip(0, 1)
