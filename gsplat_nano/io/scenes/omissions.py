"""Finds what a format cannot keep of a scene. Each phrase follows "x.spz does not keep"."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ... import spec
from ...extras import describe_extras
from ...scene import Scene
from ...support.arrays import Array


def clipped(what: str, values: Array, low: float, high: float) -> Iterator[str]:
    if values.size and not low <= values.min() <= values.max() <= high:
        count = ((values < low) | (values > high)).reshape(len(values), -1).any(axis=1).sum()
        yield f"{what} ({count:,} splats)"


def view_dependence(scene: Scene) -> Iterator[str]:
    if scene.sh_degree:
        yield f"view-dependent colour (SH degree {scene.sh_degree})"


def opacity_above(limit: float, scene: Scene) -> Iterator[str]:
    return clipped(f"opacity above {limit:.3g}", scene.opacities, 0, limit)


def negative_colors(scene: Scene) -> Iterator[str]:
    """Plain RGB is drawn as it stands, but a colour stored as SH is clamped at zero."""
    if not scene.has_sh:
        yield from clipped("colours below 0", scene.colors, 0, np.inf)


def untagged_settings(scene: Scene) -> Iterator[str]:
    """For formats without comments."""
    if scene.dilation != spec.DILATION:
        yield f"the dilation of {scene.dilation}"
    if scene.up is not None and not np.allclose(scene.up, spec.USUAL_UP):
        yield "the up direction"
    if scene.provenance.representation == "2dgs":
        yield "the 2DGS tag"


def plain_ply_only(scene: Scene) -> Iterator[str]:
    """What only a static scene's plain PLY can store."""
    if scene.camera:
        yield "the camera"
    if scene.extras:
        yield describe_extras(scene.extras)


def coarse_positions(scene: Scene, step: float) -> Iterator[str]:
    """Reports a quantisation step that is large compared with the splats."""
    if step > np.median(np.maximum.reduce([*scene.scales.T])) / 4:
        yield f"positions finer than {step:.2g} (move the scene to the origin, or crop far splats)"


def float32_positions(scene: Scene) -> Iterator[str]:
    if scene.origin.any():
        yield from coarse_positions(scene, 2 * np.abs(scene.means.astype("f4") - scene.means).max())
