"""What the readers share: limits, and errors that say which entry of which file is wrong."""

from __future__ import annotations

import json
import os
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

import numpy as np

from ...arrays import Array
from ...camera import Camera, is_orthonormal
from ...errors import SplatError, SplatWarning
from ..sources import Source

MAX_CAMERAS = 200_000
MAX_JSON_BYTES = 128 << 20
_MAX_MESSAGE = 300  # messages quote values, which can be as long as the file

Entry = dict  # a JSON object


def read_json(source: Source) -> Any:
    with source.path.open("rb") as file:
        start = file.read(64)
        for magic, kind in (
            (b"ply", "a scene"),
            (b"version https://git-lfs", "a Git LFS pointer (run `git lfs pull`)"),
            (b"<", "a web page or XML"),
        ):
            if start.lstrip().startswith(magic):
                raise SplatError(f"{source.name} is {kind}, not a JSON or COLMAP camera file.")
        if source.path.stat().st_size > MAX_JSON_BYTES:
            raise SplatError(
                f"{source.name} is over the limit of {MAX_JSON_BYTES >> 20} MiB for a camera file."
            )
        try:
            return json.loads(start + file.read(MAX_JSON_BYTES), parse_int=float)
        except (ValueError, RecursionError) as error:
            raise SplatError(f"{source.name} is not valid JSON, or is cut off: {error}") from None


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
        f"the {model} lens model cannot be drawn as a pinhole. Undistort the dataset first, "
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


def photograph(folder: Path | None, name: str) -> Path | None:
    """Where the dataset keeps an image, present or not. A file cannot point outside `folder`."""
    if folder is None or not name.isprintable():
        return None
    root = Path(os.path.normpath(folder.absolute()))
    path = Path(os.path.normpath(root / name.replace("\\", "/")))
    return path if root in path.parents else None


def local_folder(source: Source) -> Path | None:
    """The file's folder, unless it is a cached copy, which has no neighbours."""
    return source.path.parent if source.path == source.address.location else None
