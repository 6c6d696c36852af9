"""Checks where a command is about to write, before it does any work."""

from __future__ import annotations

import os
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Iterable

from ..errors import SplatError
from ..support.files import check_replaceable

if TYPE_CHECKING:
    from ..camera import Camera
    from ..io.sources import SourceLike

_SIGNATURE_REACH = 1 << 20  # bytes; in a video it follows the index of the frames


def check_scene_output(output: Path, *inputs: SourceLike | None) -> None:
    from ..io.scenes.writing import writer_for

    writer_for(output)
    check_file_output(output, *inputs)


def check_file_output(output: Path, *inputs: SourceLike | None) -> None:
    refuse_to_overwrite(output, *inputs)
    is_stream = output.exists() and not output.is_file()
    if not (is_stream or (output.parent.is_dir() and os.access(output.parent, os.W_OK))):
        raise SplatError(f"{output.parent} is not a folder that can be written to.")


def check_picture_output(output: str | None, cameras: list[Camera], *inputs: str | None) -> None:
    """`output` may be None, for an option that was not given."""
    from ..io.images import PICTURE_SUFFIXES

    if output is None:
        return
    if Path(output).suffix.lower() not in PICTURE_SUFFIXES or Path(output).is_dir():
        raise SplatError(f"{output}: a picture's name must end in .png or .jpg.")
    check_drawn_outputs([Path(output)], cameras, *inputs)


def check_drawn_outputs(outputs: list[Path], cameras: list[Camera], *inputs: str | None) -> None:
    """Pictures, depth files and videos may replace earlier ones, but nothing of a dataset."""
    from ..io.cameras.contents import folder_of

    if not (existing := _existing(outputs)):
        return
    places = _local(inputs)
    photographs = [camera.image_path for camera in cameras if camera.image_path]
    _refuse_inputs(existing, places, photographs)

    # A dataset also has pictures that no camera file lists: smaller copies, masks, a video.
    folders = {*filter(None, map(folder_of, places)), *(path.parent for path in photographs)}
    folders = {_real(folder) for folder in folders}
    stems = {PureWindowsPath(camera.name).stem for camera in cameras if camera.name}
    for output in existing:
        is_inside, is_namesake = _is_inside(output, folders), output.stem in stems
        if output.suffix.lower() == ".npy":  # which has no room for a signature
            is_input = is_inside and is_namesake
        else:
            is_input = (is_inside or is_namesake) and not _is_signed(output)
        if is_input:
            raise _input_error(output)


def refuse_to_overwrite(output: Path, *inputs: SourceLike | None) -> None:
    """Raises if `output` is an input, by any name, or a file already in an input folder."""
    if _existing([output]):
        places = _local(inputs)
        _refuse_inputs([output], places)
        if _is_inside(output, {_real(place) for place in places}):
            raise _input_error(output)


def _existing(outputs: list[Path]) -> list[Path]:
    """The files that would be replaced. Raises if one cannot be."""
    for output in outputs:
        check_replaceable(output)
    return [output for output in outputs if output.is_file()]


def _local(inputs: Iterable[SourceLike | None]) -> list[Path]:
    from ..io.sources import Address

    places = (Address.parse(source).location for source in inputs if source is not None)
    return [place for place in places if isinstance(place, Path) and place.exists()]


def _refuse_inputs(outputs: list[Path], places: list[Path], others: Iterable[Path] = ()) -> None:
    from ..io.cameras.contents import listed_files

    listed = (path for place in places for path in listed_files(place))
    identities = {_identity(path) for path in (*places, *listed, *others)}
    for output in outputs:
        if _identity(output) in identities:
            raise _input_error(output)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


def _is_inside(output: Path, folders: set[Path]) -> bool:
    """Either where it is stored, or through a link in the folder."""
    named = Path(os.path.normpath(output.absolute()))
    return not folders.isdisjoint([*_real(output).parents, *map(_real, named.parents)])


def _is_signed(output: Path) -> bool:
    from ..io.images import SIGNATURE

    with output.open("rb") as file:
        return SIGNATURE.encode() in file.read(_SIGNATURE_REACH)


def _input_error(output: Path) -> SplatError:
    return SplatError(f"{output} is part of this command's input. Choose another output.")
