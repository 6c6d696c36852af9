"""Takes one pixel apart, with the projection and blending that draw it."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ... import spec
from ...support.arrays import Array
from ..draws import SceneObject, draws_of
from ..request import Request
from ..settings import Settings
from .preprocess import preprocess
from .rasterize import alphas, blend
from .sort import depth_order


class ProbedSplat(NamedTuple):
    index: int  # type: ignore[assignment]  # among all the objects' splats; it hides tuple.index
    depth: float  # where the pixel's ray meets it
    alpha: float
    contribution: float  # its share of the pixel
    color: tuple[float, ...]


class Probe(NamedTuple):
    """Why a pixel has its colour. The contributions and `background_weight` sum to 1."""

    splats: list[ProbedSplat]  # as they are blended: the nearest centre first
    background_weight: float
    rgb: tuple[float, ...]  # in 0..1


def probe(
    objects: Sequence[SceneObject],
    rows: Sequence[Array | None],
    request: Request,
    settings: Settings,
    x: int,
    y: int,
) -> Probe:
    """`rows` holds the splats of each object that need to be considered, or None for all."""
    nearby, indices, first = [], [], 0
    for each, own in zip(objects, rows):
        nearby.append(each if own is None else each._replace(scene=each.scene[own]))
        indices.append(first + (np.arange(len(each.scene)) if own is None else own))
        first += len(each.scene)
    ellipses = preprocess(draws_of(nearby, request, settings), settings, with_depth=True)
    x0, y0, x1, y1 = ellipses.box.T
    ellipses = ellipses.take(np.flatnonzero((x0 <= x) & (x <= x1) & (y0 <= y) & (y <= y1)))
    lens, pixel = request.camera.projection, np.array([[x], [y]]) + 0.5
    ray = lens.rays(pixel)
    ellipses.bend(np.array([x, y]) // spec.TILE * spec.TILE, lens)
    alpha = alphas(ellipses, *pixel) * np.isfinite(ray[2])
    order = depth_order(ellipses)
    order = order[alpha[order, 0] > 0]
    weight, transmittance = blend(alpha[order], np.ones(1))
    reached = np.count_nonzero(transmittance[:-1] >= spec.REFERENCE_MIN_TRANSMITTANCE)
    seen, weight, left = (
        ellipses.take(order[:reached]),
        weight[:reached, 0],
        transmittance[reached, 0],
    )

    rgb = np.clip(weight @ seen.color + left * np.array(settings.background), 0, 1)
    columns = (
        np.concatenate(indices * len(lens.copies))[seen.slot],
        seen.depths_at(pixel, ray, lens.is_parallel)[:, 0],
        alpha[order[:reached], 0],
        weight,
    )
    splats = zip(*(column.tolist() for column in columns), map(tuple, seen.color.tolist()))
    return Probe([*map(ProbedSplat._make, splats)], float(left), tuple(rgb.tolist()))
