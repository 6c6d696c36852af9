"""Finds the photographs that a camera file names, in the dataset's folder and nowhere else."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from ..sources import Address
from ..sources.folder import Folder

_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp")  # the preferred one first


def path_inside(folder: Path, name: str) -> Path | None:
    """The path that a file gives, present or not. None if it leads out of `folder`."""
    relative = _relative(folder, name)
    return None if relative is None else folder / relative


def image_folders(roots: Iterable[Path], with_smaller: bool = True) -> Iterator[Path]:
    """For each root: its images/, itself, and the smaller copies in images_2/, images_4/ etc."""
    for root in roots:
        folders = [*sized_folders(root, "images")]
        full_size = [folder for folder in folders if folder.name.lower() == "images"]
        yield from [*full_size, root, *folders[len(full_size) :] * with_smaller]


def sized_folders(root: Path, name: str) -> Iterator[Path]:
    """Those of NAME/, NAME_2/, NAME_4/ etc. that are there."""
    folder = Folder(Address(root))
    shrinkage = {found: found[len(name) + 1 :] for found in folder.glob(f"{name}_*")}
    smaller = [found for found, factor in shrinkage.items() if factor.isdecimal()]
    smaller.sort(key=lambda found: int(shrinkage[found]))
    for address in map(folder.find, [name, *smaller]):
        if address and isinstance(address.location, Path) and address.location.is_dir():
            yield address.location


def find_images(folders: Iterable[Path], names: Sequence[str]) -> list[Path | None]:
    """Where each photograph is, or would be, in the first folder that has a fair share of them.

    They all come from one folder, so a photograph that was deleted from it stays missing.
    """
    searches = []
    for folder in folders:
        relative = [_relative(folder, name) for name in names]
        found = _Listing(folder, relative).find_all()
        searches.append((folder, relative, found, sum(path is not None for path in found)))
        if 2 * searches[-1][-1] >= len(names):
            break
    most = max((count for *_, count in searches), default=0)
    for folder, relative, found, count in searches:
        if 2 * count >= most and (most or folder.name.lower() == "images" or len(searches) == 1):
            return [
                path or (folder / name if name else None) for path, name in zip(found, relative)
            ]
    return [None] * len(names)


def _relative(folder: Path, name: str) -> str | None:
    tidy = posixpath.normpath(name.replace("\\", "/"))
    if tidy.startswith(("/", "..")):  # it may lead back in
        tidy = posixpath.relpath(posixpath.join(folder, tidy), folder) if name.isprintable() else ""
    return tidy if name.isprintable() and tidy.partition("/")[0] not in ("", ".", "..") else None


class _Listing:
    """Finds a picture in another letter case, or with another suffix: a re-export, or none."""

    def __init__(self, root: Path, names: list[str | None]) -> None:
        self._folder, self._names, self._listed = Folder(Address(root)), names, set(names)
        self._subfolders: dict[str, tuple[Path, dict[str, list[str]]]] = {}

    def find_all(self) -> list[Path | None]:
        return [self._find(name) if name else None for name in self._names]

    def _find(self, relative: str) -> Path | None:
        parent, name = posixpath.split(relative)
        place, by_name = self._subfolder(parent)
        folded = name.casefold()
        if name in by_name.get(folded, ()):
            return place / name
        stem, suffix = posixpath.splitext(folded)
        stem = folded if suffix[1:].isdecimal() else stem  # as in frame.001
        for other in (folded, *(stem + suffix for suffix in _SUFFIXES)):
            # A file that is listed under its own name is another camera's.
            files = by_name.get(other, ())
            files = [file for file in files if posixpath.join(parent, file) not in self._listed]
            if files:
                return place / files[0] if len(files) == 1 else None
        return None

    def _subfolder(self, relative: str) -> tuple[Path, dict[str, list[str]]]:
        """Its path, and the spellings of each name in it."""
        if relative not in self._subfolders:
            place, by_name = Path(), defaultdict(list)
            found = self._folder.find(relative or ".")
            if found and isinstance(found.location, Path):
                place = found.location
                for name in Folder(found).glob("*"):
                    by_name[name.casefold()].append(name)
            self._subfolders[relative] = place, by_name
        return self._subfolders[relative]
