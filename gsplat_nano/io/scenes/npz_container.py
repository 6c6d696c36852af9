"""numpy's .npz: named arrays in a zip, with no knowledge of splats. Nothing is ever unpickled."""

from __future__ import annotations

import math
import struct
from typing import IO, Iterator, Mapping
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from ...support import memory
from ...support.arrays import Array, row_slices
from ...support.paging import paged_slices
from .stored import CUT_OFF, Unreadable, damaged_if, read_records
from .zip_container import open_member

_ALIGNMENT = 64  # to which numpy pads an array's header
# A member's header in the zip, of which only the lengths of its name and extra fields are read.
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HHH")  # Android's zipalign: an id, a length and the alignment
_PADDING_ID = 0xD935


def names_in(archive: ZipFile) -> set[str]:
    return {name[: -len(".npy")] for name in archive.namelist()}


class Table:
    """One array, of which only the header has been read."""

    def __init__(self, archive: ZipFile, name: str, kinds: str = "fiub") -> None:
        self._archive, self._name, self._member = archive, name, f"{name}.npy"
        if self._member not in archive.NameToInfo:
            raise Unreadable(f"lacks the array {name}. {CUT_OFF}")
        with open_member(archive, self._member) as stream, damaged_if(Exception):
            self.shape, self._is_fortran_order, self.dtype = _read_header(stream)
        if self.dtype.kind not in kinds:
            wanted = {"fiub": "numbers", "iu": "integers", "S": "bytes"}[kinds]
            raise Unreadable(f"holds {name} as {self.dtype}. Save it as an array of {wanted}.")

    def require(self, *shapes: tuple[int, ...]) -> Table:
        """Refuses any shape but these."""
        if self.shape not in shapes:
            allowed = " or ".join(map(str, shapes))
            raise Unreadable(
                f"holds {self._name} of shape {self.shape}, where it must be {allowed}."
            )
        return self

    def batches(self) -> Iterator[Array]:
        """The rows, a few at a time."""
        count, *row = self.shape or (1,)
        with open_member(self._archive, self._member) as stream, damaged_if(Exception):
            _read_header(stream)
            if self._is_fortran_order:
                values = read_records(stream, self.dtype, math.prod(self.shape))
                whole = values.reshape((count, *row), order="F")
                yield from (whole[rows] for rows in row_slices(count))
                return
            for rows in row_slices(count):
                size = (rows.stop - rows.start) * math.prod(row)
                yield read_records(stream, self.dtype, size).reshape(-1, *row)

    def read(self) -> Array:
        """A copy of the whole array."""
        if math.prod(self.shape) * self.dtype.itemsize > memory.free_bytes():
            raise MemoryError
        whole = np.empty(self.shape or 1, self.dtype)
        for rows, values in zip(row_slices(len(whole)), self.batches()):
            whole[rows] = values
        return whole.reshape(self.shape)

    def view_in(self, file_bytes: Array) -> Array | None:
        """The array in the file's own bytes. None if it is not stored as it is in memory."""
        member = self._archive.getinfo(self._member)
        size = math.prod(self.shape) * self.dtype.itemsize
        if member.compress_type != ZIP_STORED or self._is_fortran_order:
            return None
        with self._archive.open(member) as stream:
            _read_header(stream)
            header_bytes = stream.tell()
        start = member.header_offset + _LOCAL_HEADER.size + header_bytes
        start += sum(_LOCAL_HEADER.unpack_from(file_bytes.data, member.header_offset))
        is_whole = header_bytes + size == member.file_size and start + size <= len(file_bytes)
        if not is_whole or start % self.dtype.itemsize:
            return None
        return file_bytes[start : start + size].view(self.dtype).reshape(self.shape)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type."""
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def write_arrays(archive: ZipFile, arrays: Mapping[str, Array]) -> None:
    """As `np.savez`, but each array starts at an aligned place, so that it can be mapped."""
    for name, array in arrays.items():
        member = ZipInfo(f"{name}.npy")
        member.extra = _padding(archive.start_dir + len(member.filename))
        with archive.open(member, "w", force_zip64=True) as stream:
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
            np.lib.format.write_array_header_1_0(stream, header)
            values = np.atleast_1d(array)
            for rows in paged_slices(values):
                stream.write(values[rows].tobytes())


def _padding(other_bytes: int) -> bytes:
    """The extra field that makes a member's header end at an aligned place in the file."""
    fixed = _LOCAL_HEADER.size + _ZIP64_FIELD_BYTES + _PADDING_FIELD.size
    zeros = -(other_bytes + fixed) % _ALIGNMENT
    return _PADDING_FIELD.pack(_PADDING_ID, 2 + zeros, _ALIGNMENT) + bytes(zeros)
