"""Local copies of downloads and archive members. Only a whole file ever enters."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from pathlib import Path
from typing import Iterable

from ...errors import SplatError
from ...files import atomic_write
from .address import Address

MAX_BYTES = 32 << 30  # above the PLY of the largest Scene
CHUNK_BYTES = 1 << 20


class Unreachable(SplatError):
    """No answer came, as opposed to a refusal, so the last copy may stand in."""


def cached_copy(address: Address, version: str, size: int | None, chunks: Iterable[bytes]) -> Path:
    """The copy of that version of the file. `chunks` is read only if there is none yet."""
    folder = _folder_of(address)
    # Loaders go by the file's suffix.
    file_name = re.sub(r"[^\w.-]", "_", address.file_name, flags=re.ASCII)[-100:]
    path = folder / f"{_digest(version)}-{file_name}"
    if path.is_file() and size in (None, path.stat().st_size):
        return path

    from tqdm import tqdm

    folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # a download may be private
    room = min(MAX_BYTES, shutil.disk_usage(folder).free)
    _check_room(address, size or 0, room)
    progress = tqdm(desc=file_name, total=size, unit="B", unit_scale=True, disable=None, delay=0.5)
    with progress, atomic_write(path) as file:
        for chunk in chunks:
            _check_room(address, file.tell() + len(chunk), room)
            progress.update(file.write(chunk))
        if size not in (None, file.tell()):
            raise SplatError(f"{address} ended after {file.tell():,} of {size:,} bytes. Try again.")
    for older in _copies(address):
        if older != path:
            older.unlink(missing_ok=True)
    return path


def last_copy(address: Address) -> Path | None:
    return next(iter(_copies(address)), None)


def _copies(address: Address) -> list[Path]:
    return list(_folder_of(address).glob("[!.]*"))  # unfinished files start with a dot


def _folder_of(address: Address) -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gsplat-nano"
    place = address.location
    whole = place.resolve() if isinstance(place, Path) else place.geturl()
    return root / _digest(f"{whole}::{address.member}")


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
