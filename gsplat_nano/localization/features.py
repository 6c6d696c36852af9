"""Describes small patches of a picture, and matches them between two pictures.

SIFT (Lowe 2004) bears any roll and scale, but finds little in a drawing of a blurred map. Dense
descriptors on a grid, after DAISY (Tola et al. 2010), bear blur, but little roll and scale.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..support.arrays import Array
from .opencv import cv2

_SIFT_CONTRAST = 0.01  # a quarter of OpenCV's default, since a map is smoother than a photograph
_MOST_SIFT_POINTS = 1500
_SIFT_RATIO = 0.9

# In pixels of the picture at half its size, where dense descriptors are taken.
_SMOOTHING, _POOLING, _SPACING = 1.5, 3.0, 4
_POOL_OFFSETS = np.array([-9, -3, 3, 9])
_ORIENTATIONS = [(math.cos(step * math.pi / 4), math.sin(step * math.pi / 4)) for step in range(8)]
_COLOR_WEIGHT = 0.7
_DARK, _GREY = 20, 0.03  # below this level or this spread of chromaticity, colour is noise


class Features(NamedTuple):
    pixels: Array  # (N, 2)
    descriptors: Array  # (N, length), of unit length

    def where(self, is_kept: Array) -> Features:
        """Those on the true pixels of a boolean picture."""
        columns, rows = self.pixels.T.astype(np.intp)
        return Features(*(each[is_kept[rows, columns]] for each in self))


NO_FEATURES = Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32))


def sift_features(picture: Array) -> Features:
    sift = cv2.SIFT_create(_MOST_SIFT_POINTS, contrastThreshold=_SIFT_CONTRAST)
    points, descriptors = sift.detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
    if not points:
        return NO_FEATURES
    # OpenCV's SIFT reports each point a quarter of a pixel too far right and down.
    pixels = cv2.KeyPoint_convert(points) + 0.25
    return Features(pixels, _unit(np.sqrt(descriptors)))  # RootSIFT


def dense_features(picture: Array) -> Features:
    small = cv2.pyrDown(picture).astype(np.float32)
    grey = cv2.GaussianBlur(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), (0, 0), _SMOOTHING)
    down, across = np.gradient(grey)
    rises = (np.maximum(x * across + y * down, 0) for x, y in _ORIENTATIONS)
    edges = np.sqrt(np.dstack([cv2.GaussianBlur(each, (0, 0), _POOLING) for each in rises]))
    color = cv2.GaussianBlur(small, (0, 0), _POOLING) + _DARK
    chromaticity = color / color.sum(axis=2, keepdims=True)

    reach = _POOL_OFFSETS.max()
    rows, columns = np.mgrid[tuple(slice(reach, s - reach, _SPACING) for s in grey.shape)]
    rows, columns = rows.reshape(-1, 1, 1), columns.reshape(-1, 1, 1)
    pools = rows + _POOL_OFFSETS[:, None], columns + _POOL_OFFSETS
    shape, tint = edges[pools], chromaticity[pools]
    shape = (shape - shape.mean(axis=(1, 2, 3), keepdims=True)).reshape(len(rows), -1)
    tint = (tint - tint.mean(axis=(1, 2), keepdims=True)).reshape(len(rows), -1)
    descriptors = _unit(np.hstack([_unit(shape), _COLOR_WEIGHT * _unit(tint, _GREY)]))
    return Features(2 * np.hstack([columns[:, 0], rows[:, 0]]) + 0.5, descriptors)


def matches(first: Array, second: Array, is_dense: bool) -> tuple[Array, Array]:
    """Indices into two arrays of descriptors, of the pairs that are each other's nearest."""
    if min(len(first), len(second)) < 2:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    similarity = first @ second.T
    own, nearest = np.arange(len(first)), similarity.argmax(axis=1)
    best = similarity[own, nearest]
    is_kept = (best >= similarity.max(axis=0)[nearest]) & (best > 0)
    if not is_dense:  # on a grid, the second nearest is only the nearest's neighbour
        similarity[own, nearest] = -1
        is_kept &= 1 - best < _SIFT_RATIO**2 * (1 - similarity.max(axis=1))
    return own[is_kept], nearest[is_kept]


def _unit(vectors: Array, floor: float = 1e-6) -> Array:
    return vectors / (np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + floor)
