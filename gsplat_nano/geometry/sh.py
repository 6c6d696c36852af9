"""Spherical harmonics (SH): how a splat's colour depends on the viewing direction.

The basis is real, with the order and signs of 3DGS (Kerbl et al. 2023). "DC" is the coefficient of
degree 0.
"""

from __future__ import annotations

import numpy as np

from ..spec import SH_C0, SH_C1, SH_C2, SH_C3
from ..support.arrays import Array


def coefficient_count(degree: int) -> int:
    return (degree + 1) ** 2


def color_of_dc(dc: Array) -> Array:
    return 0.5 + SH_C0 * dc


def dc_of_color(color: Array) -> Array:
    return (color - 0.5) / SH_C0


def basis(directions: Array, degree: int) -> Array:
    """The (N, (degree + 1)²) basis functions at (N, 3) unit directions."""
    x, y, z = directions.T
    xx, yy, zz = x * x, y * y, z * z
    terms = [np.full_like(x, SH_C0)]
    if degree >= 1:
        terms += [-SH_C1 * y, SH_C1 * z, -SH_C1 * x]
    if degree >= 2:
        terms += [
            SH_C2[0] * x * y,
            -SH_C2[0] * y * z,
            SH_C2[1] * (2 * zz - xx - yy),
            -SH_C2[0] * x * z,
            SH_C2[2] * (xx - yy),
        ]
    if degree >= 3:
        terms += [
            -SH_C3[0] * y * (3 * xx - yy),
            SH_C3[1] * x * y * z,
            -SH_C3[2] * y * (4 * zz - xx - yy),
            SH_C3[3] * z * (2 * zz - 3 * xx - 3 * yy),
            -SH_C3[2] * x * (4 * zz - xx - yy),
            SH_C3[4] * z * (xx - yy),
            -SH_C3[0] * x * (xx - 3 * yy),
        ]
    return np.stack(terms, axis=1)


def colors_seen_along(directions: Array, sh: Array, degree: int) -> Array:
    """(N, 3) colours of splats with coefficients `sh`, each seen along its unit direction."""
    return np.maximum(0, 0.5 + (basis(directions, degree)[:, None] @ sh)[:, 0])


def turned(sh: Array, turn: Array, degree: int) -> Array:
    """Rotates SH: the result has along `turn @ d` the colour that `sh` has along d."""
    # A rotation maps each band linearly onto itself, so a least-squares fit at enough directions is
    # exact.
    directions = np.random.default_rng(0).normal(size=(64, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = basis(directions, degree), basis(directions @ turn.T, degree)
    mixing = np.linalg.lstsq(after, before, rcond=None)[0].round(12)
    if np.array_equal(mixing, np.eye(len(mixing))):
        return sh  # no rotation, so the scene's largest array is not copied
    each_channel = np.kron(mixing.T, np.eye(3)).astype(np.float32)
    return (sh.reshape(-1, len(each_channel)) @ each_channel).reshape(sh.shape)
