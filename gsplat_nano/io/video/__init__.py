"""Writes frames as they come: to a video, an animated picture or a folder."""

from __future__ import annotations

import os
import warnings
from itertools import chain, count
from pathlib import Path
from typing import Callable, Iterable, Iterator

from ...errors import SplatError, SplatWarning
from ...support.arrays import Array, ArrayLike, positive_number
from ..images import checked_picture, names_folder, output_path, write_arrays
from . import ffmpeg, gif, webp
from .ffmpeg import find_ffmpeg as find_ffmpeg

# Each takes the frames, the path and the rate, and returns what the file does not keep.
_WRITERS: dict[str, Callable[[Iterator[Array], Path, float], list[str]]] = {
    ".mp4": ffmpeg.write_mp4,
    ".webm": ffmpeg.write_webm,
    ".webp": webp.write,
    ".gif": gif.write,
}
VIDEO_SUFFIXES = tuple(_WRITERS)
FFMPEG_SUFFIXES = (".mp4", ".webm")


def save_video(frames: Iterable[ArrayLike], path: str | os.PathLike[str], fps: float = 30) -> None:
    """Writes .mp4, .webm, .webp, .gif or a folder of PNGs, and warns of what it cannot keep.

    Frames are RGB or RGBA of one size, uint8 or floats in 0..1, and are taken one at a time.
    MP4 has no alpha, so there RGBA is shown over black.
    """
    is_folder = isinstance(path, (str, os.PathLike)) and names_folder(path)
    path = Path(path).expanduser() if is_folder else output_path(path, VIDEO_SUFFIXES)
    fps = positive_number("fps", fps)
    if not isinstance(frames, Iterable):
        raise SplatError(f"frames must be an iterable of pictures, not a {type(frames).__name__}.")
    images = _checked_frames(frames)
    if (first := next(images, None)) is None:
        raise SplatError(f"{path} was not written: there are no frames.")
    images = chain([first], images)
    if is_folder:
        written = write_arrays(images, (frame_path(path, index) for index in count()))
        warn_of_older_frames(frame_path(path, written))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if lost := _WRITERS[path.suffix.lower()](images, path, fps):
        warnings.warn(f"{path} does not keep {'; '.join(lost)}.", SplatWarning, stacklevel=2)


def frame_path(folder: Path, index: int, suffix: str = ".png") -> Path:
    return folder / f"{index:06d}{suffix}"


def warn_of_older_frames(after_last: Path) -> None:
    """A player would take them for the rest of the video."""
    if after_last.exists():
        message = f"{after_last.parent} still holds older frames, from {after_last.name} on."
        warnings.warn(f"{message} Delete them, or use an empty folder.", SplatWarning, stacklevel=3)


def _checked_frames(frames: Iterable[ArrayLike]) -> Iterator[Array]:
    """As uint8 copies: the caller may fill its array again while a thread still encodes it."""
    size = None
    for index, frame in enumerate(frames):
        image = checked_picture(f"frames[{index}]", frame)
        if image.ndim != 3:
            raise SplatError(f"frames[{index}] must be RGB or RGBA, not of shape {image.shape}.")
        size = size or image.shape[:2]
        if image.shape[:2] != size:
            raise SplatError(
                f"frames[{index}] is {image.shape[1]}x{image.shape[0]}, and the first frame is "
                f"{size[1]}x{size[0]}. A video's frames must have one size."
            )
        yield image.copy()
