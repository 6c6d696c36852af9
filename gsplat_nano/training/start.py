"""Initialises the splats for training, from structure-from-motion points and stereo, or a scene.

As in 3DGS (Kerbl et al. 2023), a new one is isotropic, and sized by its three nearest neighbours.
"""

from __future__ import annotations

import warnings

import numpy as np

from ..camera import Camera
from ..errors import SplatError, SplatWarning
from ..extras import describe_extras
from ..geometry.sh import coefficient_count, dc_of_color
from ..io.datasets import Dataset
from ..provenance import Provenance
from ..scene import Scene
from ..spec import MAX_SH_DEGREE
from ..support.arrays import Array, evenly_spaced, lengths
from .stereo import Stereo

_OPACITY = 0.1
_NEIGHBOURS = 3
# Sigma over the distance to the neighbours. Large splats also cover regions that have no points.
_OVERLAP = 2
_FEWEST_POINTS = 100  # fewer than this say little about where the scene is
_MOST_POINTS = 20_000  # that are added by stereo, or looked at in a check
_MOST_DISTANCE = 1.5  # that stereo expects, over the points' median depth
_SAMPLED_VIEWS = 16
_FEWEST_SWEPT = 16  # photographs


def first_splats(dataset: Dataset, splats: int, most_swept: int = 1000) -> Scene:
    """A faint, round splat at each point. They take at most half of the budget.

    Structure from motion misses whole objects, such as plain or shiny ones. So stereo in
    up to `most_swept` of the photographs adds to the dataset's own points.
    """
    from scipy.spatial import cKDTree

    rng, extent = np.random.default_rng(0), _viewing_distance(dataset)
    points, colors, stereo = dataset.points, dataset.point_colors, Stereo(dataset)
    if points is None or colors is None or len(points) < _FEWEST_POINTS:
        points = colors = np.empty((0, 3))
        depth = stereo.scouted_depth(extent, most_swept)
    else:
        _warn_if_unseen(dataset, points, "the dataset's points")
        depth = _median_depth(dataset, points)
    most = max(1, splats // 2)
    # On a long walk or flight, the cameras spread much further than they see.
    distance = min(extent, _MOST_DISTANCE * depth)
    swept = min(max(_FEWEST_SWEPT, _places_visited(dataset, distance)), most_swept)
    found, found_colors, *_ = stereo.points(distance, swept)
    added = rng.permutation(len(found))[: min(max(most - len(points), most // 2), _MOST_POINTS)]
    picked = rng.permutation(len(points))[: most - len(added)]
    points = np.vstack([points[picked], found[added]])
    colors = np.vstack([colors[picked], found_colors[added]])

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


def _median_depth(dataset: Dataset, points: Array) -> float:
    """Infinite if no point is in view."""
    cameras = evenly_spaced(dataset.cameras, _SAMPLED_VIEWS)
    sample = points[:: len(points) // _MOST_POINTS + 1]
    depths = np.concatenate([depths_in_view(sample, camera) for camera in cameras])
    return float(np.median(depths)) if len(depths) else np.inf


def _places_visited(dataset: Dataset, side: float) -> int:
    """The cubes that hold a camera. Each needs splats: a view that sees none learns nothing."""
    eyes = np.array([camera.position for camera in dataset.cameras])
    return len(np.unique(np.floor((eyes - eyes.mean(axis=0)) / side), axis=0))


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
