"""Draws views into image files, encoding earlier frames while later ones are drawn."""

from __future__ import annotations

import io
import os
import re
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, Iterable

from ..support.files import atomic_write, tidy_termination
from .messages import progress

if TYPE_CHECKING:
    from ..camera import Camera
    from ..support.arrays import Array

_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
_ENCODINGS: dict[str, dict[str, Any]] = {
    # Searching for matches finds little in a photograph, and takes most of the time.
    ".png": {"format": "PNG", "compress_type": zlib.Z_RLE},
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
}
PICTURE_SUFFIXES = tuple(_ENCODINGS)
# In the metadata of pictures and videos. It tells an earlier output from a photograph.
SIGNATURE = "Drawn by gsplat-nano"
_SOFTWARE_TAG = 0x0131
_MAX_ENCODERS = 16  # each holds a frame


def frame_name(index: int, count: int, camera: Camera, suffix: str) -> str:
    """The index keeps frames apart, in order, and off the photographs whose names they bear."""
    stem = PureWindowsPath(camera.name or "").stem
    label = re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_")[:100]
    return f"{index:0{max(4, len(str(count - 1)))}d}{'_' if label else ''}{label}{suffix}"


def write_pictures(images: Iterable[Array], paths: list[Path]) -> None:
    encoders = min(os.cpu_count() or 1, _MAX_ENCODERS)
    pending: deque[Future[None]] = deque()
    with tidy_termination(), ThreadPoolExecutor(encoders) as pool:
        for image, path in zip(progress(len(paths), "file", images), paths):
            pending.append(pool.submit(write_picture, image, path))
            if len(pending) > encoders:
                pending.popleft().result()
        for write in pending:
            write.result()


def write_picture(image: Array, output: str | Path) -> None:
    """RGB, RGBA or 16-bit grey; or any array, to .npy."""
    path = Path(output)
    content = _encoded(image, path.suffix.lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def _encoded(image: Array, suffix: str) -> memoryview:
    import numpy as np
    from PIL import Image

    content = io.BytesIO()
    if suffix == ".npy":
        np.save(content, image)
    else:
        exif = Image.Exif()
        exif[_SOFTWARE_TAG] = SIGNATURE
        Image.fromarray(image).save(content, exif=exif.tobytes(), **_ENCODINGS[suffix])
    return content.getbuffer()
