"""Where a pixel's ray meets a splat: the point of the ray at which the splat is densest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ... import spec
from ...lenses import Lens
from ...support.arrays import Array


class DepthTerms(NamedTuple):
    """At (dx, dy) pixels from a splat's centre, which is m standard deviations of its ellipse:

    w = 1 + tilt_x dx + tilt_y dy
    depth = z w / (w² + curvature m²), held between z / (1 + extent) and z (1 + extent)

    For a flat splat that is z / w, the depth of its plane. w is zero on the plane's horizon.
    """

    z: Array
    tilt_x: Array
    tilt_y: Array
    curvature: Array  # 1 / the camera's squared Mahalanobis distance from the splat
    extent: Array  # along the camera's axis, as a share of z

    @classmethod
    def of(cls, position: Array, axes: Array, scales: Array, lens: Lens) -> DepthTerms:
        """In camera axes: `position` is [xyz, splat], and `axes` [axis, xyz, splat].

        The axes leave out the splats' own scales, but not their object's.
        """
        z = lens.depth(position)
        sigma_z = np.sqrt(((scales * (axes * lens.outward(position)).sum(1)) ** 2).sum(0))
        scales = np.maximum(scales, spec.THINNEST_AXIS * scales.max(0), dtype=np.float64)
        whitening = axes / (scales * (axes**2).sum(1))[:, None]
        whitened = (whitening * position).sum(1)
        curvature = 1 / (whitened**2).sum(0)
        normal = (whitening * whitened[:, None]).sum(0) * (curvature * z)
        tilt_x, tilt_y = normal[:2] / lens.focal
        return cls(z, tilt_x, tilt_y, curvature, spec.EXTENT_SIGMAS * sigma_z / z)

    @np.errstate(all="ignore")  # fmin and fmax drop the NaN of a splat that has no size
    def depth_at(self, dx: Array, dy: Array, squared_sigmas: Array) -> Array:
        w = 1 + self.tilt_x * dx + self.tilt_y * dy
        share = np.where(w > 0, w / (w * w + self.curvature * squared_sigmas), np.inf)
        return self.z * np.fmax(np.fmin(share, 1 + self.extent), 1 / (1 + self.extent))
