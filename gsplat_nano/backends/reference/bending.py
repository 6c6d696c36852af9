"""In a panorama, a large splat or one near a pole is not an ellipse: it bends along the latitudes.

Such a splat is taken to be an ellipse in the stereographic projection about its own centre.
Each tile gets the ellipse that matches it at the tile's centre. The twin is bending.cuh.
"""

from __future__ import annotations

import numpy as np

from ... import spec
from ...lenses import Lens
from ...support.arrays import Array


def bent_box(centre: Array, reach: Array, lens: Lens) -> tuple[Array, Array, Array]:
    """Whether each splat bends, and the low and high corners of the pixels that it can reach.

    `reach` is that of its plain ellipse. All but the first are (2, N).
    """
    longitude, latitude = (centre - lens.principal) / lens.focal
    sine, cosine = np.abs(np.sin(latitude)), np.maximum(np.cos(latitude), spec.POLE_RADIUS)
    east, south = reach[0] * cosine / lens.fx, reach[1] / lens.fy
    radius = np.hypot(east, south)
    is_bent = (radius * sine > spec.LEAST_BEND * cosine) & (reach[0] > spec.TILE)

    # Bounds on a direction's parts along the splat's centre, to its east and to its south.
    least_along = np.maximum((4 - radius**2) / (4 + radius**2), -1)
    from_axis = least_along * cosine - south * sine
    poleward = np.minimum(
        np.abs(latitude) + radius, np.arcsin(np.minimum(sine + south * cosine, 1))
    )
    equatorward = np.arcsin(np.maximum(least_along * sine - south * cosine, -1))
    equatorward = np.maximum(np.abs(latitude) - radius, equatorward)
    # One that may cover the pole goes all the way round. Its second copy is then not needed.
    goes_round, half_width = from_axis <= 0, np.arctan2(east, from_axis)
    whole = np.where(np.abs(longitude) <= np.pi, np.pi, -np.inf)
    is_south = latitude >= 0
    low = [
        np.where(goes_round, -whole, longitude - half_width),
        np.where(is_south, equatorward, -poleward),
    ]
    high = [
        np.where(goes_round, whole, longitude + half_width),
        np.where(is_south, poleward, -equatorward),
    ]
    return is_bent, *(lens.focal * corner + lens.principal for corner in (low, high))


def bent_at(centre: Array, falloff: Array, point: Array, lens: Lens) -> tuple[Array, Array]:
    """The (2, N) centres and (3, N) falloffs that match the splats at these pixels."""
    own = (centre - lens.principal) / lens.focal
    longitude, latitude = (point - lens.principal) / lens.focal
    limit = np.pi / 2 - 0.5 / lens.fy  # at the pole itself, a row of pixels is one point
    latitude = np.clip(latitude, -limit, limit)
    (sin_own, sin_y, sin_x), (cos_own, cos_y, cos_x) = (
        function([own[1], latitude, longitude - own[0]]) for function in (np.sin, np.cos)
    )

    # Each row is a value, and its derivatives by longitude and by latitude.
    east = np.stack([cos_y * sin_x, cos_y * cos_x, -sin_y * sin_x])
    level = np.stack([cos_y * cos_x, -cos_y * sin_x, -sin_y * cos_x])
    height = np.stack([sin_y, np.zeros_like(sin_y), cos_y])
    south, along = cos_own * height - sin_own * level, sin_own * height + cos_own * level
    gain = 2 / np.maximum(1 + along[0], 1e-6)
    for part in (east, south):
        part[1:] -= 0.5 * gain * part[0] * along[1:]
        part[1:] /= lens.focal
    x, xx, xy = gain * lens.fx / np.maximum(cos_own, spec.POLE_RADIUS) * east
    y, yx, yy = gain * lens.fy * south

    a, b, c = falloff
    det = xx * yy - xy * yx
    ux, uy, vx, vy = a * xx + b * yx, a * xy + b * yy, c * yx, c * yy
    new_a = np.hypot(ux, vx)
    at = np.stack([point[0], lens.fy * latitude + lens.cy])
    return (
        at - np.stack([yy * x - xy * y, xx * y - yx * x]) / det,
        np.stack([new_a, (ux * uy + vx * vy) / new_a, np.abs(a * c * det) / new_a]),
    )
