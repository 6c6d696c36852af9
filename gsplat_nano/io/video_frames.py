"""Streams a local video's frames from ffmpeg, as a player shows them."""

from __future__ import annotations

import re
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import IO, Iterator, NamedTuple, Sequence

import numpy as np

from ..errors import SplatError, SplatWarning
from ..support.arrays import Array
from .video import find_ffmpeg

# ffmpeg goes by content, and a playlist under any name would lead it to other files and hosts.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg"
_HDR_TRANSFERS = ("arib-std-b67", "smpte2084")  # HLG and PQ
# White is 203 nits (ITU-R BT.2408). The curve is fixed, so that all frames get the same colours.
_TONE_MAPPING = (
    "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,"
    "tonemap=mobius:param=0.5:peak=5:desat=0,zscale=t=bt709,format=gbrp"
)
_FRAME_LINE = re.compile(r"\bn: *\d+ pts: *(-?\d+) pts_time:")
_ERROR_LINE = re.compile(r"\[(?:error|fatal)\] (.*)")
_USUAL_FPS = 30
_FIRST_WITH_FPS_MODE = 60  # the version of libavformat; before it, the option is -vsync


class Video(NamedTuple):
    path: Path
    frames: int  # from the duration and the mean rate
    is_hdr: bool
    rate_option: str


def probe_video(path: Path) -> Video:
    ffmpeg = subprocess.run(_reading(path), capture_output=True, text=True, errors="replace")
    log = ffmpeg.stderr
    stream = re.search(r"Stream #0:\d+.*: Video: (?!.*attached pic).*", log)
    if not stream:
        cause = "it has no pictures" if "Stream #0" in log else _first_error(log)
        raise _unreadable(path, "it is another kind of file" if "whitelist" in cause else cause)
    duration = re.search(r"Duration: (\d+):(\d+):([\d.]+)", log)
    seconds = np.dot([3600, 60, 1], [float(part) for part in duration.groups()]) if duration else 0
    fps = re.search(r"([\d.]+) fps", stream[0])
    version = re.search(r"libavformat +(\d+)", log)
    return Video(
        path,
        frames=max(1, round(seconds * (float(fps[1]) if fps else _USUAL_FPS))),
        is_hdr=any(transfer in stream[0] for transfer in _HDR_TRANSFERS),
        rate_option="-vsync" if version and int(version[1]) < _FIRST_WITH_FPS_MODE else "-fps_mode",
    )


def read_frames(
    video: Video, longest_side: int | None = None, times: Sequence[float] = ()
) -> Iterator[tuple[float, Array]]:
    """Each frame once, as uint8 RGB, after its time in seconds from the start.

    `times`, from an earlier reading, picks those frames alone.
    """
    command = [*_reading(video.path), "-map", "0:V:0", "-vf", _filters(video, longest_side, times)]
    command += [video.rate_option, "passthrough", "-pix_fmt", "rgb24", "-c:v", "ppm"]
    command += ["-f", "image2pipe", "pipe:1"]
    # The log goes to a file: a pipe could fill up while we wait for a frame.
    with tempfile.NamedTemporaryFile() as log_file:
        log_path, count = Path(log_file.name), 0
        with log_path.open(errors="replace") as log, subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log_file
        ) as ffmpeg:
            assert ffmpeg.stdout
            microseconds = (int(line[1]) for line in map(_FRAME_LINE.search, log) if line)
            try:
                for image, time in zip(_ppm_images(ffmpeg.stdout), microseconds):
                    count += 1
                    yield time / 1e6, image
            except BaseException:
                ffmpeg.kill()
                raise
        complaints = log_path.read_text(errors="replace")
    if ffmpeg.returncode or not count:
        raise _unreadable(video.path, _first_error(complaints))
    if _ERROR_LINE.search(complaints) and not times:
        warnings.warn(
            f"{video.path} is damaged or cut off ({_first_error(complaints)}). "
            f"{count:,} of about {video.frames:,} frames were read.",
            SplatWarning,
            stacklevel=2,
        )


def _reading(path: Path) -> list[str]:
    limits = "-protocol_whitelist", "file", "-format_whitelist", _CONTAINERS
    log = "-nostdin", "-nostats", "-loglevel", "level+info"
    return [find_ffmpeg(), *log, *limits, "-i", f"file:{path.absolute()}"]


def _filters(video: Video, longest_side: int | None, times: Sequence[float]) -> str:
    """ffmpeg has turned the frame upright before these. `sar` is a pixel's width over height."""
    scale = f"min(1,{longest_side}/max(iw*sar,ih))" if longest_side else "1"
    size = f"w='max(1,round(iw*sar*{scale}))':h='max(1,round(ih*{scale}))'"
    wanted = _is_one_of(sorted(round(1e6 * time) for time in times)) if times else "1"
    filters = ["settb=1/1000000", f"select='{wanted}'", "showinfo=checksum=0"]
    filters += [f"scale={size}:flags=bicubic+accurate_rnd+full_chroma_int"]
    if video.is_hdr:
        filters += ["format=yuv444p16le", _TONE_MAPPING]
    return ",".join(filters)


def _is_one_of(microseconds: list[int]) -> str:
    """A binary search, since ffmpeg refuses an expression as deep as a long sum is."""
    if len(microseconds) == 1:
        return f"eq(pts,{microseconds[0]})"
    early, late = microseconds[: len(microseconds) // 2], microseconds[len(microseconds) // 2 :]
    return f"if(lt(pts,{late[0]}),{_is_one_of(early)},{_is_one_of(late)})"


def _ppm_images(stream: IO[bytes]) -> Iterator[Array]:
    while header := b"".join(stream.readline() for _ in range(3)).split():
        _, width, height, _ = header
        image = np.empty((int(height), int(width), 3), np.uint8)
        if stream.readinto(image) == image.nbytes:  # type: ignore[attr-defined]
            yield image


def _first_error(log: str) -> str:
    line = _ERROR_LINE.search(log)
    return line[1][:200].strip(" .") if line else "ffmpeg gave no reason"


def _unreadable(path: Path, cause: str) -> SplatError:
    return SplatError(f"{path} is not a readable video ({cause}). Copy it again from the camera.")
