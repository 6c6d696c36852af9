"""Stage 1: projects each splat of each draw to an ellipse (EWA splatting, Zwicker et al. 2001)."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ... import spec
from ...geometry.rotations import rotation_matrices
from ...geometry.sh import colors_seen_along
from ...lenses import Lens
from ...scene import Scene
from ...support.arrays import Array, row_slices
from ...support.stopping import stop_if_unwanted
from ..draws import Draw
from ..settings import Settings
from . import close
from .bending import bent_at, bent_box
from .ray_depth import DepthTerms


class Ellipses(NamedTuple):
    """The visible splats, in the order of their slots.

    At offset (dx, dy) from the centre, alpha = opacity × exp(-(a dx + b dy)² - (c dy)²).
    """

    slot: Array
    sort_depth: Array  # float32
    centre: Array  # (N, 2), in pixels
    falloff: Array  # (N, 3): a, b, c, the Cholesky factor of half the conic
    opacity: Array
    is_bent: Array  # see bending.py
    color: Array  # (N, 3)
    depth_terms: Array  # (N, 6), the fields of DepthTerms; (N, 0) unless they were asked for
    box: Array  # (N, 4): the first column and row that it can reach, then the last

    def take(self, rows: Array) -> Ellipses:
        return Ellipses(*(field.take(rows, axis=0) for field in self))

    def bend(self, corners: Array, lens: Lens) -> None:
        """Changes the ellipses that bend into those of the tiles with these (..., 2) corners."""
        if lens.bends_splats and (bent := self.is_bent).any():
            at = np.broadcast_to(corners + spec.TILE / 2, self.centre.shape)[bent].T
            centre, falloff = bent_at(self.centre[bent].T, self.falloff[bent].T, at, lens)
            self.centre[bent], self.falloff[bent] = centre.T, falloff.T

    def depths_at(self, pixels: Array, rays: Array, is_parallel: bool) -> Array:
        """Where the (3, ..., P) rays of (2, ..., P) pixels meet the (...) splats."""
        fields: list[Array] = [
            np.moveaxis(field, -1, 0).astype(rays.dtype)[..., None]
            for field in (self.centre, self.falloff, self.depth_terms)
        ]
        centre, (a, b, c), terms = fields
        dx, dy = pixels[0] - centre[0], pixels[1] - centre[1]
        squared_sigmas = 2 * ((a * dx + b * dy) ** 2 + (c * dy) ** 2)
        return DepthTerms(*terms).depth_at(rays, squared_sigmas, is_parallel)


@np.errstate(all="ignore")  # a splat that degenerates fails the visibility test
def preprocess(draws: Sequence[Draw], settings: Settings, with_depth: bool = False) -> Ellipses:
    batches = []
    for draw in draws:
        depth = _sort_depths(draw)
        in_front = (depth > np.float32(draw.near)) & np.isfinite(depth)
        splats = np.flatnonzero(in_front & (draw.scene.opacities >= np.float32(spec.MIN_ALPHA)))
        batches += [
            _project(draw, splats[rows], depth[splats[rows]], settings, with_depth)
            for rows in row_slices(len(splats) or 1)  # no splats give one empty batch
        ]
    return Ellipses(*(np.concatenate(field) for field in zip(*batches)))


def _sort_depths(draw: Draw) -> Array:
    """Rounded step by step as the kernels round it, so that both sort alike."""
    x, y, z = draw.scene.local_means.T
    rows = draw.model_to_camera[0 if draw.lens.is_radial else 2 :].astype(np.float32)
    coordinates = [w[0] * x + w[1] * y + w[2] * z + w[3] for w in rows]
    return draw.lens.depth(np.array(coordinates)) if draw.lens.is_radial else coordinates[0]


def _project(
    draw: Draw, splats: Array, depth: Array, settings: Settings, with_depth: bool
) -> Ellipses:
    """Vectors are columns here, so that each coordinate is a contiguous row."""
    stop_if_unwanted()
    scene, lens, linear = draw.scene, draw.lens, draw.model_to_camera[:, :3]
    position = linear @ scene.local_means.take(splats, axis=0).T + draw.model_to_camera[:, 3:]
    centre, jacobian = lens.linearised(position)
    rotations = rotation_matrices(scene.quats.take(splats, axis=0)).transpose(2, 1, 0)
    scales, opacity = scene.scales.take(splats, axis=0).T, scene.opacities[splats]
    axes = linear @ (rotations * scales[:, None])  # [axis, xyz, splat]

    def depth_terms(rows: Array) -> DepthTerms:
        return DepthTerms.of(
            position[:, rows], linear @ rotations[..., rows], scales[:, rows], lens
        )

    is_close = (depth <= np.float32(draw.close)) & (not lens.is_parallel)
    if len(rows := np.flatnonzero(is_close)):
        terms, outward = depth_terms(rows), lens.outward(position[:, rows])
        opacity[rows] *= close.opacity_share(terms)
        cut = close.depth_cut(terms, lens)
        jacobian[..., rows] = close.shortened(jacobian[..., rows], axes[..., rows], outward, cut)
        if lens.is_radial:
            jacobian[..., rows] *= close.angle_share(axes[..., rows], terms)

    along_x, along_y = np.einsum("pin,ain->pan", jacobian, axes)
    xx, xy, yy = (along_x**2).sum(0), (along_x * along_y).sum(0), (along_y**2).sum(0)
    # xx yy - xy² would cancel for long thin splats.
    sharp_det = sum(
        (along_x[i] * along_y[i - 1] - along_y[i] * along_x[i - 1]) ** 2 for i in range(3)
    )
    det = sharp_det + draw.dilation * (xx + yy + draw.dilation)
    xx, yy = xx + draw.dilation, yy + draw.dilation
    opacity = opacity * (np.sqrt(sharp_det / det) if draw.antialiased else 1.0)
    a = np.sqrt(yy / (2 * det))
    falloff = np.stack([a, -a * xy / yy, np.sqrt(1 / (2 * yy))])

    log_headroom = np.maximum(0, np.log(opacity / spec.MIN_ALPHA))
    reach = np.sqrt(2 * log_headroom * np.stack([xx, yy]))
    low, high, is_bent = centre - reach, centre + reach, np.zeros(len(splats), bool)
    if lens.bends_splats:
        is_bent, *corners = bent_box(centre, reach, lens)
        low, high = np.where(is_bent, corners, [low, high])
    first, last = np.maximum(np.ceil(low - 0.5), 0), np.minimum(np.floor(high - 0.5), lens.size - 1)
    is_visible = (first <= last).all(0) & np.isfinite(falloff).all(0) & (opacity >= spec.MIN_ALPHA)

    box, visible = np.vstack([first, last]).astype(np.int32), np.flatnonzero(is_visible)
    color = _colors(
        scene, splats[visible], linear.T @ lens.direction(position.take(visible, axis=1))
    )
    terms_by_row = np.empty((len(visible), 0))
    if with_depth:
        terms = depth_terms(visible)
        extent = np.where(is_close[visible], close.drawn_extent(terms), terms.extent)
        terms_by_row = np.column_stack(terms._replace(extent=extent))
    depth = settings.sort_depth(depth)
    *geometry, visible_box = (
        field.T.take(visible, axis=0)
        for field in (draw.first_slot + splats, depth, centre, falloff, opacity, is_bent, box)
    )
    return Ellipses._make([*geometry, color, terms_by_row, visible_box])


def _colors(scene: Scene, splats: Array, from_camera: Array) -> Array:
    appearance = scene.appearance.take(splats, axis=0)
    if not scene.has_sh:
        return appearance
    directions = (from_camera / np.linalg.norm(from_camera, axis=0)).astype(np.float32)
    return colors_seen_along(directions.T, appearance, scene.sh_degree)
