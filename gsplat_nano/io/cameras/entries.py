"""What the readers share: limits, and errors that say which entry of which file is wrong."""

from __future__ import annotations

import json
import os
import re
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from ...camera import Camera
from ...errors import SplatError, SplatWarning
from ...geometry.poses import is_orthonormal
from ...support.arrays import Array
from ..sources import Source

MAX_CAMERAS = 200_000
MAX_JSON_BYTES = 128 << 20
_MAX_LINE_BYTES = 16 << 20  # half a million keypoints of one image in COLMAP
_MAX_MESSAGE = 300  # messages quote values, which can be as long as the file

_OTHER_FILES = (
    ((b"ply", b"NGSP"), "a scene"),
    (b"version https://git-lfs", "a Git LFS pointer (run `git lfs pull`)"),
    (b"<", "a web page or XML"),
    ((b"\xff\xd8\xff", b"\x89PNG"), "a picture"),
    (b"SQLite format 3", "a database, as COLMAP keeps for features"),
    ((b"PK\x03\x04", b"\x1f\x8b"), "a compressed scene or an archive"),
)
_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".mpg", ".mpeg", ".wmv")
# MP4 and QuickTime (but not the HEIC and AVIF pictures in that container); Matroska; AVI.
_VIDEO_START = re.compile(rb"\0...ftyp(?!hei|mif|avif)|\x1aE\xdf\xa3|RIFF....AVI ", re.DOTALL)

Entry = dict  # a JSON object


def read_json(source: Source) -> Any:
    refuse_other_files(source)
    if source.path.stat().st_size > MAX_JSON_BYTES:
        raise SplatError(
            f"{source.name} is over the limit of {MAX_JSON_BYTES >> 20} MiB for a camera file."
        )
    with source.path.open("rb") as file:
        try:
            return json.loads(file.read(MAX_JSON_BYTES), parse_int=float)
        except UnicodeError:
            raise SplatError(
                f"{source.name} is not a JSON camera file: it is binary, or text that is not UTF-8."
            ) from None
        except (ValueError, RecursionError) as error:
            raise SplatError(f"{source.name} is not valid JSON, or is cut off: {error}") from None


def data_lines(source: Source, with_comments: bool = False) -> Iterator[tuple[str, str]]:
    """Each line that holds data, after the words that name it in a message."""
    name = source.name
    with source.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), ""), 1):
            if "\0" in line:
                raise SplatError(f"{name} is binary or UTF-16. Save it as UTF-8 text.")
            if len(line) == _MAX_LINE_BYTES:
                raise SplatError(f"{name} has a line over {_MAX_LINE_BYTES >> 20} MiB.")
            line = line.strip()
            if line and (with_comments or not line.startswith("#")):
                yield f"{name}, line {number}", line


def refuse_other_files(source: Source, wanted: str = "a camera file") -> None:
    """Names what is often given in place of cameras or a dataset."""
    if is_video(source.path):
        raise SplatError(
            f"{source.name} is a video, which has no camera poses. Make a dataset of it first, "
            "with `gsplat-nano poses`."
        )
    start = _start_of(source.path).lstrip()
    for magic, kind in _OTHER_FILES:
        if start.startswith(magic):
            raise SplatError(f"{source.name} is {kind}, not {wanted}.")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO_SUFFIXES or bool(_VIDEO_START.match(_start_of(path)))


def may_be_json(source: Source) -> bool:
    """By its name or its first character. A pipe is taken for JSON."""
    start = _start_of(source.path).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
    is_blank = not start and source.path.suffix.lower() not in (".txt", ".csv")
    return source.address.file_name.lower().endswith(".json") or start in (b"[", b"{") or is_blank


def _start_of(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    with path.open("rb") as file:
        return file.read(64)


def with_times(cameras: list[Camera], entries: list[Entry], key: str) -> list[Camera]:
    """Only if all are from 0 to 1. Other times are seconds or frames, of an unknown span."""
    times = [entry.get(key) for entry in entries]
    if not all(time is None or (isinstance(time, float) and 0 <= time <= 1) for time in times):
        return cameras
    return [c if time is None else replace(c, time=time) for c, time in zip(cameras, times)]


def read_each(source: Source, entries: object, read: Callable[[Entry], Camera]) -> list[Camera]:
    if not isinstance(entries, list):
        raise SplatError(f"{source.name} must hold a list of cameras.")
    check_count(source, len(entries))
    cameras = []
    for index, entry in enumerate(entries):
        with blaming(f"{source.name}, camera {index}"):
            if not isinstance(entry, dict):
                raise SplatError("a camera must be a JSON object.")
            cameras.append(read(entry))
    return cameras


def check_count(source: Source, count: int) -> None:
    if count > MAX_CAMERAS:
        raise SplatError(
            f"{source.name} is damaged, or lists more than the limit of {MAX_CAMERAS:,} cameras."
        )


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Puts `place` before any complaint about the values read in the block."""
    try:
        with np.errstate(all="ignore"):  # Camera refuses what overflows
            yield
    except KeyError as error:
        raise SplatError(f"{place}: the key {error} is missing.") from None
    except (OverflowError, ValueError) as error:
        raise SplatError(f"{place}: {str(error)[:_MAX_MESSAGE]}") from None


def refuse_lens(model: object) -> SplatError:
    return SplatError(
        f"the {model} lens model is not supported. Undistort the dataset first, "
        "for example with `colmap image_undistorter`."
    )


def rigid(source: Source, pose: Array) -> Array:
    """A 3x4 or 4x4 pose, without the scale that 3D editors leave in its axes."""
    if len(pose) == 3:
        pose = np.vstack([pose, (0, 0, 0, 1)])
    if not is_orthonormal(pose[:3, :3]):
        u, stretch, vt = np.linalg.svd(pose[:3, :3])
        if not stretch[2] > stretch[0] / 4:
            raise SplatError("the pose is far from any rotation.")
        if stretch[2] < 0.99 * stretch[0]:
            message = f"{source.name} has sheared poses. Using the nearest rotations."
            warnings.warn(message, SplatWarning, stacklevel=1)
        pose[:3, :3] = u @ vt
    return pose


def local_folder(source: Source) -> Path | None:
    """The file's folder, unless it is a cached copy, which has no neighbours."""
    return absolute(source.path.parent) if source.path == source.address.location else None


def absolute(path: Path) -> Path:
    """Without '..', but with its symbolic links: a dataset may be put together from those."""
    return Path(os.path.normpath(path.absolute()))
