"""Turns a path, a URL or `archive.zip::member` into a local file."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Union

from ...errors import SplatError, SplatWarning
from .address import Address
from .folder import Folder

SourceLike = Union[str, "os.PathLike[str]", Address]


@dataclass(frozen=True)
class Source:
    address: Address
    path: Path  # the file or folder itself, or the cached copy of a download or a member

    @property
    def name(self) -> str:
        """Safe to show and to store: it has neither a URL's credentials nor its query."""
        return str(self.address)

    def beside(self, file_name: str) -> Source:
        """A neighbour in any letter case, be it on disk, in an archive or on a server."""
        folder = self.address / ".."
        return resolve(Folder(folder).find(file_name) or folder / file_name)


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
    from .archive import extract

    if isinstance(place, Path):
        return Source(address, extract(address))

    from .cache import Unreachable, last_copy
    from .remote import download

    try:
        path = extract(address) if address.member else download(address, place.geturl())
    except Unreachable:
        if (copy := last_copy(address)) is None:
            raise
        warnings.warn(f"{address} cannot be reached. Using the cached copy.", SplatWarning, 2)
        path = copy
    return Source(address, path)


def is_archive(source: SourceLike) -> bool:
    """Whether `source` names a whole zip archive, and no member of it."""
    return Address.parse(source).is_archive


def archive_members(source: SourceLike) -> dict[str, int]:
    """Each file's size in bytes, by name. Of a remote archive only the index is fetched."""
    from .archive import member_sizes

    return member_sizes(Address.parse(source))
