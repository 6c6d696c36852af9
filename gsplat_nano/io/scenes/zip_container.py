"""The zip container, which SOG and .npz files use."""

from __future__ import annotations

import io
from pathlib import Path
from typing import IO, Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_LZMA, ZIP_STORED, ZipFile

from .non_scenes import known_by_name
from .stored import CUT_OFF, Unreadable, damaged_if

MAGIC = b"PK\x03\x04"
SOG_META = "meta.json"

_SCENE_SUFFIXES = (".ply", ".splat", ".spz", ".sog", ".glb", ".gltf")


def open_zip(file: BinaryIO) -> ZipFile:
    with damaged_if(Exception):  # zipfile raises a dozen unrelated types
        return ZipFile(file)


def is_sog(archive: ZipFile) -> bool:
    """Other archives have a meta.json too, but hold more than pictures beside it."""
    names = [name.lower() for name in archive.namelist()]
    has_other_scene = any(name.endswith(_SCENE_SUFFIXES) for name in names)
    return SOG_META in archive.namelist() and not has_other_scene


def is_npz(archive: ZipFile) -> bool:
    return {name[-4:] for name in archive.namelist()} == {".npy"}


def is_plain_archive(path: Path) -> bool:
    """Whether the file is a valid zip of a folder, and not a SOG, an .npz or the like."""
    if not path.is_file() or known_by_name(path.name):
        return False
    with path.open("rb") as file:
        try:
            archive = open_zip(file) if file.read(2) == MAGIC[:2] else None
        except Unreadable:  # which the reader will report
            return False
        return archive is not None and not (is_sog(archive) or is_npz(archive))


def open_member(archive: ZipFile, name: str) -> IO[bytes]:
    if name not in archive.NameToInfo:
        spellings = [own for own in archive.namelist() if own.casefold() == name.casefold()]
        if len(spellings) != 1:
            raise Unreadable(f"lacks its part {name!r}. {CUT_OFF}")
        name = spellings[0]
    method = archive.getinfo(name).compress_type
    if method not in (ZIP_STORED, ZIP_DEFLATED, ZIP_LZMA):  # 4 kB of bzip2 can hold gigabytes
        raise Unreadable("uses a zip method other than deflate or LZMA. Zip it again.")
    with damaged_if(Exception):
        member = archive.open(name)
    return io.BufferedReader(_SmallReads(member)) if method == ZIP_LZMA else member


class _SmallReads(io.RawIOBase):
    """Bounds memory: zipfile's read(n) unpacks n bytes of LZMA, however large the result is."""

    def __init__(self, member: IO[bytes]) -> None:
        self._member = member

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._member.read(min(len(buffer), 4096))
        buffer[: len(data)] = data
        return len(data)
