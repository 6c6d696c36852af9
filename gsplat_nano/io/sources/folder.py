"""Searches a folder, on disk or in an archive, for names in any letter case."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from ...errors import SplatError
from .address import Address


class Folder:
    """Lists each of its subfolders once at most, so use one Folder for many searches.

    Windows and macOS ignore letter case, so a dataset made there may spell a name in two ways.
    """

    def __init__(self, address: Address) -> None:
        place = address.location
        is_zip = address.is_archive and not (isinstance(place, Path) and place.is_dir())
        self.address = Address(place, "") if is_zip else address
        self._listings: dict[str, dict[str, list[str]]] = {}

    @property
    def can_be_listed(self) -> bool:
        """False for a folder on a web server."""
        return self.address.member is not None or isinstance(self.address.location, Path)

    def find(self, relative: str) -> Address | None:
        """The file or folder at that path, spelled as it is stored. The exact spelling wins.

        On a web server it is the path as given, and only `resolve` can tell whether it exists.
        """
        if not self.can_be_listed:
            return self.address / relative
        found = ""
        for part in posixpath.normpath(relative).split("/"):
            spellings = self._listing(found).get(part.casefold(), [])
            if part in (".", "..") or part in spellings or self._is_on_disk(found, part):
                spellings = [part]
            if not spellings:
                return None
            if len(spellings) > 1:
                raise SplatError(
                    f"{self.address / found} holds {' and '.join(spellings)}, and either could be "
                    f"{part}. Remove one, or rename it to that."
                )
            found = posixpath.join(found, spellings[0])
        return self.address / found

    def glob(self, pattern: str, within: str = "") -> list[str]:
        """The relative paths that match, as in "sparse/*/cameras.bin". Hidden files do not.

        The pattern starts in the subfolder `within`, which is spelled as it is stored.
        """
        paths = [within]
        for part in pattern.casefold().split("/"):
            paths = [
                posixpath.join(parent, name)
                for parent in paths
                for folded, spellings in self._listing(parent).items()
                if fnmatchcase(folded, part) and not folded.startswith((".", "__macosx"))
                for name in spellings
            ]
        return sorted(paths)

    def is_folder(self, relative: str = "") -> bool:
        address = self.address / relative
        if address.member is not None:
            return address.member in self._archive_folders
        return isinstance(address.location, Path) and address.location.is_dir()

    def _is_on_disk(self, parent: str, name: str) -> bool:
        """For a folder whose permissions allow opening its files, but not listing them."""
        place = (self.address / parent / name).local_path
        return place is not None and place.exists()

    def _listing(self, relative: str) -> dict[str, list[str]]:
        """The spellings of each name in a subfolder, by its lower-case form."""
        if relative not in self._listings:
            listing = self._listings[relative] = {}
            for name in sorted(self._names_in(self.address / relative)):
                listing.setdefault(name.casefold(), []).append(name)
        return self._listings[relative]

    def _names_in(self, address: Address) -> set[str]:
        if address.member is not None:
            return self._archive_folders.get(address.member, set())
        if not isinstance(address.location, Path):
            return set()
        try:
            return {path.name for path in address.location.iterdir()}
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return set()

    @cached_property
    def _archive_folders(self) -> dict[str, set[str]]:
        """The names in each folder of the archive."""
        from .archive import member_sizes

        folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        for path in member_sizes(self.address):
            while path:
                path, name = posixpath.split(path)
                folders[path].add(name)
        return dict(folders)
