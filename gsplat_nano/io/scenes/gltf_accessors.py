"""glTF's accessors: typed arrays in a buffer, which may be strided, normalised or sparse."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from ...support.arrays import Array
from .gltf_container import GltfFile, Span, whole
from .stored import CUT_OFF, Unreadable

FLOAT, UNSIGNED_BYTE = 5126, 5121
TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}  # by the number of components

_INDEX_TYPES = {UNSIGNED_BYTE: "u1", 5123: "<u2", 5125: "<u4"}
_COMPONENT_TYPES = {**_INDEX_TYPES, 5120: "i1", 5122: "<i2", FLOAT: "<f4"}
_MAX_STRIDE = 252


class _Rows(NamedTuple):
    span: Span
    dtype: np.dtype
    width: int
    stride: int

    def read(self, rows: slice) -> Array:
        count, item = rows.stop - rows.start, self.dtype.itemsize
        size = (count - 1) * self.stride + self.width * item
        data = self.span.part(rows.start * self.stride, size).read()
        return np.ndarray((count, self.width), self.dtype, data, strides=(self.stride, item))


class Accessor:
    """Its layout is checked at once, and its values are read later."""

    def __init__(self, gltf: GltfFile, index: Any, width: int) -> None:
        entry = gltf.entry("accessors", index)
        if entry["type"] != TYPES[width] or not whole(entry["count"]):
            raise ValueError(f"accessor {index} is empty or not a {TYPES[width]}")
        self.count: int = entry["count"]
        self.dtype = np.dtype(_COMPONENT_TYPES[entry["componentType"]])
        self.is_normalised = bool(entry.get("normalized")) and self.dtype.kind != "f"
        self.has_data = "bufferView" in entry or "sparse" in entry
        self._width = width
        self._dense = None  # which stands for zeros
        if "bufferView" in entry:
            self._dense = _rows(gltf, entry, self.count, self.dtype, width)
        self._sparse = None
        if sparse := entry.get("sparse"):
            count, indices = whole(sparse["count"]), sparse["indices"]
            if not 0 < count <= self.count:
                raise ValueError(f"accessor {index} has a wrong count of sparse values")
            self._sparse = (
                slice(0, count),
                _rows(gltf, indices, count, np.dtype(_INDEX_TYPES[indices["componentType"]]), 1),
                _rows(gltf, sparse["values"], count, self.dtype, width),
            )

    def reader(self) -> Callable[[slice], Array]:
        """It gives (rows, components) values. Normalised integers become floats."""
        changed, changes = self._sparse_values()

        def read(rows: slice) -> Array:
            shape = (rows.stop - rows.start, self._width)
            values = self._dense.read(rows) if self._dense else np.zeros(shape, self.dtype)
            if len(changed):
                within = slice(*np.searchsorted(changed, [rows.start, rows.stop]))
                values = values.copy()
                values[changed[within] - rows.start] = changes[within]
            if self.is_normalised:
                return np.maximum(values.astype(np.float32) / np.iinfo(self.dtype).max, -1)
            return values

        return read

    def _sparse_values(self) -> tuple[Array, Array]:
        if not self._sparse:
            return np.empty(0), np.empty(0)
        rows, indices, values = self._sparse
        changed = indices.read(rows)[:, 0].astype(np.int64)
        if (np.diff(changed, append=self.count) <= 0).any():
            raise Unreadable(f"has sparse indices that are out of order or range. {CUT_OFF}")
        return changed, values.read(rows)


def _rows(gltf: GltfFile, entry: Any, count: int, dtype: np.dtype, width: int) -> _Rows:
    row_size = width * dtype.itemsize
    stride = whole(gltf.entry("bufferViews", entry["bufferView"]).get("byteStride") or row_size)
    if not row_size <= stride <= _MAX_STRIDE:
        raise ValueError(f"a stride of {stride} bytes is impossible")
    view = gltf.buffer_view(entry["bufferView"])
    span = view.part(entry.get("byteOffset", 0), (count - 1) * stride + row_size)
    return _Rows(span, dtype, width, stride)
