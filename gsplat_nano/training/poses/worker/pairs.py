"""Chooses the pairs of pictures to match. All pairs would take time in the square of the count."""

from __future__ import annotations

from itertools import combinations
from typing import Callable

import numpy as np

from ....support.arrays import Array, unit

_NEXT_IN_ORDER = 5
_MOST_ALIKE = 12  # these close a loop, and join photographs that are in no order
_ALL_PAIRS_UP_TO = 2 * (_NEXT_IN_ORDER + _MOST_ALIKE)
_WORDS = 64
_VOCABULARY_SAMPLE = 30_000


def pairs_to_match(count: int, descriptors_of: Callable[[int], Array]) -> list[tuple[int, int]]:
    if count <= _ALL_PAIRS_UP_TO:
        return list(combinations(range(count), 2))
    words = _vocabulary(count, descriptors_of)
    summaries = np.array([_vlad(descriptors_of(index), words) for index in range(count)])
    pairs = set()
    for index, likeness in enumerate(summaries @ summaries.T):
        neighbours = range(max(0, index - _NEXT_IN_ORDER), min(count, index + _NEXT_IN_ORDER + 1))
        likeness[neighbours] = -np.inf
        others = [*neighbours, *np.argsort(likeness)[-_MOST_ALIKE:].tolist()]
        pairs |= {(min(index, other), max(index, other)) for other in others if other != index}
    return sorted(pairs)


def _vocabulary(count: int, descriptors_of: Callable[[int], Array]) -> Array:
    """Learned from these pictures, since COLMAP would have to download its vocabulary tree."""
    from scipy.cluster.vq import kmeans2

    rng, share = np.random.default_rng(0), _VOCABULARY_SAMPLE // count + 1
    sample = np.vstack([rng.permutation(descriptors_of(index))[:share] for index in range(count)])
    sample = rng.permutation(sample).astype(np.float32)
    if len(sample) < _WORDS:  # the pictures are blank
        return np.zeros((1, sample.shape[1]), np.float32)
    return kmeans2(sample, sample[:_WORDS], minit="matrix")[0]


def _vlad(descriptors: Array, words: Array) -> Array:
    """VLAD (Jégou et al. 2010): for each word, the mean direction to its descriptors."""
    features = descriptors.astype(np.float32)
    nearest = np.argmax(features @ words.T - (words**2).sum(axis=1) / 2, axis=1)
    residuals = np.eye(len(words), dtype=np.float32)[nearest].T @ (features - words[nearest])
    return unit(unit(residuals).ravel())
