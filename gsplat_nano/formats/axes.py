"""Names for the directions of x, y and z, such as "rub": right, up, back."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..errors import SplatError

PLY_AXES = "rdf"
_OPPOSITES = "lub"


def to_ply_axes(axes: object) -> Array:
    """The 4x4 matrix that takes coordinates in the named axes to those of PLY files."""
    letters = axes.lower() if isinstance(axes, str) else ""
    matrix = np.eye(4)
    if len(letters) == 3:
        matrix[:3, :3] = [
            [(letter == ahead) - (letter == behind) for letter in letters]
            for ahead, behind in zip(PLY_AXES, _OPPOSITES)
        ]
    if len(letters) != 3 or not matrix.any(axis=1).all():
        raise SplatError(
            "axes must name where x, y and z point, with one letter each from r/l, u/d and f/b, "
            f"such as 'rub', not {axes!r}."
        )
    return matrix
