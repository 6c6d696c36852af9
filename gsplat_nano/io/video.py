"""Streams a video's frames to ffmpeg."""

from __future__ import annotations

import os
import subprocess
import tempfile
from contextlib import suppress
from itertools import chain
from typing import Iterable, Iterator

import numpy as np

from ..errors import SplatError
from ..support.arrays import Array, ArrayLike, positive_number
from ..support.files import atomic_write, descriptor_path
from .images import SIGNATURE, checked_picture, output_path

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


def save_video(frames: Iterable[ArrayLike], path: str | os.PathLike[str], fps: float = 30) -> None:
    """Writes H.264 .mp4 from RGB or RGBA frames of one size, taking them one at a time.

    Frames are uint8, or floats in 0..1. Video has no alpha, so RGBA is shown over black.
    """
    path, fps = output_path(path, (".mp4",)), positive_number("fps", fps)
    if not isinstance(frames, Iterable):
        raise SplatError(f"frames must be an iterable of pictures, not a {type(frames).__name__}.")
    program, images = find_ffmpeg(), _rgb_frames(frames)
    if (first := next(images, None)) is None:
        raise SplatError(f"{path} was not written: there are no frames.")
    height, width = first.shape[:2]
    raw = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file, tempfile.TemporaryFile() as log:
        # -xerror: a failure to write the end of the file counts too.
        command = [program, "-v", "error", "-xerror", "-y", *raw, "-i", "-", *_H264]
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
                ffmpeg.stdin.write(image.data)
            is_fed = True
        if ffmpeg.returncode or not is_fed:
            log.seek(0)
            reason = log.readline(300).decode(errors="replace").strip() or "it gave no reason"
            raise SplatError(
                f"ffmpeg could not write {path} (status {ffmpeg.returncode}): {reason}"
            )


def _rgb_frames(frames: Iterable[ArrayLike]) -> Iterator[Array]:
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
        if image.shape[2] == 4:
            image = ((image[..., :3] * image[..., 3:].astype(np.uint16) + 127) // 255).astype("u1")
        yield _even(image)


def _even(image: Array) -> Array:
    """Players need even sides, so an odd one repeats its last pixel."""
    rows, columns = (side % 2 for side in image.shape[:2])
    if rows or columns:
        image = np.pad(image, [(0, rows), (0, columns), (0, 0)], "edge")
    return np.ascontiguousarray(image)
