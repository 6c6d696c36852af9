"""Lists a zip archive, local or remote, and takes single members out of it."""

from __future__ import annotations

import difflib
import errno
import json
import struct
import zlib
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Iterator
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ...errors import SplatError
from .address import Address, normalise_member
from .cache import CHUNK_BYTES, Unreachable, cached_copy, fall_back_to_cache, last_copy
from .context import load_context

# A guard against zip bombs: splats compress by a few times at most. Small files are not checked.
_MAX_RATIO = 100
_SMALL_BYTES = 64 << 20
_ENCRYPTED = 1

_DAMAGED_ZIP_ERRORS = (
    BadZipFile,
    EOFError,
    NotImplementedError,
    OverflowError,
    ValueError,
    struct.error,
    zlib.error,
)


def member_sizes(address: Address) -> dict[str, int]:
    """Each file's size, by name. A remote archive's index is cached, for use offline."""
    index = replace(address, member="")
    try:
        with _opened(address) as (_, files):
            sizes = {name: entry.file_size for name, entry in files.items()}
    except Unreachable as error:
        return json.loads(fall_back_to_cache(index, error).read_bytes())
    if not isinstance(address.location, Path):
        text = json.dumps(sizes)
        with suppress(OSError):  # listing must work on a full disk too
            cached_copy(index, text, None, [text.encode()])
    return sizes


def extract(address: Address) -> Path:
    with _opened(address) as (archive, files):
        if address.member not in files:
            raise _not_a_file(address, list(member_sizes(address)))
        entry = _readable(address, files)
        if entry.file_size > max(_SMALL_BYTES, _MAX_RATIO * entry.compress_size):
            raise SplatError(
                f"{address} would unpack to over {_MAX_RATIO} times its size, like a compression "
                "bomb. If you trust it, unpack it with a zip tool."
            )
        version = f"{entry.CRC} {entry.file_size} {entry.date_time}"
        return cached_copy(address, version, entry.file_size, _chunks(archive, entry))


def check_cached_index(address: Address) -> None:
    """Offline, raises the error that `extract` gives for a folder or a wrong name."""
    if index := last_copy(replace(address, member="")):
        names = json.loads(index.read_bytes())
        if address.member not in names:
            raise _not_a_file(address, list(names)) from None


def member_start(address: Address, count: int) -> bytes:
    with _opened(address) as (archive, files), archive.open(_readable(address, files)) as member:
        return member.read(count)


def _readable(address: Address, files: dict[str, ZipInfo]) -> ZipInfo:
    entry = files[str(address.member)]
    if entry.flag_bits & _ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise SplatError(f"{address} is encrypted or not deflated. Unpack it with a zip tool.")
    return entry


@contextmanager
def _opened(address: Address) -> Iterator[tuple[ZipFile, dict[str, ZipInfo]]]:
    """The archive and its files. Its index is read once for each load."""
    whole, place = replace(address, member=None), address.location
    try:
        with load_context() as context, ExitStack() as stack:
            if isinstance(place, Path):
                archive = context.open_once(whole, lambda: ZipFile(place))
            else:
                from .connection import connected
                from .remote import open_zip

                session = stack.enter_context(connected(whole))
                archive = context.open_once(whole, lambda: open_zip(whole, place.geturl(), session))
            yield archive, context.open_once(archive, lambda: nullcontext(_files(archive)))
    except SplatError:
        raise
    except (*_DAMAGED_ZIP_ERRORS, OSError) as error:
        # A damaged index can make zipfile seek before the start of the file.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        raise SplatError(
            f"{whole} is not a zip archive, or is damaged ({type(error).__name__}). Fetch it again."
        ) from None


def _files(archive: ZipFile) -> dict[str, ZipInfo]:
    entries = (entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\")))
    return {normalise_member(entry.filename): entry for entry in entries}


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
    """The address names a folder in an archive, where one file is needed."""
