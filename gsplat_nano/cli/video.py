"""Plans a video's frames, and streams them to ffmpeg."""

from __future__ import annotations

import subprocess
import tempfile
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Iterator, NamedTuple

from ..errors import SplatError
from ..files import atomic_write

if TYPE_CHECKING:
    from ..arrays import Array
    from ..camera import Camera
    from ..scene import Scene
    from ..views import Viewpoints
    from ..views.paths import Move

FPS, SECONDS = 30, 6
_RADIANS_A_SECOND = 0.5  # of the picture, along a smooth path
_SMOOTH_SECONDS = 2, 120
_MAX_FRAMES = 1_000_000
_H264 = (
    *("-c:v", "libx264", "-preset", "veryfast", "-crf", "18", "-pix_fmt", "yuv420p"),
    # Players guess the colour matrix from the size unless told.
    *("-vf", "scale=out_color_matrix=bt709:flags=accurate_rnd", "-colorspace", "bt709"),
    *("-color_primaries", "bt709", "-color_trc", "iec61966-2-1"),
    *("-movflags", "+faststart", "-f", "mp4"),
)


class Film(NamedTuple):
    move: Move
    frames: int
    is_loop: bool = False  # its end is its start, which must not show twice

    def shots(self, time: float | None) -> Iterator[tuple[Camera, float]]:
        """Each frame's camera and time. Unless `time` holds it still, the clip plays once."""
        for index in range(self.frames):
            share = index / max(self.frames - 1, 1)
            camera = self.move(index / self.frames if self.is_loop else share)
            yield camera, share if time is None else time


def frame_by_frame(cameras: list[Camera]) -> Film:
    return Film(lambda share: cameras[round(share * (len(cameras) - 1))], len(cameras))


def plan_film(
    scene: Scene, views: Viewpoints, path: str | None, seconds: float | None, fps: float
) -> Film:
    from ..views import paths

    start = views.cameras[0]
    distance = paths.focus_distance(scene, start, views.up)
    if path is None:
        path = "still" if scene.dynamic else "orbit" if views.is_around else "sway"
    if path == "smooth":
        cameras = [camera.fitted(start.width, start.height) for camera in views.cameras]
        move, length = paths.through(cameras, distance)
        shortest, longest = _SMOOTH_SECONDS
        seconds = seconds or min(max(length / _RADIANS_A_SECOND, shortest), longest)
    elif path == "still":
        move = paths.still(start)
    else:
        move = (paths.orbit if path == "orbit" else paths.sway)(start, distance, views.up)
    frames = (seconds or SECONDS) * fps
    if frames > _MAX_FRAMES:
        raise SplatError(f"--seconds times --fps is over the limit of {_MAX_FRAMES:,} frames.")
    return Film(move, max(1, round(frames)), is_loop=path in ("orbit", "sway"))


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
        command = [find_ffmpeg(), "-v", "error", "-y", *raw, "-i", "-", *_H264, f"file:{file.name}"]
        is_fed = False
        with suppress(BrokenPipeError), subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=log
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
