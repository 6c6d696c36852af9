"""The discs (surfels) of 2D Gaussian Splatting, held as very flat 3D Gaussians."""

from __future__ import annotations

import numpy as np

from ...scene import Scene
from ...support.arrays import Array

# Relative to the smaller radius. It is above zero so that the volume and log scale are finite.
_THICKNESS = 1e-3


def scales_of(radii: Array) -> Array:
    """(N, 3) scales for (N, 2) radii."""
    return np.column_stack([radii, _THICKNESS * np.minimum(*radii.T)])


def flattened(scales: Array) -> Array:
    """Ignores the third scale, which some 2DGS trainers store and never use. Discs are kept."""
    thinnest, middle, _ = np.sort(scales, axis=1).T
    is_disc = np.abs(thinnest - _THICKNESS * middle) <= 0.1 * thinnest
    return np.where(is_disc[:, None], scales, np.minimum(scales, scales_of(scales[:, :2])))


def needs_no_third_scale(scene: Scene) -> bool:
    return scene.provenance.representation == "2dgs" and np.allclose(
        scene.scales, scales_of(scene.scales[:, :2]), rtol=1e-3, atol=1e-20
    )
