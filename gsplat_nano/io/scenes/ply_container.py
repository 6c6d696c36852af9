"""The PLY container: named tables of numbers, with no knowledge of splats.

plyfile parses and composes the header. The rows are read here, a batch at a time: plyfile would
map or hold the whole file, and trusts the counts that it declares.
"""

from __future__ import annotations

import io
import re
from functools import lru_cache
from itertools import islice
from typing import Any, BinaryIO, Iterable, Iterator, NamedTuple, Sequence

import numpy as np
import plyfile

from ...support.arrays import Array, row_slices
from .stored import CUT_OFF, Unreadable, read_records

MAGIC = re.compile(rb"(\xef\xbb\xbf)?ply[ \t]*[\r\n]")
_MAX_HEADER_BYTES = 1 << 20
_MAX_TEXT_BYTES_PER_VALUE = 100


class PlyFile:
    """An open PLY file whose declared counts fit its size."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        lines, self.body_start = _header_lines(file.read(_MAX_HEADER_BYTES))
        self.comments = tuple(line[8:].strip() for line in lines if line.startswith("comment"))
        self._header, self.counts = _parse_header(lines)
        self.is_text = self._header.text
        declared_size = self.body_start + sum(
            count * self._min_row_bytes(name) for name, count in self.counts.items()
        )
        if declared_size > self.size + self.is_text:  # the last line may lack its newline
            raise Unreadable(
                f"has {self.size:,} bytes, but its header declares {declared_size:,} "
                f"({self.counts.get('vertex', 0):,} vertices). {CUT_OFF}"
            )

    def columns(self, element: str) -> tuple[str, ...]:
        if element not in self.counts:
            return ()
        return tuple(column.name for column in self._header[element].properties)

    def dtype(self, element: str) -> np.dtype:
        dtype: np.dtype = self._header[element].dtype(self._header.byte_order)
        return dtype

    def batches(self, element: str) -> Iterator[Array]:
        """The element's rows as records. Several elements may be read side by side."""
        dtype = self.dtype(element)
        if dtype.hasobject:
            raise Unreadable(f"has a list among its {element} columns, which no splat file has.")
        position = self._start_of(element)
        for rows in row_slices(self.counts[element]):
            self._file.seek(position)
            count = rows.stop - rows.start
            if self.is_text:
                records = self._text_rows(dtype, count)
            else:
                records = read_records(self._file, dtype, count)
            position = self._file.tell()
            yield records

    def _text_rows(self, dtype: np.dtype, count: int) -> Array:
        lines = list(islice(self._lines(len(dtype.descr)), count))
        if len(lines) < count:
            raise Unreadable(f"ends before its last splat. {CUT_OFF}")
        try:
            return np.loadtxt([line.decode("ascii") for line in lines], dtype, None, ndmin=1)
        except ValueError as error:
            cause = re.split(r" at row|;", str(error))[0][:200]  # numpy's row is within the batch
            raise Unreadable(
                f"has a row that does not fit its header: {cause}. {CUT_OFF}"
            ) from None

    def _lines(self, values: int | None = None) -> Iterator[bytes]:
        limit = _MAX_HEADER_BYTES if values is None else values * _MAX_TEXT_BYTES_PER_VALUE
        while line := self._file.readline(limit):
            if len(line) == limit:
                raise Unreadable(f"has a line of over {limit:,} characters. {CUT_OFF}")
            if not line.isspace():
                yield line

    def _min_row_bytes(self, element: str) -> int:
        columns = self._header[element].properties
        if self.is_text:
            return 2 * len(columns)
        return sum(np.dtype(getattr(c, "len_dtype", c.val_dtype)).itemsize for c in columns)

    def _start_of(self, element: str) -> int:
        self._file.seek(self.body_start)
        for name in list(self.counts)[: list(self.counts).index(element)]:
            if self.is_text and self.columns(name):
                for _ in islice(self._lines(), self.counts[name]):
                    pass
            elif self.dtype(name).hasobject:
                self._skip_lists(name)
            else:
                self._file.seek(self.counts[name] * self._min_row_bytes(name), io.SEEK_CUR)
        return self._file.tell()

    def _skip_lists(self, element: str) -> None:
        """Rows that hold lists vary in length, so each must be measured."""
        sizes = [
            (np.dtype(getattr(c, "len_dtype", "V0")).itemsize, np.dtype(c.val_dtype).itemsize)
            for c in self._header[element].properties
        ]
        is_big_endian = self._header.byte_order == ">"
        for _ in range(self.counts[element]):
            for length_size, value_size in sizes:
                prefix = self._file.read(length_size)
                length = int.from_bytes(prefix, "big" if is_big_endian else "little")
                self._file.seek((length if length_size else 1) * value_size, io.SEEK_CUR)


def _header_lines(start: bytes) -> tuple[list[str], int]:
    """The header's lines that are not blank, and where the body starts."""
    end = re.search(rb"\nend_header[ \t]*\r?\n", start)
    if not end:
        raise Unreadable(f"has no end_header in its first {len(start):,} bytes. {CUT_OFF}")
    lines = start[: end.end()].decode("utf-8-sig", "replace").split("\n")
    return [line.strip() for line in lines if line.strip()], end.end()


def _parse_header(lines: list[str]) -> tuple[plyfile.PlyData, dict[str, int]]:
    """Shows plyfile the header with every count at zero, so that it reads no row."""
    counts, emptied = {}, []
    for line in lines:
        if element := re.fullmatch(r"element\s+(\S+)\s+(\d{1,30})", line):
            counts[element[1]] = int(element[2])
            emptied.append(f"element {element[1]} 0\n")
        elif line.startswith("element"):
            raise Unreadable(f"has a damaged PLY header: {line[:80]!r} gives no count.")
        elif not line.startswith(("comment", "obj_info")):
            emptied.append(f"{line}\n")
    try:
        return plyfile.PlyData.read(io.BytesIO("".join(emptied).encode("ascii"))), counts
    except (plyfile.PlyParseError, ValueError) as error:
        cause = getattr(error, "message", error)  # its line numbers skip the comments
        raise Unreadable(f"has a damaged PLY header: {cause}.") from None


def take(records: Array, names: Sequence[str], dtype: type = np.float32) -> Array:
    """The named columns side by side."""
    indices = _table_indices(records.dtype, tuple(names), np.dtype(dtype))
    if indices is None:
        return np.stack([records[name] for name in names], axis=1).astype(dtype, copy=False)
    return records.view(dtype).reshape(len(records), -1).take(indices, axis=1, mode="wrap")


@lru_cache(maxsize=32)
def _table_indices(record: np.dtype, names: tuple[str, ...], cell: np.dtype) -> Array | None:
    """The columns' indices if the records can be viewed as a 2D array, which is far quicker."""
    fields: Any = record.fields
    types, offsets = zip(*(fields[name][:2] for name in names))
    if set(types) != {cell} or np.mod([*offsets, record.itemsize], cell.itemsize).any():
        return None
    return np.array(offsets) // cell.itemsize


class Element(NamedTuple):
    """A table to write."""

    record: np.dtype
    length: int
    batches: Iterable[Array]


def write_elements(file: BinaryIO, comments: Iterable[str], elements: dict[str, Element]) -> None:
    write_header(file, comments, {name: each[:2] for name, each in elements.items()})
    for element in elements.values():
        for records in element.batches:
            file.write(records.view(np.uint8).data)


def write_header(
    file: BinaryIO, comments: Iterable[str], elements: dict[str, tuple[np.dtype, int]]
) -> None:
    """Starts a little-endian file. `elements` gives each one's record type and count."""
    described = [
        plyfile.PlyElement.describe(np.broadcast_to(np.zeros((), dtype), count), name)
        for name, (dtype, count) in elements.items()
    ]
    header = plyfile.PlyData(described, byte_order="<", comments=comments).header
    file.write(f"{header}\n".encode("ascii"))
