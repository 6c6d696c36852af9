"""Picks the reader for a file by its content."""

from __future__ import annotations

import io
import re
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from . import compressed_ply, ply, ply_container, splat, spz, stg_ply, zip_container
from .sources import Source
from .stored import Stored, Unreadable, check_count

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_NOT_SCENES = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    _TEXT_START + rb"(?i:<!doctype|<html|<head|<body|<\?xml|<!--)": (
        "is a web page (HTML or XML), not a scene: a download saved an error or sign-in page. "
        "Use the link to the raw file."
    ),
    rb"glTF": "is glTF, which is not read. Export the splats as PLY.",
    rb"\x89PNG|\xff\xd8\xff[\xe0\xe1]": "is a picture, not a scene.",
}


def open_scene(file: BinaryIO, source: Source) -> Stored:
    size = file.seek(0, io.SEEK_END)
    stored = _read_header(file, size, source)
    if not stored.format.startswith("SOG"):  # which measures its own parts
        check_count(stored.count, size)
    return stored


def _read_header(file: BinaryIO, size: int, source: Source) -> Stored:
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    if not start:
        raise Unreadable("is empty. Download or export it again.")
    if ply_container.MAGIC.match(start):
        return _read_ply(ply_container.PlyFile(file))
    if start.startswith(spz.GZIP_MAGIC):
        return spz.read_gzip(file, size)
    if start.startswith(spz.MAGIC):
        return spz.read_zstd(file, size)
    if start.startswith(zip_container.MAGIC):
        return _read_zip(file, size, source)
    if re.match(_TEXT_START + rb'(?:\[\s*)?\{\s*"[ -~]{2}', start):
        return _read_loose_sog(file, source)
    for pattern, what_it_is in _NOT_SCENES.items():
        if re.match(pattern, start):
            raise Unreadable(what_it_is)
    # The one format without a signature. Its rows are never plain text.
    if source.address.file_name.lower().endswith(".splat") and re.search(rb"[^\s -~]", start):
        return splat.read(file, size)
    raise Unreadable(
        f"starts with {start[:24]!r}, like no scene format that is read. "
        "Export it as PLY, compressed PLY, .splat, SPZ or SOG."
    )


def _read_ply(file: ply_container.PlyFile) -> Stored:
    if compressed_ply.is_compressed(file):
        return compressed_ply.read(file)
    return stg_ply.read(file) if stg_ply.is_dynamic(file) else ply.read(file)


def _read_loose_sog(meta: BinaryIO, source: Source) -> Stored:
    from . import sog

    @lru_cache(maxsize=None)
    def path_of(name: str) -> Path:
        try:
            return source.beside(name).path
        except FileNotFoundError:
            raise Unreadable(f"needs {name} beside it. Copy the whole folder.") from None

    return sog.read(
        meta, lambda name: path_of(name).open("rb"), lambda name: path_of(name).stat().st_size
    )


def _read_zip(file: BinaryIO, size: int, source: Source) -> Stored:
    from . import npz, sog

    archive = zip_container.open_zip(file)
    names = archive.namelist()
    if sog.META in names:
        meta = zip_container.open_member(archive, sog.META)
        return sog.read(meta, lambda name: zip_container.open_member(archive, name), lambda _: size)
    if names and all(name.endswith(".npy") for name in names):
        return npz.read(archive)
    raise Unreadable(
        f"is a zip archive with no {sog.META} at its root. Name the scene in it, as in "
        f"{source.address.file_name}::folder/scene.ply."
    )
