"""Streams frames to ffmpeg, for MP4 (H.264) and WebM (VP9, which can hold alpha)."""

from __future__ import annotations

import subprocess
import tempfile
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from ...errors import SplatError
from ...support.arrays import Array
from ...support.files import atomic_write, descriptor_path
from ..images import SIGNATURE
from .edges import with_bled_edges

_H264 = (
    *("-c:v", "libx264", "-preset", "veryfast", "-crf", "18"),
    *("-movflags", "+faststart", "-f", "mp4"),
)
_VP9 = (
    *("-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "6", "-row-mt", "1"),
    *("-lag-in-frames", "0"),  # or with alpha, ffmpeg 4.2 loses the last frames
    *("-crf", "14", "-b:v", "0", "-f", "webm"),
)
# Players guess the colour matrix from the size unless told.
_COLOR = (
    *("-vf", "scale=out_color_matrix=bt709:flags=accurate_rnd", "-colorspace", "bt709"),
    *("-color_primaries", "bt709", "-color_trc", "iec61966-2-1"),
)


def find_ffmpeg() -> str:
    try:
        import imageio_ffmpeg

        return imageio_ffmpeg.get_ffmpeg_exe()
    except (ImportError, RuntimeError):
        raise SplatError("Video needs the `video` extra: pip install imageio-ffmpeg") from None


def write_mp4(frames: Iterator[Array], path: Path, fps: float) -> list[str]:
    lost = set()

    def over_black(frame: Array) -> Array:
        if frame.shape[2] == 3:
            return frame
        if frame[..., 3].min() < 255:
            lost.add("alpha (it is shown over black; .webm and .webp keep it)")
        return ((frame[..., :3] * frame[..., 3:].astype(np.uint16) + 127) // 255).astype(np.uint8)

    _encode(map(over_black, frames), path, fps, _H264)
    return list(lost)


def write_webm(frames: Iterator[Array], path: Path, fps: float) -> list[str]:
    _encode(map(with_bled_edges, frames), path, fps, _VP9)
    return []


def _encode(frames: Iterator[Array], path: Path, fps: float, codec: Sequence[str]) -> None:
    first = _even(next(frames))
    height, width, channels = first.shape
    given, stored = ("rgba", "yuva420p") if channels == 4 else ("rgb24", "yuv420p")
    raw = "-f", "rawvideo", "-pix_fmt", given, "-s", f"{width}x{height}", "-r", str(fps)
    # -xerror: a failure to write the end of the file counts too.
    command = [find_ffmpeg(), "-v", "error", "-xerror", "-y", *raw, "-i", "-"]
    command += [*codec, *_COLOR, "-pix_fmt", stored, "-metadata", f"comment={SIGNATURE}"]
    with atomic_write(path) as file, tempfile.TemporaryFile() as log:
        is_fed = False
        with suppress(BrokenPipeError), subprocess.Popen(
            [*command, f"file:{descriptor_path(file)}"],
            stdin=subprocess.PIPE,
            stderr=log,
            pass_fds=[file.fileno()],
            restore_signals=False,  # so that a file's size limit is an error, with a reason
        ) as ffmpeg:
            assert ffmpeg.stdin
            for frame in chain([first], map(_even, frames)):
                if frame.shape[2] != channels:
                    raise SplatError(f"{path}: the frames must be all RGB, or all RGBA.")
                ffmpeg.stdin.write(frame.data)
            is_fed = True
        if ffmpeg.returncode or not is_fed:
            log.seek(0)
            reason = log.readline(300).decode(errors="replace").strip() or "it gave no reason"
            raise SplatError(
                f"ffmpeg could not write {path} (status {ffmpeg.returncode}): {reason}"
            )


def _even(image: Array) -> Array:
    """Players need even sides, so an odd one repeats its last pixel."""
    rows, columns = (side % 2 for side in image.shape[:2])
    if rows or columns:
        image = np.pad(image, [(0, rows), (0, columns), (0, 0)], "edge")
    return np.ascontiguousarray(image)
