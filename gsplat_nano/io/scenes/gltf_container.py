"""glTF's two containers, and the buffers that they hold or name.

A .gltf is JSON. A .glb is the same JSON and then one buffer.
"""

from __future__ import annotations

import base64
import io
import json
import os
import re
import struct
from pathlib import Path
from typing import Any, BinaryIO, Callable, NamedTuple
from urllib.parse import unquote

from ...support import memory
from ..sources import Source
from .neighbours import neighbour
from .stored import CUT_OFF, Unreadable, damaged_if

MAGIC = b"glTF"
MAX_GLB_BYTES = 2**32 - 1

_HEADER = struct.Struct("<4sIII4s")  # magic, version, size; and the JSON chunk's size and type
_CHUNK = struct.Struct("<I4s")
_JSON, _BINARY = b"JSON", b"BIN\0"
_MAX_JSON_VALUES = 1_000_000  # not a limit on bytes, since the JSON may hold the buffers
_JSON_COPIES = 4  # while it is parsed and its buffers are decoded
_MAX_PATH_BYTES = 250


class Span(NamedTuple):
    """A range of bytes in a buffer."""

    read_at: Callable[[int, int], bytes]  # takes a start and a size
    start: int
    size: int

    def part(self, start: Any, size: Any) -> Span:
        if whole(start) + whole(size) > self.size:
            raise Unreadable(f"has data that reaches past the end of its buffer. {CUT_OFF}")
        return Span(self.read_at, self.start + start, size)

    def read(self) -> bytes:
        data = self.read_at(self.start, self.size)
        if len(data) < self.size:
            raise Unreadable(f"ends before its last splat. {CUT_OFF}")
        return data


def whole(number: Any) -> int:
    """A count, offset or index from the JSON."""
    if type(number) is not int or number < 0:
        raise ValueError(f"{number!r:.30} is not a count or an index")
    return number


class GltfFile:
    def __init__(self, file: BinaryIO, source: Source) -> None:
        text, self._binary = _chunks(_span_of(file))
        self.json: Any = _parsed(text)
        self.size = file.seek(0, io.SEEK_END)  # grows by each other file that is used
        self._source = source
        self._buffers: dict[str, Span] = {}

    def entry(self, kind: str, index: Any) -> Any:
        return self.json[kind][whole(index)]

    def buffer_view(self, index: Any) -> Span:
        view = self.entry("bufferViews", index)
        uri = self.entry("buffers", view["buffer"]).get("uri")
        if uri is not None and uri not in self._buffers:
            self._buffers[uri] = self._open_buffer(uri)
        buffer = self._binary if uri is None else self._buffers[uri]
        return buffer.part(view.get("byteOffset", 0), view["byteLength"])

    def _open_buffer(self, uri: str) -> Span:
        if uri[:5].lower() == "data:":
            return _span_of(io.BytesIO(base64.b64decode(uri.partition(";base64,")[2])))
        path = _file_in_folder(self._source, uri)

        def read_at(start: int, size: int) -> bytes:
            with path.open("rb") as file:
                return _span_of(file).read_at(start, size)

        self.size += (size := path.stat().st_size)
        return Span(read_at, 0, size)


def _span_of(file: BinaryIO) -> Span:
    def read_at(start: int, size: int) -> bytes:
        file.seek(start)
        return file.read(size)

    return Span(read_at, 0, file.seek(0, io.SEEK_END))


def _chunks(file: Span) -> tuple[Span, Span]:
    """The JSON and the binary buffer, which may be empty."""
    nothing = file.part(0, 0)
    if file.read_at(0, len(MAGIC)) != MAGIC:
        return file, nothing
    _, version, size, text_size, kind = _HEADER.unpack(file.part(0, _HEADER.size).read())
    if version != 2:
        raise Unreadable(f"is glTF version {version}. Export it as version 2.")
    if kind != _JSON or size > file.size:
        raise Unreadable(f"has {file.size:,} bytes and a header that does not fit them. {CUT_OFF}")
    text, end = file.part(_HEADER.size, text_size), _HEADER.size + text_size
    if end >= size:
        return text, nothing
    binary_size, kind = _CHUNK.unpack(file.part(end, _CHUNK.size).read())
    return text, file.part(end + _CHUNK.size, binary_size) if kind == _BINARY else nothing


def _parsed(span: Span) -> Any:
    if _JSON_COPIES * span.size > memory.free_bytes():
        raise Unreadable("has more JSON than fits in the free memory. Export it as .glb.")
    text = span.read()
    if sum(map(text.count, (b",", b"[", b"{"))) > _MAX_JSON_VALUES:
        raise Unreadable(f"has over {_MAX_JSON_VALUES:,} values in its JSON. Export fewer objects.")
    with damaged_if(ValueError, RecursionError):
        return json.loads(text.rstrip(b"\0"))  # some writers pad it with zeros, not spaces


def _file_in_folder(source: Source, uri: str) -> Path:
    """A glTF file must not make us read the user's other files, or call another server."""
    name = unquote(uri).replace("\\", "/")
    is_plain = name.isprintable() and len(name.encode()) <= _MAX_PATH_BYTES
    if is_plain and name and not re.match(r"/|[^/]*:", name) and ".." not in name.split("/"):
        found = neighbour(source, name)
        is_on_disk = found.path == found.address.location  # and not a copy in the cache
        folder = Path(os.path.realpath(source.path.parent))
        if not is_on_disk or folder in Path(os.path.realpath(found.path)).parents:
            return found.path
    shown = re.sub(r"//[^/]*@|\?.*", "", uri[:1000])  # a URL may hold a password
    raise Unreadable(
        f"names the buffer {shown!r:.100}, which is not a file in its own folder or below it. "
        "Copy the buffer there, or export the scene as .glb."
    )


def glb_start(document: dict[str, Any], binary_size: int) -> bytes:
    """All that comes before the buffer, whose size must be a multiple of 4."""
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = _HEADER.size + len(text) + _CHUNK.size + binary_size
    return _HEADER.pack(MAGIC, 2, size, len(text), _JSON) + text + _CHUNK.pack(binary_size, _BINARY)
