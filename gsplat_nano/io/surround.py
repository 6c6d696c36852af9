"""Finds the pixels of a wide photograph that show the scene.

A circular fisheye has a black surround, and a partial panorama may be padded with black. No
calibration says where that begins, so it is found in the photographs.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import astuple
from functools import lru_cache
from typing import Sequence

import numpy as np
from PIL import Image, ImageDraw

from ..camera import Camera
from ..lenses import Lens
from ..support.arrays import Array, evenly_spaced

_MASK_SIDE = 256
_AVERAGED_PHOTOGRAPHS = 16
# A surround is darker than both this level of 255, and this share of the picture's middle.
_BRIGHTEST, _BRIGHTEST_SHARE = 24, 0.5
_SMALLEST_REGION = 0.02  # of the picture; a smaller bright one may be a time stamp or a reflection
_MOST_STRAY = 0.05  # the share of a surround that such regions may take
# Of the disc that fits the picture. What is smaller is an object on black, and not an image circle.
_SMALLEST_CIRCLE = 0.6
_RIM = 2  # pixels of the mask; the edge of an image circle is soft


def shown_masks(cameras: Sequence[Camera], images: Sequence[Array]) -> list[Array | None]:
    """For each photograph with a surround, a small boolean picture that is true inside it.

    The photographs of one lens share one mask.
    """
    by_lens = defaultdict(list)
    for index, camera in enumerate(cameras):
        if camera.projection.is_radial:
            by_lens[camera.lens, astuple(camera.projection)].append(index)
    masks: dict[int, Array | None] = {}
    for indices in by_lens.values():
        chosen = [images[index] for index in evenly_spaced(indices, _AVERAGED_PHOTOGRAPHS)]
        masks.update(dict.fromkeys(indices, _inside_surround(chosen)))
    return [masks.get(index) for index in range(len(cameras))]


def is_inside(mask: Array, lens: Lens, pixels: Array) -> Array:
    """For (2, N) pixel coordinates in the picture."""
    sides = np.array(mask.shape[::-1])[:, None]
    columns, rows = np.clip(pixels / lens.size * sides, 0, sides - 1).astype(int)
    return mask[rows, columns]


def shown_pixels(lens: Lens, mask: Array | None) -> Array | None:
    """Which of the (height, width) pixels have a ray and are inside `mask`. None if all do."""
    shown = _pixels_with_rays(lens) if lens.has_blind_pixels else None
    if mask is None:
        return shown
    size = lens.width, lens.height
    inside = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))
    return inside if shown is None else inside & shown


@lru_cache(maxsize=2)
def _pixels_with_rays(lens: Lens) -> Array:
    return np.isfinite(lens.pixel_rays()[..., 2])


def _inside_surround(images: list[Array]) -> Array | None:
    """The convex hull of what is bright in the mean photograph, so that dark objects stay."""
    from scipy import ndimage

    height, width = images[0].shape[:2]
    size = min(width, _MASK_SIDE), min(height, _MASK_SIDE)
    small = [Image.fromarray(image).resize(size, Image.Resampling.BOX) for image in images]
    mean = np.mean([np.asarray(each).max(axis=2) for each in small], axis=0)
    middle = mean[tuple(slice(side // 4, side - side // 4) for side in mean.shape)]
    regions, _ = ndimage.label(mean > min(_BRIGHTEST, _BRIGHTEST_SHARE * np.median(middle)))
    is_large = np.bincount(regions.ravel()) >= _SMALLEST_REGION * mean.size
    is_bright = regions > 0
    inside = _convex_hull(is_bright & is_large[regions])
    if np.count_nonzero(is_bright & ~inside) > _MOST_STRAY * np.count_nonzero(~inside):
        inside = _convex_hull(is_bright)  # the small regions are the scene's, as lamps at night are
    disc = np.pi / 4 * min(width, height) / max(width, height)
    if inside.all() or inside.mean() < _SMALLEST_CIRCLE * disc:
        return None
    return ndimage.binary_erosion(inside, np.ones((3, 3)), _RIM, border_value=1)


def _convex_hull(region: Array) -> Array:
    from scipy import ndimage
    from scipy.spatial import ConvexHull

    edge = np.argwhere(region & ~ndimage.binary_erosion(region))[:, ::-1]
    if len(edge) < 3 or np.linalg.matrix_rank(edge - edge[0]) < 2:
        return region
    hull = Image.new("1", (region.shape[1], region.shape[0]))
    ImageDraw.Draw(hull).polygon(edge[ConvexHull(edge).vertices].ravel().tolist(), fill=1)
    return np.asarray(hull)
