"""Finds points on a dataset's surfaces, by plane-sweep stereo on thumbnails.

Each pixel of a few photographs is tried at many depths, and takes the one at which its window
correlates best with the nearby photographs. The lenses do the projecting, so any lens will do.
"""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Callable, NamedTuple, Sequence

import numpy as np

from ..camera import Camera
from ..io.datasets import Dataset, View, dataset_views
from ..io.photographs import resized, shrunk
from ..io.surround import shown_pixels
from ..support.arrays import Array, evenly_spaced, lengths
from ..support.threads import map_in_threads

_NEIGHBOURS = 4
_SIDE = 80  # of a swept thumbnail
_OVERSAMPLING = 4  # of the thumbnails that it is looked up in, which spares interpolating them
_WINDOW = 5
_KEPT_SHARE = 0.4  # those that correlate best
_BLACK = 4  # of 255
_NOISE = 2  # levels of 255; a window that varies less than this correlates with nothing
_BEST_BASELINE = 0.2  # as a share of the viewing distance, like the depths
_DEPTHS = 1 / np.linspace(1 / 0.3, 1 / 10, 48)
_KEPT_THUMBNAILS = 80  # each takes 0.6 MB
_SCOUTED_PHOTOGRAPHS = 3
_SCOUTED_DISTANCES = 1 / 3 ** np.arange(5)  # as shares of the furthest
_NEARLY_BEST = 0.9


class Points(NamedTuple):
    positions: Array
    colors: Array
    depths: Array  # in the photograph that each is from
    scores: Array  # the mean correlation: 1 is certain, and 0 is a guess

    def only(self, kept: Array) -> Points:
        return Points(*(column[kept] for column in self))


class _Thumbnail(NamedTuple):
    camera: Camera
    colors: Array
    grey: Array  # NaN where it shows nothing
    is_solid: Array


class Stereo:
    """Sweeps of one dataset, which share their thumbnails."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        thumbnail = partial(_thumbnail, dataset, dataset_views(dataset))
        self._thumbnail = lru_cache(maxsize=_KEPT_THUMBNAILS)(thumbnail)

    def points(self, distance: float, photographs: int) -> Points:
        """The surest, from that many photographs. `distance` is about that of the scene."""

        def sweep(index: int) -> Points:
            neighbours = _neighbours(self._dataset, index, distance)
            others = [self._thumbnail(each, _OVERSAMPLING) for each in neighbours]
            return _swept(self._thumbnail(index, 1), others, distance)

        swept = evenly_spaced(range(len(self._dataset)), photographs)
        found = Points(*map(np.concatenate, zip(*map_in_threads(sweep, zip(swept)))))
        return found.only(found.scores >= np.quantile(found.scores, 1 - _KEPT_SHARE))

    def scouted_depth(self, furthest: float, most_photographs: int) -> float:
        """The scene's median depth in a few photographs. It may be far short of `furthest`."""
        photographs = min(_SCOUTED_PHOTOGRAPHS, most_photographs)
        tries = [self.points(furthest * each, photographs) for each in _SCOUTED_DISTANCES]
        scores = np.array([np.median(each.scores) for each in tries])
        # A shorter baseline correlates a little better, even when it is too short to show depth.
        return float(np.median(tries[np.argmax(scores >= _NEARLY_BEST * scores.max())].depths))


def _thumbnail(
    dataset: Dataset, views: Sequence[View], index: int, oversampling: int
) -> _Thumbnail:
    view = views[index]
    small = shrunk(view.camera, _SIDE)
    large = small.resized(oversampling * small.width, oversampling * small.height)
    for camera in small, large:
        view = view.changed(camera, partial(resized, camera=camera))
    grey = view.image.mean(axis=2, dtype=np.float32)
    for shown in view.mask, shown_pixels(large.projection, dataset.surrounds[index]):
        if shown is not None:
            grey[~shown] = np.nan
    return _Thumbnail(large, view.image, grey, np.isfinite(grey) & _needs_splats(view))


def _needs_splats(view: View) -> Array:
    """The pixels that an empty scene, which is drawn black, would get wrong."""
    is_solid = view.image.max(axis=2) > _BLACK if view.alpha is None else view.alpha > 127
    return is_solid if view.mask is None else is_solid & view.mask


def _neighbours(dataset: Dataset, index: int, distance: float) -> list[int]:
    """Those that face the same way, from far enough aside to show depth."""
    own = dataset.cameras[index]
    eyes = np.array([camera.position for camera in dataset.cameras])
    axes = np.array([camera.world_to_camera[2, :3] for camera in dataset.cameras])
    baselines = lengths(eyes - own.position) / distance
    costs = np.abs(np.log(baselines / _BEST_BASELINE + 1e-9))
    if not own.projection.is_radial:
        costs += 3 * (1 - axes @ axes[index])
    return [each for each in np.argsort(costs).tolist() if each != index][:_NEIGHBOURS]


def _swept(own: _Thumbnail, others: list[_Thumbnail], distance: float) -> Points:
    camera, lens = own.camera, own.camera.projection
    rays = np.nan_to_num(lens.unproject(lens.pixel_centres(), np.ones(own.grey.size)))
    rays = (camera.camera_to_world[:3, :3] @ rays).T
    scores = np.zeros((len(_DEPTHS), *own.grey.shape), np.float32)
    for other in others:
        seen = _seen_by(other, camera.position, rays, distance * _DEPTHS).reshape(scores.shape)
        scores += np.maximum(_correlation(own.grey[None], seen), 0) / len(others)
    scores = scores.reshape(len(_DEPTHS), -1)
    # Where the photographs have no opinion, the depth is near the usual one.
    guesses = np.random.default_rng(0).normal(0.1, 0.4, own.grey.size)
    best = (scores - 0.02 * np.abs(np.log(_DEPTHS)[:, None] - guesses)).argmax(axis=0)
    depths = distance * _DEPTHS[best]
    positions = camera.position + depths[:, None] * rays
    found = Points(positions, own.colors.reshape(-1, 3) / 255, depths, scores.max(axis=0))
    return found.only(own.is_solid.ravel()) if own.is_solid.any() else found


def _seen_by(thumbnail: _Thumbnail, eye: Array, rays: Array, depths: Array) -> Array:
    """Its grey at each depth of each ray. NaN where it does not show that point."""
    camera, lens = thumbnail.camera, thumbnail.camera.projection
    turned = (camera.world_to_camera[:3, :3] @ rays.T).astype(np.float32)
    start = camera.in_camera_axes(eye[None]).astype(np.float32)
    points = (turned[:, None] * depths[:, None].astype(np.float32)).reshape(3, -1) + start
    with np.errstate(all="ignore"):
        x, y = lens.project(points)
        is_seen = lens.sees(points) & (x >= 0) & (y >= 0) & (x < lens.width) & (y < lens.height)
        pixels = np.where(is_seen, y.astype(np.int32) * lens.width + x.astype(np.int32), 0)
    return np.where(is_seen, thumbnail.grey.take(pixels), np.float32(np.nan))


def _correlation(first: Array, second: Array) -> Array:
    """Normalised, over the window round each pixel, so that exposure does not matter."""
    from scipy.ndimage import uniform_filter

    mean: Callable[[Array], Array] = partial(uniform_filter, size=(1, _WINDOW, _WINDOW))
    is_known = np.isfinite(first) & np.isfinite(second)
    x, y = (np.where(np.isfinite(each), each - 128, 0) for each in (first, second))
    mean_x, mean_y = mean(x), mean(y)
    variances = (mean(x * x) - mean_x**2 + _NOISE**2) * (mean(y * y) - mean_y**2 + _NOISE**2)
    return is_known * (mean(x * y) - mean_x * mean_y) / np.sqrt(variances)
