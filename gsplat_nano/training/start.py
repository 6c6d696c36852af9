"""Initialises the splats for training, from structure-from-motion points, by stereo, or a scene.

As in 3DGS (Kerbl et al. 2023), a new one is isotropic, and sized by its three nearest neighbours.
"""

from __future__ import annotations

import warnings
from functools import partial

import numpy as np

from ..camera import Camera
from ..errors import SplatError, SplatWarning
from ..extras import describe_extras
from ..geometry.sh import coefficient_count, dc_of_color
from ..io.datasets import Dataset, dataset_views
from ..io.photographs import resized, shrunk
from ..provenance import Provenance
from ..scene import Scene
from ..spec import MAX_SH_DEGREE
from ..support.arrays import Array, evenly_spaced, lengths
from .stereo import needs_splats, stereo_points

_OPACITY = 0.1
_NEIGHBOURS = 3
# Sigma over the distance to the neighbours. Large splats also cover regions that have no points.
_OVERLAP = 1.7
_FEWEST_POINTS = 100  # fewer than this say little about where the scene is
_MOST_POINTS = 20_000  # that are added by stereo, or looked at in a check
_LEAST_COVERED = 0.5
_CELLS, _COVERED_VIEWS = 8, 8


def first_splats(dataset: Dataset, splats: int, swept_photographs: int = 16) -> Scene:
    """A faint, round splat at each point. They take at most half of the budget.

    If the dataset's own points leave most of the pictures bare, or it has none, more are found by
    stereo in `swept_photographs` of its photographs.
    """
    from scipy.spatial import cKDTree

    rng, extent = np.random.default_rng(0), _viewing_distance(dataset)
    points, colors = dataset.points, dataset.point_colors
    if points is None or colors is None or len(points) < _FEWEST_POINTS:
        points = colors = np.empty((0, 3))
    else:
        _warn_if_unseen(dataset, points, "the dataset's points")
    most, is_bare = max(1, splats // 2), _covered_share(dataset, points) < _LEAST_COVERED
    picked = rng.permutation(len(points))[:most]
    points, colors = points[picked], colors[picked]
    if is_bare and len(points) < most:
        found, found_colors = stereo_points(dataset, extent, swept_photographs)
        added = rng.permutation(len(found))[: min(most - len(points), _MOST_POINTS)]
        points, colors = np.vstack([points, found[added]]), np.vstack([colors, found_colors[added]])

    if any(camera.projection.is_radial for camera in dataset.cameras):
        # Wide cameras stand inside the scene, and their axes need not point at anything.
        middle = np.mean([camera.position for camera in dataset.cameras], axis=0)
        extent = max(extent, float(np.median(lengths(points - middle))))
    distances, _ = cKDTree(points).query(points, _NEIGHBOURS + 1, workers=-1)
    spacing = np.clip(distances[:, 1:].mean(axis=1), 1e-4 * extent, 0.2 * extent)
    sh = np.zeros((len(points), coefficient_count(MAX_SH_DEGREE), 3), np.float32)
    sh[:, 0] = dc_of_color(np.maximum(colors, 0.02))  # at zero, the clamp would stop its gradient
    up = -np.mean([camera.world_to_camera[1, :3] for camera in dataset.cameras], axis=0)
    return Scene(
        points,
        np.repeat(_OVERLAP * spacing[:, None], 3, axis=1),
        rng.normal(size=(len(points), 4)),
        np.full(len(points), _OPACITY),
        sh=sh,
        up=up / np.linalg.norm(up) if np.linalg.norm(up) > 0.5 else None,
        provenance=Provenance(steps=(f"trained on {len(dataset):,} photographs",)),
    )


def check_start(scene: Scene, splats: int) -> None:
    if scene.dynamic:
        raise SplatError("Training cannot go on from a dynamic scene. Give one instant of it.")
    if not len(scene):
        raise SplatError("The scene to start from has no splats.")
    if len(scene) > splats:
        raise SplatError(
            f"The scene to start from has {len(scene):,} splats, and splats (--splats) allows "
            f"{splats:,}. Raise that, or `simplify` the scene first."
        )


def continued_splats(scene: Scene, dataset: Dataset) -> Scene:
    """The scene's own, with room for every degree of SH."""
    _warn_if_unseen(dataset, scene.means[:: len(scene) // _MOST_POINTS + 1], "the scene")
    if scene.extras:
        warnings.warn(
            f"Training drops {describe_extras(scene.extras)}.", SplatWarning, stacklevel=3
        )
    missing = coefficient_count(MAX_SH_DEGREE) - scene.sh.shape[1]
    return Scene(
        *(scene.means, scene.scales, scene.quats, scene.opacities),
        sh=np.pad(scene.sh, [(0, 0), (0, missing), (0, 0)]),
        up=scene.up,
        provenance=scene.provenance.after(f"trained further on {len(dataset):,} photographs"),
    )


def _warn_if_unseen(dataset: Dataset, points: Array, what: str) -> None:
    """The points should have come from these photographs, so each camera should see some."""
    blind = sum(not len(depths_in_view(points, camera)) for camera in dataset.cameras)
    if blind > len(dataset) / 10:
        warnings.warn(
            f"{blind} of {len(dataset)} cameras see none of {what}, so the result will be poor. "
            f"Are the poses and {what} from the same reconstruction?",
            SplatWarning,
            stacklevel=4,
        )


def _covered_share(dataset: Dataset, points: Array) -> float:
    """Of the cells of a coarse grid that need splats all over, those that have points in them."""
    is_covered: list[bool] = []
    for view in evenly_spaced(dataset_views(dataset), _COVERED_VIEWS):
        grid = view.camera.resized(_CELLS, _CELLS)
        pixels = grid.project(points[:: len(points) // _MOST_POINTS + 1])
        x, y = pixels[np.isfinite(pixels).all(axis=1)].T
        counts, *_ = np.histogram2d(y, x, _CELLS, [(0, _CELLS)] * 2)
        small = shrunk(view.camera, _CELLS**2)
        is_needed = needs_splats(view.changed(small, partial(resized, camera=small)))
        is_covered.extend(counts[resized(is_needed, grid)] > 0)
    return float(np.mean(is_covered) if is_covered else len(points) > 0)


def depths_in_view(points: Array, camera: Camera) -> Array:
    seen = camera.in_camera_axes(points)
    return camera.projection.depth(seen)[camera.projection.off_centre(seen) < 1]


def _viewing_distance(dataset: Dataset) -> float:
    """The cameras' distance to the point nearest their axes, or to their mean if larger."""
    eyes = np.array([camera.position for camera in dataset.cameras])
    axes = np.array([camera.world_to_camera[2, :3] for camera in dataset.cameras])
    eyes -= eyes.mean(axis=0)
    across = np.eye(3) - axes[:, :, None] * axes[:, None, :]
    focus = np.linalg.lstsq(across.sum(axis=0), np.einsum("nij,nj->i", across, eyes), rcond=1e-4)[0]
    ahead = np.median(np.einsum("ni,ni->n", focus - eyes, axes))
    return float(max(ahead, np.linalg.norm(eyes, axis=1).mean()) or 1)
