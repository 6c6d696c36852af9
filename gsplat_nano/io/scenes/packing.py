"""Bit fields, and the "smallest three" encoding of quaternions, for the compact formats."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...support.arrays import Array

# Row i: the components that are stored when component i is left out.
_KEPT = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])


def unpack_bits(words: Array, widths: tuple[int, ...]) -> Array:
    """The (fields, N) bit fields of 32-bit words, the highest first."""
    fields = np.ascontiguousarray(words, np.uint32).view(np.int32) >> _shifts(widths)
    fields &= largest_values(widths)
    return fields


def pack_bits(fields: Array, widths: tuple[int, ...]) -> Array:
    return np.bitwise_or.reduce(fields.astype(np.int32) << _shifts(widths), axis=0).view(np.uint32)


@lru_cache
def largest_values(widths: tuple[int, ...]) -> Array:
    return (1 << np.array(widths, np.int32)[:, None]) - 1


@lru_cache
def _shifts(widths: tuple[int, ...]) -> Array:
    return 32 - np.cumsum(widths, dtype=np.int32)[:, None]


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
    # Quicker than np.where, whose branches the CPU could not predict here.
    is_0, is_1, is_2, is_3 = ((largest == i).astype(np.float32) for i in range(4))
    components = [
        is_0 * root + (1 - is_0) * a,
        is_0 * a + is_1 * root + (is_2 + is_3) * b,
        (is_0 + is_1) * b + is_2 * root + is_3 * c,
        (1 - is_3) * c + is_3 * root,
    ]
    return np.array(components).T
