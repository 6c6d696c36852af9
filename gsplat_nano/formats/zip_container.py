"""A zip file as storage, for the formats that are one."""

from __future__ import annotations

import io
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZipFile

from .stored import CUT_OFF, Unreadable, damaged_if

MAGIC = b"PK\x03\x04"


def open_zip(file: BinaryIO) -> ZipFile:
    with damaged_if(Exception):  # zipfile raises a dozen unrelated types
        return ZipFile(file)


def open_member(archive: ZipFile, name: str) -> IO[bytes]:
    if name not in archive.namelist():
        raise Unreadable(f"lacks its part {name!r}. {CUT_OFF}")
    method = archive.getinfo(name).compress_type
    if method not in (ZIP_STORED, ZIP_DEFLATED, ZIP_LZMA):  # 4 kB of bzip2 can hold gigabytes
        raise Unreadable("uses a zip method other than deflate or LZMA. Zip it again.")
    with damaged_if(Exception):
        member = archive.open(name)
    return io.BufferedReader(_SmallReads(member)) if method == ZIP_LZMA else member


class _SmallReads(io.RawIOBase):
    """Asked for n bytes of LZMA, zipfile unpacks n packed bytes, whatever they grow to."""

    def __init__(self, member: IO[bytes]) -> None:
        self._member = member

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._member.read(min(len(buffer), 4096))
        buffer[: len(data)] = data
        return len(data)
