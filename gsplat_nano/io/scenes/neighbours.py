"""The other files of a scene that is stored as several."""

from __future__ import annotations

from contextlib import suppress

from ..sources import Source
from .stored import Unreadable


def neighbour(source: Source, name: str) -> Source:
    with suppress(FileNotFoundError, NotADirectoryError):
        if (found := source.beside(name)).path.is_file():
            return found
    raise Unreadable(f"needs {name} beside it. Copy the whole folder.")
