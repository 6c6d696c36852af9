"""Arrays that are mapped from files, and ways to read them without keeping them in memory."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
from pathlib import Path
from typing import IO, Any, Iterator

import numpy as np

from .arrays import Array, row_slices

_HUGE_PAGE = 2 << 20  # a page fault may also map its neighbours, up to this many bytes
_PARTS = 16


class _SharedMapping(mmap.mmap):
    """Its file has every change, so its pages can be dropped. That is not so of all mappings."""


def mapped_bytes(file: IO[bytes], access: int = mmap.ACCESS_READ) -> Array:
    """The whole file. The array stays valid after the file is closed."""
    mapping = _SharedMapping(file.fileno(), 0, access=access)
    return np.ndarray(len(mapping), np.uint8, mapping)


def temporary_array(folder: Path, shape: int | tuple[int, ...], dtype: Any) -> Array:
    """Like `np.zeros`, but on disk. Its file has no name, so it goes however the process ends."""
    row = np.dtype(dtype)
    sides = (*np.atleast_1d(shape).tolist(), *row.shape)
    size = math.prod(sides) * row.base.itemsize
    if not size:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # or a full disk would kill the process later
                os.posix_fallocate(file.fileno(), 0, size)
            return mapped_bytes(file, mmap.ACCESS_WRITE).view(row.base).reshape(sides)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None


def paged_slices(*arrays: Array, size: int = 65_536) -> Iterator[slice]:
    """`row_slices` for arrays of one length, which releases each slice's pages after its turn."""
    for rows in row_slices(len(arrays[0]), size):
        yield rows
        release_pages(*(array[rows] for array in arrays))


def take_rows(array: Array, rows: Array) -> Array:
    """`array.take(rows, axis=0)`. Ascending rows of a mapped array keep little of it in memory."""
    if not isinstance(_whole(array).base, _SharedMapping):
        return array.take(rows, axis=0)
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for part in row_slices(len(rows), len(rows) // _PARTS + 1):
        taken[part] = array.take(rows[part], axis=0)
        release_pages(array)
    return taken


def every_nth(array: Array, step: int) -> Array:
    """`array[::step]`. A mapped array's rows are copied, so that its pages need not stay."""
    if not isinstance(_whole(array).base, _SharedMapping):
        return array[::step]
    return take_rows(array, np.arange(0, len(array), step))


def release_pages(*arrays: Array) -> None:
    """Takes mapped arrays, or slices of them, out of the process's memory until their next use.

    Their values stay the same. Other arrays are left alone.
    """
    for array in arrays:
        whole = _whole(array)
        if isinstance(whole.base, _SharedMapping) and array.size:
            start = array.ctypes.data - whole.ctypes.data
            before = min(start, _HUGE_PAGE + start % mmap.PAGESIZE)
            length = before + len(array) * abs(array.strides[0])
            whole.base.madvise(mmap.MADV_DONTNEED, start - before, length)


def _whole(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array
