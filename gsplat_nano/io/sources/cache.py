"""A cache of downloads and archive members, which evicts the least recently used.

Each address, query included, has a folder with one entry. The entry is the copy itself or, if
another address has the same bytes, a link: a small text file that names that copy. An entry's
modification time is the time of its last use. A partial file never becomes an entry.
"""

from __future__ import annotations

import filecmp
import hashlib
import os
import re
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterable, Iterator

from ...errors import SplatError
from ...support.files import atomic_write
from .address import Address
from .context import load_context

MAX_BYTES = 32 << 30  # above the PLY of the largest Scene
MAX_TOTAL_BYTES = 8 << 30
CHUNK_BYTES = 1 << 20

_LINK_SUFFIX = ".same"
_ENTRY_BYTES = 8192  # what a folder with a tiny file takes on disk
_ABANDONED_SECONDS = 3600  # an unfinished file this old has no writer


class Unreachable(SplatError):
    """The server sent neither the file nor a refusal, so a cached copy may be used."""


class NotTheFile(Unreachable):
    """The server sent a web page or an error message in place of the file."""


class Refused(SplatError):
    """The server does not give the file to this user."""


def cached_copy(address: Address, version: str, size: int | None, chunks: Iterable[bytes]) -> Path:
    """The copy of that version of the file. `chunks` is read only if there is none yet."""
    folder = _folder_of(address)
    # Loaders go by the file's suffix.
    file_name = re.sub(r"[^\w.-]", "_", address.file_name, flags=re.ASCII)[-100:]
    entry = folder / f"{_digest(version)}-{file_name}"
    link = folder / f"{_digest(version)}{_LINK_SUFFIX}"
    copy = _use(entry) or _use(link)
    if copy and size in (None, copy.stat().st_size):
        return copy

    with load_context() as context:
        _write(address, entry, size, chunks)
        context.open_once("cache", lambda: _evicting_afterwards(context.files_in_use))
        # A signed URL has a new query each time, but a query may also choose the file (?id=2).
        # Only comparing the bytes shows which it is.
        has_query = not isinstance(address.location, Path) and address.location.query
        if has_query and (same := _identical_copy(entry, file_name)):
            with atomic_write(link) as file:
                file.write(f"{same.parent.name}/{same.name} {same.stat().st_size}".encode())
            entry = link
        for older in _entries(address):
            if older != entry:
                older.unlink(missing_ok=True)
        return _use(entry) or entry


def last_copy(address: Address) -> Path | None:
    return next(filter(None, map(_use, _entries(address))), None)


def fall_back_to_cache(address: Address, error: Unreachable) -> Path:
    """The last copy, with a warning. If there is none, raises the error."""
    if (copy := last_copy(address)) is None:
        raise error
    with load_context() as context:
        context.warn_once(f"{str(error).partition('. ')[0].rstrip('.')}. Using the cached copy.")
    return copy


def _write(address: Address, path: Path, size: int | None, chunks: Iterable[bytes]) -> None:
    from tqdm import tqdm

    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)  # a download may be private
    room = min(MAX_BYTES, shutil.disk_usage(path.parent).free)
    _check_room(address, size or 0, room)
    name = path.name.partition("-")[2]
    progress = tqdm(desc=name, total=size, unit="B", unit_scale=True, disable=None, delay=0.5)
    with progress, atomic_write(path) as file:
        written = 0
        for chunk in chunks:
            written += len(chunk)
            _check_room(address, written, room)
            progress.update(file.write(chunk))
        if size not in (None, written):
            raise SplatError(f"{address} ended after {written:,} of {size:,} bytes. Try again.")


def _use(entry: Path) -> Path | None:
    """The copy that an entry is or points to, if it is still there, marked as just used."""
    copy = entry
    try:
        if "-" not in entry.name:  # a link
            name, size = entry.read_text().split()
            copy = _root() / name
            if copy.stat().st_size != int(size):
                return None
    except (OSError, ValueError):
        return None
    if not copy.is_file():
        return None
    with load_context() as context, suppress(OSError):  # the cache may be read-only
        context.files_in_use |= {entry, copy}
        for path in (entry, copy):
            os.utime(path)
    return copy


def _identical_copy(copy: Path, file_name: str) -> Path | None:
    """Another address's copy with the same bytes."""
    for other in _root().glob(f"*/*-{file_name}"):
        with suppress(OSError):
            if other.parent != copy.parent and filecmp.cmp(other, copy, shallow=False):
                return _use(other)
    return None


@contextmanager
def _evicting_afterwards(in_use: set[Path]) -> Iterator[None]:
    try:
        yield
    finally:
        with suppress(OSError):
            _evict(in_use)


def _evict(in_use: set[Path]) -> None:
    """Removes what was used longest ago, until the cache is within its bound."""
    files = {}
    for path in _root().glob(f"{'[0-9a-f]' * 24}/*"):  # the other folders are not downloads
        with suppress(OSError):  # another process may be evicting too
            status = path.stat()
            if not path.name.startswith("."):
                files[path] = (status.st_mtime_ns, status.st_size + _ENTRY_BYTES)
            elif time.time() - status.st_mtime > _ABANDONED_SECONDS:  # a crash left it
                path.unlink()
    total = sum(size for _, size in files.values())
    bound = min(MAX_TOTAL_BYTES, (total + shutil.disk_usage(_root()).free) // 2)
    for path in sorted(files.keys() - in_use, key=files.__getitem__):
        if total <= bound:
            break
        total -= files[path][1]
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def _entries(address: Address) -> list[Path]:
    return list(_folder_of(address).glob("[!.]*"))  # unfinished files start with a dot


def _root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gsplat-nano"


def _folder_of(address: Address) -> Path:
    place = address.location
    whole = place.resolve() if isinstance(place, Path) else place.geturl()
    return _root() / _digest(f"{whole}::{address.member}")


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:24]


def _check_room(address: Address, size: int, room: int) -> None:
    if size > MAX_BYTES:
        raise SplatError(f"{address} is over the limit of {MAX_BYTES >> 30} GiB for one file.")
    if size > room:
        raise SplatError(
            f"{address} does not fit in the {room / 1e6:,.0f} MB free for the download cache. "
            "Free some space, or set XDG_CACHE_HOME to a larger disk."
        )
