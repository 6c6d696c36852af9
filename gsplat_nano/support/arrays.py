"""Validates callers' numbers and arrays, and has small helpers for arrays."""

from __future__ import annotations

import numbers
import reprlib
from typing import Any, Iterator, Sequence, TypeVar, cast

import numpy as np

from ..errors import SplatError

Array = np.ndarray
ArrayLike = Any

_LARGEST = float(np.finfo(np.float32).max)  # the kernels take float32

_Array = TypeVar("_Array", bound=Array)
_Item = TypeVar("_Item")


def finite_array(
    name: str, values: ArrayLike, shape: tuple[int | None, ...], dtype: type = np.float32
) -> Array:
    """A private copy of `values`, of the given shape (None is any length) and all finite."""
    array = number_array(name, values, shape, dtype)
    if not np.isfinite(array).all():
        raise SplatError(f"{name} holds NaN or infinity. Remove or replace those values.")
    return array


def direction(name: str, values: ArrayLike) -> Array:
    """Three float64 numbers, not all zero."""
    if isinstance(values, str):  # as a command takes it
        raise SplatError(f"{name} must be three numbers, such as (0, 0, 1) for z, not {values!r}.")
    vector = finite_array(name, values, (3,), np.float64)
    if not vector.any():
        raise SplatError(f"{name} must be a direction, not (0, 0, 0).")
    return vector


def number_array(name: str, values: ArrayLike, shape: tuple[int | None, ...], dtype: type) -> Array:
    """Like `finite_array`, but it may hold NaN and infinity."""
    try:
        with np.errstate(over="ignore"):  # what overflows becomes infinity
            array: Array = np.array(values, dtype=dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise SplatError(f"{name} must be numbers of shape {_described(shape)}: {error}") from None
    if array.shape == (0,) and not shape[0]:
        return array.reshape([0] + [side or 1 for side in shape[1:]])
    check_shape(name, array.shape, shape)
    return array


def check_shape(name: str, shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> None:
    if len(shape) != len(wanted) or any(w not in (None, side) for w, side in zip(wanted, shape)):
        raise SplatError(f"{name} must have shape {_described(wanted)}, not {shape}.")


def _described(shape: tuple[int | None, ...]) -> str:
    return "(" + ", ".join("N" if side is None else str(side) for side in shape) + ")"


def finite_number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not abs(cast(float, value)) <= _LARGEST:
        raise SplatError(f"{name} must be a finite number, not {reprlib.repr(value)}.")
    return float(value)


def positive_number(name: str, value: object) -> float:
    number = finite_number(name, value)
    if number <= 0:
        raise SplatError(f"{name} must be above zero, not {value!r}.")
    return number


def whole_number(name: str, value: object) -> int:
    """A count: 1 or more."""
    number = finite_number(name, value)
    if isinstance(value, bool) or not number.is_integer() or number < 1:
        raise SplatError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(number)


def read_only(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


def lengths(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(lengths(vectors), 1e-20)[..., None]


def row_slices(count: int, size: int = 8192) -> Iterator[slice]:
    """`count` rows in batches, whose temporaries are small and stay in the processor's cache."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def evenly_spaced(items: Sequence[_Item], count: int) -> list[_Item]:
    """At most `count` of them, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
