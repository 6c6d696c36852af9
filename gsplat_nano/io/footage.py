"""Reads footage, which is pictures that have no poses: a video, or photographs."""

from __future__ import annotations

import os
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Union

from ..errors import SplatError, SplatWarning
from ..support.arrays import Array
from .cameras.entries import is_video
from .cameras.masks import masks_in
from .photographs import read_upright
from .video_frames import Video, probe_video, read_frames

FootageLike = Union[str, "os.PathLike[str]", Iterable[Union[str, "os.PathLike[str]"]]]

_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".pgm", ".ppm")
_HEIC_AND_RAW = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
_SUBFOLDERS = ("input", "images")  # where Inria's convert.py and COLMAP expect photographs
_CONVERT = (
    "Export them as JPEG, for example with ImageMagick's `mogrify -format jpg *{suffix}`. "
    "An iPhone takes JPEG with Settings > Camera > Formats > Most Compatible."
)


class Shot(NamedTuple):
    name: str  # a photograph's file name; for a video, frame_000000 and on
    timestamp: float | None  # seconds from the start of a video; None for a photograph
    image: Array  # (height, width, 3), uint8 RGB, upright


@dataclass(frozen=True)
class Footage:
    """Iterate over it, as often as needed, to decode one shot at a time."""

    files: list[Path]  # the video, or the photographs in order
    _video: Video | None = None

    @property
    def is_video(self) -> bool:
        return self._video is not None

    @property
    def count(self) -> int:
        """Of shots. For a video it is an estimate."""
        return self._video.frames if self._video else len(self.files)

    def __iter__(self) -> Iterator[Shot]:
        return self.shots()

    def shots(self, longest_side: int | None = None) -> Iterator[Shot]:
        """Larger pictures are shrunk to `longest_side`, which is quicker than shrinking later."""
        if self._video:
            for index, (timestamp, image) in enumerate(read_frames(self._video, longest_side)):
                yield Shot(f"frame_{index:06}", timestamp, image)
        else:
            for path in self.files:
                yield Shot(path.name, None, read_upright(path, longest_side))

    def masks(self) -> dict[Path, Path]:
        """By photograph. masks/ is in its folder, or beside that if it is input/ or images/."""
        if self.is_video:
            return {}
        by_folder = defaultdict(list)
        for path in self.files:
            by_folder[path.parent.absolute()].append(path)
        masks = {}
        for folder, photographs in by_folder.items():
            root = folder.parent if folder.name.lower() in _SUBFOLDERS else folder
            found = masks_in(root, [path.name for path in photographs])
            masks.update({path: mask for path, mask in zip(photographs, found) if mask})
        return masks


def open_footage(source: FootageLike) -> Footage:
    """A video, a photograph, a folder of photographs in natural order, or a list of photographs."""
    paths = _paths_of(source)
    if len(paths) == 1 and paths[0].is_dir():
        return Footage(_photographs_in(paths[0]))
    if len(paths) == 1 and is_video(paths[0]):
        return Footage(paths, probe_video(paths[0]))
    for path in paths:
        if path.is_dir() or is_video(path):
            raise SplatError(f"{path} is not a photograph. Give a video or a folder by itself.")
        if path.suffix.lower() in _HEIC_AND_RAW:
            raise SplatError(_cannot_decode([path]))
    return Footage(paths)


def _paths_of(source: FootageLike) -> list[Path]:
    is_one = isinstance(source, (str, os.PathLike)) or not isinstance(source, Iterable)
    paths = []
    for name in [source] if is_one else source:  # type: ignore[union-attr]
        if not isinstance(name, (str, os.PathLike)):
            raise SplatError(
                f"A video or a photograph is given by its path, not as a {type(name).__name__}."
            )
        path = Path(name).expanduser()
        if not (path.is_file() or path.is_dir()):
            advice = " Download it first." * ("://" in str(name))
            raise SplatError(f"{name} is not a file or a folder on this machine.{advice}")
        paths.append(path)
    if not paths:
        raise SplatError("The list of photographs is empty.")
    return paths


def _photographs_in(folder: Path) -> list[Path]:
    # Hidden files include the ._NAME.jpg that macOS leaves beside each photograph.
    entries = sorted((path for path in folder.iterdir() if path.name[0] != "."), key=_natural_order)
    files = [path for path in entries if path.is_file()]
    photographs = [path for path in files if path.suffix.lower() in _SUFFIXES]
    stems = {path.stem for path in photographs}
    others = [p for p in files if p.suffix.lower() in _HEIC_AND_RAW and p.stem not in stems]
    if others and not photographs:
        raise SplatError(_cannot_decode(others))
    if others:
        warnings.warn(f"Skipped: {_cannot_decode(others)}", SplatWarning, stacklevel=3)
    if photographs:
        return photographs
    for name in _SUBFOLDERS:
        if (folder / name).is_dir():
            return _photographs_in(folder / name)
    video = next(filter(is_video, files), None)
    advice = f" To use a video, name it: {video}" if video else ""
    raise SplatError(f"{folder} holds no photographs, such as .jpg or .png files.{advice}")


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    """2.jpg comes before 10.jpg. Names such as 1305031102.5, which are times, go by value."""
    if time := re.fullmatch(r"(\d{9,})\.(\d+)", path.stem):
        return ["", int(time[1]), f".{time[2]}"], path.name
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _cannot_decode(paths: list[Path]) -> str:
    more = f" and {len(paths) - 1:,} more" * (len(paths) > 1)
    advice = _CONVERT.format(suffix=paths[0].suffix)
    return f"{paths[0]}{more}: HEIC and raw photographs cannot be read. {advice}"
