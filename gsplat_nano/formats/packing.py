"""Small numbers in few bits, as the compact formats store them."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from ..arrays import Array

# Row i: the components that are stored when component i is left out.
_KEPT = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])


def unpack_bits(words: Array, widths: Sequence[int]) -> Array:
    """The (fields, N) bit fields of 32-bit words, the highest first."""
    masks = (1 << np.array(widths, np.uint32)[:, None]) - 1
    return (np.ascontiguousarray(words, np.uint32) >> _shifts(widths)[:, None]) & masks


def pack_bits(fields: Array, widths: Sequence[int]) -> Array:
    return np.bitwise_or.reduce(fields.astype(np.uint32) << _shifts(widths)[:, None], axis=0)


def _shifts(widths: Sequence[int]) -> Array:
    return (32 - np.cumsum(widths)).astype(np.uint32)


def to_bytes(values: Array) -> Array:
    return np.rint(np.clip(values, 0, 255)).astype(np.uint8)


def drop_largest(quats: Array) -> tuple[Array, Array]:
    """Each unit quaternion's largest component's index, and the (3, N) others, scaled to ±1."""
    largest = np.abs(quats).argmax(axis=1)
    sign = np.sign(np.take_along_axis(quats, largest[:, None], axis=1))
    others = np.take_along_axis(quats, _KEPT[largest], axis=1) * sign * 2**0.5
    return largest, np.clip(others.T, -1, 1)


def restore_largest(largest: Array, others: Array) -> Array:
    """The inverse of `drop_largest`."""
    a, b, c = others * np.float32(0.5**0.5)
    root = np.sqrt(np.maximum(0, 1 - a * a - b * b - c * c))
    starts = np.arange(0, 4 * len(root), 4)
    quats = np.empty(4 * len(root), np.float32)
    quats[starts + largest] = root
    for place, values in enumerate((a, b, c)):
        quats[starts + place + (largest <= place)] = values
    return quats.reshape(-1, 4)
