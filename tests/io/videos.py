"""Reads back what `save_video` writes."""

import subprocess
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageSequence

WITH_ALPHA = ["a.webp", "a.gif", "a.webm", "frames/"]


def rgba_frames(path):
    """(frames, height, width, 4)."""
    path = Path(path)
    if path.is_dir():
        return np.array([_rgba(Image.open(each)) for each in sorted(path.iterdir())])
    if path.suffix != ".webm":
        with Image.open(path) as image:
            return np.array([_rgba(frame) for frame in ImageSequence.Iterator(image)])
    width, height = next(imageio_ffmpeg.read_frames(str(path)))["size"]
    reading = "-v", "error", "-c:v", "libvpx-vp9", "-i", path  # ffmpeg's own decoder has no alpha
    writing = "-f", "rawvideo", "-pix_fmt", "rgba", "-"
    raw = subprocess.check_output([imageio_ffmpeg.get_ffmpeg_exe(), *reading, *writing])
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 4)


def _rgba(image):
    return np.asarray(image.convert("RGBA"))


def delays_ms(path):
    with Image.open(path) as image:
        assert image.info["loop"] == 0  # endless
        return [frame.convert("RGBA").info["duration"] for frame in ImageSequence.Iterator(image)]


def over_white(rgba):
    alpha = rgba[..., 3:] / 255
    return rgba[..., :3] * alpha + 255 * (1 - alpha)
