"""The folder that keeps a dataset for next time.

Its record says what the dataset was made from, and which files we wrote. No other file is ever
replaced. The record names the source last of all, so a run that was cut off counts for nothing.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from ...errors import SplatError
from ...io.cameras.entries import absolute
from ...io.cameras.search import holds_dataset
from ...io.footage import Footage
from ...io.sources import Address
from ...support.files import atomic_write, sha256_of

RECORD = "gsplat-nano.json"
PARTS = ("images", "sparse")  # in the order that they are put in place
MASKS = "masks"  # has a record of its own, since it changes without the rest
_WORKSPACE = ".gsplat-nano-partial"


def default_folder(source: Path) -> Path:
    """NAME.dataset, beside the source; or in the current folder, if only that can be written."""
    place = source if source.name not in ("", "..") else absolute(source)
    beside = place.parent / f"{place.name}.dataset"
    return beside if beside.exists() or os.access(beside.parent, os.W_OK) else Path(beside.name)


def fingerprint(footage: Footage) -> str:
    """Of the content, so that it survives a copy to another machine."""
    lines = (
        (b"" if footage.is_video else os.fsencode(f.name), sha256_of(f)) for f in footage.files
    )
    return hashlib.sha256(repr(list(lines)).encode()).hexdigest()


def finished_record(folder: Path, source: str, frames: int | None) -> dict[str, Any] | None:
    """If the folder holds the dataset of that fingerprint. Its user may have edited it since."""
    record = _read_record(folder)
    is_same = record.get("source") == source and frames in (None, record.get("frames"))
    return record if is_same and all(_files_in(folder / part) for part in PARTS) else None


def check_folder(folder: Path, footage: Footage) -> None:
    """Raises unless a new dataset can go there at no loss."""
    if folder.exists() and not folder.is_dir():
        raise SplatError(f"{folder} is a file. The dataset needs a folder.")
    ours, inputs = _read_record(folder).get("files", []), {f.resolve() for f in footage.files}
    held = [file for part in PARTS for file in _files_in(folder / part)]
    foreign = next((f for f in held if f.resolve() in inputs or not _is_among(f, ours)), None)
    if not ours and (folder / RECORD).exists():
        foreign = folder / RECORD
    if foreign:
        raise SplatError(
            f"A new dataset in {folder} would replace {foreign}, which is yours. "
            "Choose another folder, or move that one away."
        )
    if not ours and holds_dataset(Address(folder)):
        raise SplatError(f"{folder} holds another dataset. Choose another folder.")


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, for one run at a time."""
    is_new, work = not folder.exists(), folder / _WORKSPACE
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        try:
            shutil.rmtree(work, ignore_errors=True)  # of a run that was killed
            work.mkdir()
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
            if is_new and not any(folder.iterdir()):
                folder.rmdir()


def put_in_place(work: Path, folder: Path, record: dict[str, Any]) -> None:
    """Replaces the folder's dataset, which `check_folder` has passed, with the one in `work`."""
    new = [file for part in PARTS for file in _files_in(work / part)]
    digests = [sha256_of(file) for file in new]
    _write_record(folder, {"files": [*_read_record(folder).get("files", []), *digests]})
    for part in reversed(PARTS):
        for file in _files_in(folder / part):
            file.unlink()
    for file in new:
        target = folder / file.relative_to(work)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(file), target)
    _write_record(folder, {**record, "files": digests})


def masks_source(folder: Path) -> dict[str, str]:
    """What the masks that we wrote were made from."""
    return dict(_read_record(folder / MASKS).get("source", {}))


def has_own_masks(folder: Path) -> bool:
    ours = _read_record(folder / MASKS).get("files", [])
    return any(f.name != RECORD and not _is_among(f, ours) for f in _files_in(folder / MASKS))


@contextmanager
def replacing_masks(folder: Path, source: dict[str, str]) -> Iterator[Path]:
    """An empty folder to write them in. The old ones stay until the block has ended well."""
    with workspace(folder) as work:
        new = work / MASKS
        new.mkdir()
        yield new
        _write_record(new, {"source": source, "files": [sha256_of(f) for f in _files_in(new)]})
        with suppress(FileNotFoundError):
            (folder / MASKS).rename(work / "old")
        if source:
            new.rename(folder / MASKS)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network drives have no locks
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SplatError(f"Another run is making {folder}. Wait for it to end.") from None
        yield
    finally:
        os.close(descriptor)


def _files_in(part: Path) -> list[Path]:
    """Not the hidden ones that file managers leave."""
    paths = [part, *sorted(part.rglob("[!.]*"))]
    return [path for path in paths if os.path.lexists(path) and not path.is_dir()]


def _is_among(file: Path, digests: list[str]) -> bool:
    return file.is_file() and sha256_of(file) in digests


def _read_record(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_bytes())
        if isinstance(record, dict) and isinstance(record.get("files"), list):
            return record
    return {}


def _write_record(folder: Path, record: dict[str, Any]) -> None:
    with atomic_write(folder / RECORD) as file:
        file.write(json.dumps(record, indent=1).encode())
