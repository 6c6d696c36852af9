"""Direct alignment in numpy. kernels/align/ is its twin."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...geometry.rotations import rotation_matrices
from ...lenses import Lens
from ...support.arrays import Array
from .. import alignment
from ..alignment import CELL, Alignment, Level, Pyramid

_LUMA = np.array([alignment.LUMA_RED, alignment.LUMA_GREEN, alignment.LUMA_BLUE], np.float32)


class _Sums(NamedTuple):
    """Over the cells of one level."""

    hessian: Array
    gradient: Array
    texture: float
    agreement: float
    inverse_depth: float


class ReferenceAligner:
    def __init__(self) -> None:
        self._levels: tuple[Level, ...] = ()

    def load(self, photograph: Array, pyramid: Pyramid) -> None:
        if pyramid.levels != self._levels:  # a curved lens's rays are slow to work out
            self._levels, self._rays = pyramid.levels, [level.rays() for level in pyramid.levels]
        self._photographs = [_binned(_grey(photograph), pyramid.factor)]
        while len(self._photographs) < len(self._levels):
            self._photographs.append(_binned(self._photographs[-1], 2))

    def align(self, rgb: Array, depth: Array, levels: int) -> Alignment:
        depth = _without_edges(depth)
        drawings = [(_grey(rgb), np.divide(1, depth, np.zeros_like(depth), where=depth > 0))]
        for _ in range(levels - 1):
            drawings.append(_halved(*drawings[-1]))
        rotation, translation = np.array([1.0, 0, 0, 0]), np.zeros(3)
        texture, agreement = np.zeros((2, levels))
        for index in reversed(range(levels)):
            level = self._levels[index]
            cells = _DrawnCells(level.lens, self._rays[index], *drawings[index])
            for _ in range(level.iterations):
                sums = cells.compare(self._photographs[index], rotation, translation)
                rotation, translation = _stepped(rotation, translation, sums, level.damping)
            texture[index], agreement[index] = sums.texture, sums.agreement
        inverse_depth = sums.inverse_depth / max(sums.texture, 1e-9)
        return Alignment(rotation, translation, sums.hessian, texture, agreement, inverse_depth)

    def close(self) -> None:
        self._photographs = []


class _DrawnCells:
    """A level of the drawing, as arrays of (cells, pixels in a cell)."""

    def __init__(self, lens: Lens, rays: Array, grey: Array, inverse_depth: Array) -> None:
        self._lens = lens
        is_used = (inverse_depth > 0) & ~np.isnan(rays[..., 2])
        depth = 1 / np.where(is_used, inverse_depth, 1)
        points = np.where(is_used[..., None], rays, np.eye(3, dtype=np.float32)[2])
        points[..., 2 if lens.is_parallel else 0 :] *= depth[..., None]
        padded = np.pad(grey, 1)
        across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
        is_kept = _in_cells(is_used).sum(axis=1) >= alignment.FEWEST_CELL_PIXELS
        layers = is_used, grey, across / 2, down / 2, inverse_depth, *points.transpose(2, 0, 1)
        self._is_used, self._grey, self._across, self._down, self._inverse_depth, *columns = (
            _in_cells(layer)[is_kept] for layer in layers
        )
        self._points = np.reshape(columns, (3, -1))

    @np.errstate(all="ignore")
    def compare(self, photograph: Array, rotation: Array, translation: Array) -> _Sums:
        turn = rotation_matrices(rotation[None])[0].astype(np.float32)
        points = turn @ self._points + translation[:, None].astype(np.float32)
        pixels, of_pixels = (each.astype(np.float32) for each in self._lens.linearised(points))
        seen, is_inside = _sampled(photograph, pixels - np.float32(0.5))
        is_used = self._is_used.ravel() & is_inside & (self._lens.depth(points) > 0)
        # The drawing's gradient stands for the photograph's, which has noise.
        by_move = self._across.ravel() * of_pixels[0] + self._down.ravel() * of_pixels[1]
        (x, y, z), (dx, dy, dz) = points, by_move
        by_turn = y * dz - z * dy, z * dx - x * dz, x * dy - y * dx
        rows = np.where(is_used, [is_used, self._grey.ravel(), seen, *by_move, *by_turn], 0)
        rows = rows.reshape(9, -1, CELL * CELL).transpose(1, 0, 2)
        counts = rows[:, 0].sum(axis=1)
        centred = rows[:, 1:] - rows[:, :1] * rows[:, 1:].sum(2)[..., None] / counts[:, None, None]
        is_kept = counts >= alignment.FEWEST_CELL_PIXELS
        covariances = (centred @ centred.transpose(0, 2, 1))[is_kept] / counts[is_kept, None, None]
        inverse_depths = (self._inverse_depth * rows[:, 0]).sum(axis=1) / counts
        return _summed(counts[is_kept], covariances.astype(np.float64), inverse_depths[is_kept])


def _summed(counts: Array, covariances: Array, inverse_depths: Array) -> _Sums:
    """From each cell's covariance of: the drawing, the photograph, and the Jacobian's six terms."""
    variance, shared = np.maximum(covariances[:, 0, 0], 1e-3), np.maximum(covariances[:, 0, 1], 0)
    drawn, seen = np.add([variance, covariances[:, 1, 1]], alignment.ROUNDING_VARIANCE)
    correlation = shared / np.sqrt(drawn * seen)
    residual = 2 * (1 - correlation) * drawn + alignment.NOISE_VARIANCE
    weight = counts * shared / (drawn * seen * residual)
    # The part of the Jacobian that a change of gain would also explain is taken out.
    with_drawn, with_seen = covariances[:, 2:, 0], covariances[:, 2:, 1]
    explained = with_drawn[:, :, None] * with_drawn[:, None] / variance[:, None, None]
    hessian = np.tensordot(weight * shared, covariances[:, 2:, 2:] - explained, 1)
    gradient = weight @ (variance[:, None] * with_seen - shared[:, None] * with_drawn)
    texture = counts / CELL**2 * variance / (variance + alignment.TEXTURE_VARIANCE)
    return _Sums(
        hessian, gradient, texture.sum(), texture @ correlation**2, texture @ inverse_depths
    )


def _stepped(rotation: Array, translation: Array, sums: _Sums, damping: float) -> tuple[Array, ...]:
    diagonal = damping * sums.hessian.diagonal() + alignment.LEAST_CURVATURE
    move, turn = np.split(-np.linalg.solve(sums.hessian + np.diag(diagonal), sums.gradient), 2)
    step = np.append(1, turn / 2) / np.sqrt(1 + turn @ turn / 4)
    scalar = step[0] * rotation[0] - step[1:] @ rotation[1:]
    vector = step[0] * rotation[1:] + rotation[0] * step[1:] + np.cross(step[1:], rotation[1:])
    return np.append(scalar, vector), rotation_matrices(step[None])[0] @ translation + move


def _grey(picture: Array) -> Array:
    return picture @ _LUMA if picture.shape[2] == 3 else picture[..., 0].astype(np.float32)


def _binned(picture: Array, factor: int) -> Array:
    """The mean of each square of factor x factor pixels."""
    height, width = (side // factor * factor for side in picture.shape)
    rows = picture[:height, :width].reshape(-1, factor, width).sum(axis=1)
    return np.mean([rows[:, column::factor] for column in range(factor)], axis=0) / factor


def _without_edges(depth: Array) -> Array:
    """With no depth where it jumps.

    Any move tears the drawing there, though the photograph has no tear. The pinholes of a thin
    wall would then hold the pose where it was drawn.
    """
    nearest, furthest = _of_3x3(np.minimum, depth), _of_3x3(np.maximum, depth)
    smooth = depth.copy()
    smooth[1:-1, 1:-1] *= furthest < np.float32(alignment.DEPTH_EDGE) * nearest
    return smooth


def _of_3x3(extreme: np.ufunc, picture: Array) -> Array:
    rows = extreme(extreme(picture[:-2], picture[1:-1]), picture[2:])
    return extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _halved(grey: Array, inverse_depth: Array) -> tuple[Array, Array]:
    """A pixel has a depth if two of its four do."""
    share = _binned((inverse_depth > 0).astype(np.float32), 2)
    return _binned(grey, 2), _binned(inverse_depth, 2) / np.where(share >= 0.5, share, np.inf)


def _in_cells(picture: Array) -> Array:
    padded = np.pad(picture, [(0, -side % CELL) for side in picture.shape])
    cells = padded.reshape(len(padded) // CELL, CELL, -1, CELL).swapaxes(1, 2)
    return cells.reshape(-1, CELL * CELL)


def _sampled(picture: Array, places: Array) -> tuple[Array, Array]:
    """Bilinearly, at (2, N) columns and rows. Also says which of them are inside."""
    (height, width), (x, y) = picture.shape, places
    is_inside = (x >= 0) & (y >= 0) & (x < width - 1) & (y < height - 1)
    (right, down), (column, row) = np.modf(np.where(is_inside, places, 0))
    first = (row * width + column).astype(np.intp)
    a, b, c, d = (picture.take(first + step, mode="clip") for step in (0, 1, width, width + 1))
    top, bottom = a + right * (b - a), c + right * (d - c)
    return top + down * (bottom - top), is_inside
