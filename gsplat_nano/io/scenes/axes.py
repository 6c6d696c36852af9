"""Names for the directions of x, y and z, such as "rub": right, up, back."""

from __future__ import annotations

import numpy as np

from ...errors import SplatError
from ...scene import Scene
from ...support.arrays import Array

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


def in_ply_axes(scene: Scene, axes: str) -> Scene:
    """The scene as it would have been stored in a PLY file."""
    step = f"read the stored axes as {axes}"
    if axes == PLY_AXES:
        return scene._derive(step)
    matrix = to_ply_axes(axes)
    rotated, permutation = scene.transformed(matrix), matrix[:3, :3].astype(np.float32)
    if scene.provenance.representation == "2dgs":  # a disc's normal must stay its third axis
        return rotated._derive(step, provenance=scene.provenance)
    # Each splat's local axes are permuted too, as other tools do. Its covariance is the same.
    quat_matrix = np.eye(4, dtype=np.float32)
    quat_matrix[1:, 1:] = permutation.T * round(np.linalg.det(permutation))
    motion = rotated.motion
    if motion and scene.motion:
        motion = motion._replace(spin=scene.motion.spin @ quat_matrix)
    return rotated._derive(
        step,
        scales=scene.scales @ np.abs(permutation.T),
        quats=scene.quats @ quat_matrix,
        motion=motion,
        hierarchy=rotated.hierarchy,
        provenance=scene.provenance,
    )
