"""Streams a video's frames to ffmpeg."""

from __future__ import annotations

import subprocess
import tempfile
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from ..errors import SplatError
from ..support.files import atomic_write, descriptor_path
from .pictures import SIGNATURE

if TYPE_CHECKING:
    from ..support.arrays import Array

FPS = 30
_H264 = (
    *("-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-pix_fmt", "yuv420p"),
    # Players guess the colour matrix from the size unless told.
    *("-vf", "scale=out_color_matrix=bt709:flags=accurate_rnd", "-colorspace", "bt709"),
    *("-color_primaries", "bt709", "-color_trc", "iec61966-2-1"),
    *("-movflags", "+faststart", "-f", "mp4"),
)


def find_ffmpeg() -> str:
    try:
        import imageio_ffmpeg

        return imageio_ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError):
        raise SplatError("Video needs the `video` extra: pip install imageio-ffmpeg") from None


def write_video(images: Iterator[Array], path: Path, fps: float) -> tuple[int, int]:
    """Gives the width and height."""
    first = next(images)
    height, width = _even(first).shape[:2]
    raw = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file, tempfile.TemporaryFile() as log:
        # -xerror: a failure to write the end of the file counts too.
        command = [find_ffmpeg(), "-v", "error", "-xerror", "-y", *raw, "-i", "-", *_H264]
        command += ["-metadata", f"comment={SIGNATURE}", f"file:{descriptor_path(file)}"]
        is_fed = False
        with suppress(BrokenPipeError), subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stderr=log,
            pass_fds=[file.fileno()],
            restore_signals=False,  # so that a file's size limit is an error, with a reason
        ) as ffmpeg:
            assert ffmpeg.stdin
            for image in chain([first], images):
                ffmpeg.stdin.write(_even(image).data)
            is_fed = True
        if ffmpeg.returncode or not is_fed:
            log.seek(0)
            reason = log.readline(300).decode(errors="replace").strip() or "it gave no reason"
            raise SplatError(
                f"ffmpeg could not write {path} (status {ffmpeg.returncode}): {reason}"
            )
    return width, height


def _even(image: Array) -> Array:
    """Players need even sides, so an odd one repeats its last pixel."""
    import numpy as np

    rows, columns = (side % 2 for side in image.shape[:2])
    if rows or columns:
        image = np.pad(image, [(0, rows), (0, columns), (0, 0)], "edge")
    return np.ascontiguousarray(image)
