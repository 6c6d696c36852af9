"""Turns a path, a URL or `archive.zip::member` into a local file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ...errors import SplatError
from .address import Address
from .cache import NotTheFile, Refused, Unreachable, last_copy, stand_in
from .folder import Folder
from .visit import one_visit

SourceLike = Union[str, "os.PathLike[str]", Address]


@dataclass(frozen=True)
class Source:
    address: Address
    path: Path  # the file or folder itself, or the cached copy of a download or a member
    is_stand_in: bool = False  # a cached copy, which the server could not confirm

    @property
    def name(self) -> str:
        """Safe to show and to store: it has neither a URL's credentials nor its query."""
        return str(self.address)

    def beside(self, file_name: str) -> Source:
        """A neighbour in any letter case, be it on disk, in an archive or on a server."""
        folder = self.address / ".."
        try:
            return resolve(folder / file_name)
        except FileNotFoundError:
            found = Folder(folder).find(file_name)
            if found is None or found == folder / file_name:
                raise
        return resolve(found)

    def may_find_beside(self, file_name: str) -> Source | None:
        """`beside`, for a file that need not exist. Servers say so in several ways."""
        try:
            return self.beside(file_name)
        except (FileNotFoundError, Refused, NotTheFile):
            return None
        except Unreachable:
            if self.is_stand_in:  # had it been there before, it would be in the cache
                return None
            raise


@one_visit()
def resolve(source: SourceLike) -> Source:
    address = Address.parse(source)
    place = address.location
    if isinstance(place, Path) and address.member is None:
        place.stat()  # raises FileNotFoundError
        return Source(address, place)
    if address.is_archive:
        raise SplatError(
            f"{address} is a whole archive. Add '::' and the name of one member; "
            "`gsplat-nano info` lists them."
        )
    from .archive import check_was_a_file, extract

    if isinstance(place, Path):
        return Source(address, extract(address))

    from .remote import download

    try:
        path = extract(address) if address.member else download(address, place.geturl())
    except Unreachable as error:
        if address.member:
            check_was_a_file(address)
        return Source(address, stand_in(address, error), is_stand_in=True)
    return Source(address, path)


def first_bytes(address: Address, count: int) -> bytes | None:
    """Of a file on disk or in an archive. None if it needs a server that cannot be reached."""
    path = address.location if address.member is None else None
    if not isinstance(path, Path):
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
