"""Picks sharp, well-spaced frames.

Spacing goes by how far the picture has moved, not by time: a pause gives one frame, and a quick
turn gives many. Of each stretch of that travel, the sharpest frame is kept.
"""

from __future__ import annotations

from typing import Iterable, NamedTuple

import numpy as np
from PIL import Image

from ...support.arrays import Array

SURVEY_SIDE = 640  # frames are measured at this size

# Travel is in sides of the picture.
_SPACING = 0.06
_CLOSEST_SPACING = 0.01  # of a short clip, which should still give _ENOUGH_FRAMES
_ENOUGH_FRAMES = 40
_TILE, _TILES_ACROSS = 64, 4
_ANCHOR_REACH = 0.02  # motion is measured from an anchor frame, so that slow motion adds up
_BLANK = 1.5  # grey levels; a tile that deviates less is taken to hold only noise
_LEAST_COHERENCE = 0.4  # below it, a tile has moved farther than can be measured


class Detail(NamedTuple):
    """The RMS of the Laplacian at two scales, in grey levels. Blur removes the fine one first."""

    fine: float
    coarse: float


class Survey(NamedTuple):
    travel: Array  # for each frame, from the first
    sharpness: Array


def survey(images: Iterable[Array]) -> Survey:
    travel, sharpness = [], []
    anchor, anchor_travel = None, 0.0
    for image in images:
        grey = _grey(image)
        tiles = _tile_spectra(grey)
        shift = 0.0 if anchor is None else _shift(anchor, tiles)
        travel.append(anchor_travel + shift)
        sharpness.append(_laplacian_rms(grey))
        if anchor is None or shift >= _ANCHOR_REACH:
            anchor, anchor_travel = tiles, travel[-1]
    return Survey(np.maximum.accumulate(travel), np.array(sharpness))


def keyframes(frames: Survey, most: int) -> list[int]:
    """The indices of at most `most` frames."""
    total = frames.travel[-1]
    count = max(total / _SPACING, min(_ENOUGH_FRAMES, total / _CLOSEST_SPACING))
    place = frames.travel / max(total, 1e-9) * min(most - 1, int(count))
    stretch = np.rint(place)
    # Of equally sharp frames the middle one wins, so that two picks are seldom side by side.
    score = frames.sharpness * (1 - 0.4 * (place - stretch) ** 2)
    members = np.split(np.arange(len(place)), np.flatnonzero(np.diff(stretch)) + 1)
    return [int(indices[np.argmax(score[indices])]) for indices in members]


def detail_of(image: Array) -> Detail:
    grey = _grey(image)
    return Detail(_laplacian_rms(grey), _laplacian_rms(grey.reduce(8)))


def _grey(image: Array) -> Image.Image:
    grey = Image.fromarray(image).convert("L")
    grey.thumbnail((SURVEY_SIDE, SURVEY_SIDE))
    return grey


def _laplacian_rms(grey: Image.Image) -> float:
    levels = np.pad(np.asarray(grey, np.float32), 1, "edge")
    around = levels[:-2, 1:-1] + levels[2:, 1:-1] + levels[1:-1, :-2] + levels[1:-1, 2:]
    return float((around - 4 * levels[1:-1, 1:-1]).std())


def _tile_spectra(grey: Image.Image) -> Array:
    side = _TILE * _TILES_ACROSS
    levels = np.asarray(grey.resize((side, side), Image.Resampling.BILINEAR), np.float32)
    grid = levels.reshape(_TILES_ACROSS, _TILE, _TILES_ACROSS, _TILE).swapaxes(1, 2)
    tiles = grid.reshape(-1, _TILE, _TILE)
    tiles = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    tiles[tiles.std(axis=(1, 2)) < _BLANK] = 0
    return np.fft.rfft2(tiles * np.outer(np.hanning(_TILE), np.hanning(_TILE)))


def _shift(first: Array, second: Array) -> float:
    """The median over the tiles with most texture, each by phase correlation.

    Tiles see a walk forwards or round an object, where the picture as a whole does not shift.
    """
    cross = first * second.conj()
    strength = np.sqrt(np.abs(cross))
    texture = np.fft.irfft2(strength)[:, 0, 0]  # the height of a perfect match
    textured = np.flatnonzero((texture > 0) & (texture >= np.median(texture)))
    if not len(textured):
        return 0
    # Whitened only by half, or noise would count as much as texture.
    correlation = np.fft.irfft2(cross / (strength + 1e-9))[textured].reshape(len(textured), -1)
    peaks = np.array(np.divmod(correlation.argmax(axis=1), _TILE))
    shifts = np.hypot(*np.minimum(peaks, _TILE - peaks)) / (_TILE * _TILES_ACROSS)
    is_lost = correlation.max(axis=1) < _LEAST_COHERENCE * texture[textured]
    return float(np.median(np.where(is_lost, 2 * _SPACING, shifts)))
