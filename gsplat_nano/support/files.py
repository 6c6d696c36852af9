"""Atomic file writes: a file is written completely or not at all.

The data goes to a temporary file, which is then renamed. No temporary file is left if the process
is terminated.
"""

from __future__ import annotations

import errno
import hashlib
import os
import signal
import stat
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

from ..errors import SplatError

_DISK_ERRORS = (errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOSPC)  # these come with no file name

_partials: set[Path] = set()  # the unfinished files that have a name, in all threads
_naming = threading.RLock()


class _Unwritable(SplatError, OSError):
    """Callers can catch it as a SplatError, or as the OSError that `open` would raise."""


def check_replaceable(path: Path) -> None:
    """Refuses a folder or a write-protected file. A rename would ignore the protection."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise _Unwritable(f"{path} leads into a loop of symbolic links.") from None
        raise
    if stat.S_ISDIR(mode):
        raise _Unwritable(f"{path} is a folder. Give the name of a file.")
    # The mode counts for root too, who is the usual user in a container.
    if not (mode & 0o222 and os.access(path, os.W_OK)):
        raise _Unwritable(f"{path} is write-protected. Choose another output, or `chmod u+w` it.")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block finishes.

    Use its `write`. Pillow's `save` and numpy's `tofile` go to the descriptor instead, and do not
    notice that the disk took only a part.
    """
    check_replaceable(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        target = path.resolve()  # write through a symbolic link, not over it
        unnamed = _open_unnamed(target.parent)
        with _linking(unnamed, target) if unnamed else _renaming(target) as file:
            with suppress(OSError):  # there is no older file, or FAT has no permissions to keep
                os.fchmod(file.fileno(), target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())  # so that the data survives a power cut
    except OSError as error:
        names = f"{error.filename}", f"{error.filename2}"
        is_unnamed = error.errno in _DISK_ERRORS and error.filename is None
        if is_unnamed or any(name.endswith(".partial") for name in names):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def descriptor_path(file: BinaryIO) -> str:
    """A path to an open file, even one with no name. It also works in a child that inherits it."""
    return f"/proc/self/fd/{file.fileno()}"


@contextmanager
def tidy_termination() -> Iterator[None]:
    """In this block, SIGTERM and SIGHUP remove the unfinished files before they end the process.

    A program's own handlers are left alone. Only the main thread can set handlers, so it should
    enter this block while other threads write.
    """
    is_main = threading.current_thread() is threading.main_thread()
    endings = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    borrowed = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in borrowed:
            signal.signal(number, _remove_partials_and_end)
        yield
    finally:
        for number in borrowed:
            signal.signal(number, signal.SIG_DFL)


def _remove_partials_and_end(number: int, _: object) -> None:
    with _naming:
        for partial in list(_partials):
            with suppress(OSError):
                partial.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    raise SystemExit(128 + number)  # a container's first process is immune to the default action


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes however the process ends (O_TMPFILE). None if unsupported."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


@contextmanager
def _linking(unnamed: BinaryIO, target: Path) -> Iterator[BinaryIO]:
    with unnamed:
        yield unnamed
        # A link cannot replace a file, so it gets another name for a moment.
        with _partial_name(target) as partial, _naming:
            # Python follows the link in /proc only if it is given a descriptor, which goes unused.
            os.link(descriptor_path(unnamed), partial, src_dir_fd=unnamed.fileno())
            partial.replace(target)


@contextmanager
def _renaming(target: Path) -> Iterator[BinaryIO]:
    with _partial_name(target) as partial:
        with _naming:
            file = partial.open("xb")
        with file:
            yield file
        partial.replace(target)


@contextmanager
def _partial_name(target: Path) -> Iterator[Path]:
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    with tidy_termination():
        _partials.add(partial)
        try:
            yield partial
        finally:
            with suppress(OSError):
                partial.unlink()
            _partials.discard(partial)
