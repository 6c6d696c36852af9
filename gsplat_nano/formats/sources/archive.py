"""Lists a zip archive, local or remote, and takes single members out of it."""

from __future__ import annotations

import difflib
import errno
import struct
import zlib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ...errors import SplatError
from .address import Address, tidy_member
from .cache import CHUNK_BYTES, cached_copy

# Splats deflate by a few times at most. Small files may do as they like.
_MAX_RATIO = 100
_SMALL_BYTES = 64 << 20
_ENCRYPTED = 1

_DAMAGE = (
    BadZipFile,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
    struct.error,
    zlib.error,
)


def member_sizes(address: Address) -> dict[str, int]:
    with _opened(address) as archive:
        return {name: entry.file_size for name, entry in _files(archive).items()}


def extract(address: Address) -> Path:
    with _opened(address) as archive:
        files = _files(archive)
        if address.member not in files:
            raise _not_a_file(address, list(files))
        entry = files[address.member]
        if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise SplatError(f"{address} is encrypted or not deflated. Unpack it with a zip tool.")
        if entry.file_size > max(_SMALL_BYTES, _MAX_RATIO * entry.compress_size):
            raise SplatError(
                f"{address} would unpack to over {_MAX_RATIO} times its size, like a compression "
                "bomb. If you trust it, unpack it with a zip tool."
            )
        version = f"{entry.CRC} {entry.file_size} {entry.date_time}"
        return cached_copy(address, version, entry.file_size, _chunks(archive, entry))


@contextmanager
def _opened(address: Address) -> Iterator[ZipFile]:
    whole, place = replace(address, member=None), address.location
    try:
        if isinstance(place, Path):
            with ZipFile(place) as archive:
                yield archive
        else:
            from .remote import open_zip

            with open_zip(whole, place.geturl()) as archive:
                yield archive
    except SplatError:
        raise
    except (*_DAMAGE, OSError) as error:
        # A damaged index can make zipfile seek before the start of the file.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        raise SplatError(
            f"{whole} is not a zip archive, or is damaged ({type(error).__name__}). Fetch it again."
        ) from None


def _files(archive: ZipFile) -> dict[str, ZipInfo]:
    return {tidy_member(e.filename): e for e in archive.infolist() if not e.filename.endswith("/")}


def _chunks(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    with archive.open(entry) as member:  # checks the CRC at the end
        while chunk := member.read(CHUNK_BYTES):
            yield chunk


def _not_a_file(address: Address, names: list[str]) -> Exception:
    inside = [name for name in names if name.startswith(f"{address.member}/")]
    if inside:
        example = max(inside, key=lambda name: (name.endswith("/point_cloud.ply"), name))
        return IsAFolder(f"{address} is a folder. Name one file in it, such as {example!r}.")
    close = difflib.get_close_matches(str(address.member), names[:1000], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else "`gsplat-nano info` lists the members."
    return FileNotFoundError(f"{address} is not in the archive. {hint}")


class IsAFolder(SplatError):
    """Members are fetched one at a time."""
