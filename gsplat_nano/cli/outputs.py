"""Checks where a command is about to write, before it does any work."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import SplatError

if TYPE_CHECKING:
    from ..formats.sources import SourceLike


def refuse_to_overwrite(output: Path, *inputs: SourceLike | None) -> None:
    """Raises if `output` is an input, by any name, or a file already in an input folder."""
    from ..formats.sources import Address

    if not output.is_file():
        return
    places = (Address.parse(source).location for source in inputs if source is not None)
    for place in places:
        if (
            isinstance(place, Path)
            and place.exists()
            and (output.samefile(place) or place.resolve() in output.resolve().parents)
        ):
            raise SplatError(f"{output} is part of this command's input. Choose another output.")
