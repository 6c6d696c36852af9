"""Where a pixel's ray meets a splat: the point of the ray at which the splat is densest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import spec
from ...lenses import Lens
from ...support.arrays import Array


class DepthTerms(NamedTuple):
    """For a pixel that is m standard deviations of its ellipse from a splat's centre:

    w = (plane_x, plane_y, plane_z) · the pixel's ray
    depth = centre × w / (w² + curvature m²)

    It is held within a factor of 1 + extent of the centre's. w is 1 at the centre and 0 on the
    splat's horizon. For a flat splat the depth is centre / w, that of its plane. Where rays are
    parallel, it is centre × w.
    """

    plane_x: Array
    plane_y: Array
    plane_z: Array
    centre: Array  # its depth
    curvature: Array  # 1 / the camera's squared Mahalanobis distance from the splat
    extent: Array  # in depth, as a share of the centre's

    @classmethod
    def of(cls, position: Array, axes: Array, scales: Array, lens: Lens) -> DepthTerms:
        """In camera axes: `position` is [xyz, splat], and `axes` [axis, xyz, splat].

        The axes leave out the splats' own scales, but not their object's.
        """
        depth = lens.depth(position)
        sigma = np.sqrt(((scales * (axes * lens.outward(position)).sum(1)) ** 2).sum(0))
        scales = np.maximum(scales, spec.THINNEST_AXIS * scales.max(0), dtype=np.float64)
        whitening = axes / (scales * (axes**2).sum(1))[:, None]
        whitened = (whitening * lens.direction(position)).sum(1)
        squared = (whitened**2).sum(0)
        x, y, z = (whitening * whitened[:, None]).sum(0) / squared
        if lens.is_parallel:
            x, y, z = -x / depth, -y / depth, 1 + (x * position[0] + y * position[1]) / depth
        return cls(x, y, z, depth, 1 / (squared * depth**2), spec.EXTENT_SIGMAS * sigma / depth)

    @np.errstate(all="ignore")  # fmin and fmax drop the NaN of a splat that has no size
    def depth_at(self, rays: Array, squared_sigmas: Array, is_parallel: bool) -> Array:
        share = w = self.plane_x * rays[0] + self.plane_y * rays[1] + self.plane_z * rays[2]
        if not is_parallel:
            share = np.where(w > 0, w / (w * w + self.curvature * squared_sigmas), np.inf)
        return self.centre * np.fmax(np.fmin(share, 1 + self.extent), 1 / (1 + self.extent))
