"""Writes the pictures of a new dataset: upright, of a size that training takes, with no EXIF."""

from __future__ import annotations

import io
import math
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple, TypeVar

from PIL import ExifTags, Image

from ...backends.cuda.constants import MAX_PANEL
from ...io.footage import Footage, Shot
from ...io.photographs import decoders, opened, read_upright
from ...io.video_frames import Video, probe_video, read_frames
from ...support.arrays import Array
from .keyframes import SURVEY_SIDE, Detail, detail_of, keyframes, survey

StageProgress = Callable[[str, int, int], object]  # the stage, what is done, and its total or 0

_SAVING = "Saving pictures"
_JPEG: dict[str, Any] = {"format": "JPEG", "quality": 95, "subsampling": 0}
_PNG: dict[str, Any] = {"format": "PNG", "compress_level": 1}
_DIAGONAL_OF_35MM_FILM = math.hypot(36, 24)

Item = TypeVar("Item")


class Lens(NamedTuple):
    """Pictures that agree in all of this share one calibration."""

    width: int
    height: int
    tags: str = ""  # the camera and its zoom, from EXIF
    focal: float | None = None  # pixels, if EXIF tells


class Picture(NamedTuple):
    file: str  # while COLMAP works, whose lists cannot hold a name with a space
    name: str  # in the dataset
    timestamp: float | None
    lens: Lens
    detail: Detail


def write_pictures(
    footage: Footage, most: int, folder: Path, progress: StageProgress
) -> list[Picture]:
    """A video's keyframes; or all the photographs, unless there are more than `most`."""
    folder.mkdir()
    if footage.is_video:
        names = _keyframe_names(footage, most, progress)
        shots = enumerate(_frames(probe_video(footage.files[0]), names))
        frames = (_write(folder, index, shot, None) for index, shot in shots)
        return list(_reported(frames, _SAVING, len(names), progress))

    file_names = names_of(footage.files)
    chosen = _chosen_photographs(footage, most, progress)

    def write(index: int, place: int) -> Picture:
        name, file = file_names[place], footage.files[place]
        shot = Shot(name, None, read_upright(file, MAX_PANEL, keep_alpha=_is_png(name)))
        return _write(folder, index, shot, file)

    with decoders() as pool:
        photographs: Any = pool.map(write, count(), chosen)
        with closing(photographs):  # which cancels the rest, after an error or Ctrl-C
            return list(_reported(photographs, _SAVING, len(chosen), progress))


def _write(folder: Path, index: int, shot: Shot, original: Path | None) -> Picture:
    is_png, content = _is_png(shot.name), io.BytesIO()
    Image.fromarray(shot.image).save(content, **(_PNG if is_png else _JPEG))
    file = f"{index:06}{'.png' if is_png else '.jpg'}"
    (folder / file).write_bytes(content.getbuffer())
    detail = detail_of(shot.image[..., :3])
    return Picture(file, shot.name, shot.timestamp, _lens_of(shot, original), detail)


def _is_png(name: str) -> bool:
    return name.lower().endswith(".png")


def _keyframe_names(footage: Footage, most: int, progress: StageProgress) -> dict[float, str]:
    """By their times."""
    shots: list[tuple[float, str]] = []

    def images() -> Iterator[Array]:
        for shot in _small_shots(footage, progress):
            shots.append((shot.timestamp or 0, shot.name))
            yield shot.image

    return dict(shots[index] for index in keyframes(survey(images()), most))


def _frames(video: Video, names: dict[float, str]) -> Iterator[Shot]:
    for timestamp, image in read_frames(video, MAX_PANEL, list(names)):
        if name := names.pop(timestamp, None):  # once, even if two frames have that time
            yield Shot(f"{name}.jpg", timestamp, image)


def _chosen_photographs(footage: Footage, most: int, progress: StageProgress) -> list[int]:
    if footage.count <= most:
        return list(range(footage.count))
    return list(keyframes(survey(shot.image for shot in _small_shots(footage, progress)), most))


def _small_shots(footage: Footage, progress: StageProgress) -> Iterator[Shot]:
    return _reported(footage.shots(SURVEY_SIDE), "Choosing frames", footage.count, progress)


def _reported(
    items: Iterable[Item], stage: str, total: int, progress: StageProgress
) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, max(done, total))


def names_of(files: list[Path]) -> list[str]:
    """Each photograph's own where possible, so that users can tell which is which."""
    names: dict[str, str] = {}
    for file in files:
        name = "".join(c if c.isprintable() and c != "\\" else "_" for c in file.name).lstrip(".")
        if not name.lower().endswith((".jpg", ".jpeg", ".png")):
            name += ".jpg"
        while name.casefold() in names:
            name = f"{len(names)}-{name}"
        names[name.casefold()] = name
    return list(names.values())


def _lens_of(shot: Shot, original: Path | None) -> Lens:
    height, width = shot.image.shape[:2]
    if original is None:
        return Lens(width, height)
    with opened(original) as file:
        tags = {**file.getexif(), **file.getexif().get_ifd(ExifTags.IFD.Exif)}
    names = "Make", "Model", "FocalLength", "FocalLengthIn35mmFilm"
    *_, equivalent = values = [tags.get(ExifTags.Base[name]) for name in names]
    if not (isinstance(equivalent, int) and equivalent > 0):
        return Lens(width, height, str(values))
    focal = equivalent / _DIAGONAL_OF_35MM_FILM * math.hypot(width, height)
    return Lens(width, height, str(values), focal)
