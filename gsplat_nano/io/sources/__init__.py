"""Turns a path, a URL or `archive.zip::member` into a local file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ...errors import SplatError
from .address import Address
from .cache import NotTheFile, Refused, Unreachable, fall_back_to_cache, last_copy
from .context import load_context
from .folder import Folder

SourceLike = Union[str, "os.PathLike[str]", Address]


@dataclass(frozen=True)
class Source:
    address: Address
    path: Path  # the file or folder itself, or the cached copy of a download or a member
    is_fallback: bool = False  # the server could not be reached, so this is an earlier download

    @property
    def name(self) -> str:
        """Safe to show and to store: it has neither a URL's credentials nor its query."""
        return str(self.address)

    def beside(self, file_name: str) -> Source:
        """Another file of the same folder, in any letter case."""
        folder = self.address / ".."
        try:
            return resolve(folder / file_name)
        except FileNotFoundError:
            found = Folder(folder).find(file_name)
            if found is None or found == folder / file_name:
                raise
        return resolve(found)

    def optional_beside(self, file_name: str) -> Source | None:
        """As `beside`, but None if it is missing. Servers report that in several ways."""
        try:
            return self.beside(file_name)
        except (FileNotFoundError, Refused, NotTheFile):
            return None
        except Unreachable:
            if self.is_fallback:  # the earlier download would have cached it, if it existed
                return None
            raise


@load_context()
def resolve(source: SourceLike) -> Source:
    """Downloads or unpacks the file if that is needed."""
    address = Address.parse(source)
    place = address.location
    if path := address.local_path:
        path.stat()  # raises FileNotFoundError
        return Source(address, path)
    if address.is_archive:
        raise SplatError(
            f"{address} is a whole archive. Add '::' and the name of one member; "
            "`gsplat-nano info` lists them."
        )
    from .archive import check_cached_index, extract

    if isinstance(place, Path):
        return Source(address, extract(address))

    from .remote import download

    try:
        path = extract(address) if address.member else download(address, place.geturl())
    except Unreachable as error:
        if address.member:
            check_cached_index(address)
        return Source(address, fall_back_to_cache(address, error), is_fallback=True)
    return Source(address, path)


def first_bytes(address: Address, count: int) -> bytes | None:
    """The start of a file on disk or in an archive. None if its server cannot be reached."""
    if (path := address.local_path) is None:
        from .archive import member_start

        try:
            return member_start(address, count)
        except Unreachable:
            if (path := last_copy(address)) is None:
                return None
    if not path.is_file():  # a pipe would block
        return b""
    with path.open("rb") as file:
        return file.read(count)


def is_archive(source: SourceLike) -> bool:
    """Whether `source` names a whole zip archive, and no member of it."""
    return Address.parse(source).is_archive


def archive_members(source: SourceLike) -> dict[str, int]:
    """Each file's size in bytes, by name. Of a remote archive only the index is fetched."""
    from .archive import member_sizes

    return member_sizes(Address.parse(source))
