"""Picks the reader for a file by its content."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from typing import BinaryIO

from ..sources import Source
from . import (
    compressed_ply,
    gltf,
    gltf_container,
    non_scenes,
    ply,
    ply_container,
    ply_levels,
    splat,
    spz,
    stg_ply,
    zip_container,
)
from .stored import Stored, Unreadable, check_count


def open_scene(file: BinaryIO, source: Source, max_degree: int, room: float) -> Stored:
    """A streamed SOG opens at the detail that can be drawn in `room` bytes, at `max_degree`."""
    size = file.seek(0, io.SEEK_END)
    stored = _read_header(file, size, source, max_degree, room)
    if not stored.format.startswith(("SOG", "glTF")):  # whose readers count other files too
        check_count(stored.count, size)
    return stored


def _read_header(file: BinaryIO, size: int, source: Source, max_degree: int, room: float) -> Stored:
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    name = source.address.file_name
    if not start:
        raise Unreadable("is empty. Download or export it again.")
    if ply_container.MAGIC.match(start):
        return _read_ply(ply_container.PlyFile(file))
    if what_it_is := non_scenes.known_by_signature(start):
        raise Unreadable(what_it_is)
    if start.startswith(gltf_container.MAGIC):
        return gltf.read(file, source)
    if start.startswith(spz.GZIP_MAGIC):
        return spz.read_gzip(file, size)
    if start.startswith(spz.MAGIC):
        return spz.read_zstd(file, size)
    if start.startswith(zip_container.MAGIC) and (stored := _read_zip(file, source)):
        return stored
    if what_it_is := non_scenes.known_by_name(name):
        raise Unreadable(what_it_is)
    if start.startswith(zip_container.MAGIC):
        raise Unreadable("is a zip archive inside another. Unpack the outer one first.")
    if re.match(non_scenes.TEXT_START + rb'(?:\[\s*)?\{\s*"[ -~]{2}', start):
        return _read_json(file, source, max_degree, room)
    # The one format without a signature. Its rows are never plain text.
    if name.lower().endswith(".splat") and not non_scenes.is_text(start):
        return splat.read(file, size)
    raise Unreadable(non_scenes.describe_unknown(start))


def _read_ply(file: ply_container.PlyFile) -> Stored:
    if compressed_ply.is_compressed(file):
        return compressed_ply.read(file)
    if stg_ply.is_dynamic(file):
        return stg_ply.read(file)
    return replace(ply.read(file), levels=ply_levels.read(file))


def _read_json(file: BinaryIO, source: Source, max_degree: int, room: float) -> Stored:
    from . import sog, streamed_sog

    # A .gltf that holds its buffers may be past the limit of other JSON files.
    if source.address.file_name.lower().endswith(".gltf"):
        return gltf.read(file, source)
    meta = sog.read_meta(file)
    if gltf.is_gltf(meta):
        return gltf.read(file, source)
    if streamed_sog.is_streamed(meta):
        return streamed_sog.read(meta, source, max_degree, room)
    return sog.read_loose(meta, source)


def _read_zip(file: BinaryIO, source: Source) -> Stored | None:
    from . import npz, npz_scene, sog

    archive = zip_container.open_zip(file)
    if zip_container.is_sog(archive):
        return sog.read_file(file, source)
    if not zip_container.is_npz(archive):
        return None
    return npz_scene.read(archive, file) if npz_scene.has_version(archive) else npz.read(archive)
