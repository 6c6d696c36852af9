"""Reads a camera's photograph."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageOps

from ..camera import Camera
from ..errors import SplatError
from ..support.arrays import Array


def read_photograph(camera: Camera, longest_side: int) -> tuple[Camera, Array]:
    """The camera at the size read, and its uint8 RGB picture. Transparency becomes black."""
    try:
        with Image.open(str(camera.image_path)) as file:
            picture = _as_calibrated(file, camera)
            camera = shrunk(camera, min(longest_side, max(picture.size)))
            size = camera.width, camera.height
            # JPEG decodes a fraction of its size for less. `box` leaves out the padding that adds.
            _, box = picture.draft("RGB", size) or (None, None)
            picture = _on_black(picture).resize(size, Image.Resampling.LANCZOS, box)
    except SplatError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise SplatError(
            f"{camera.image_path} is not a readable image ({str(error)[:100]}). "
            "Copy it again, or remove it."
        ) from None
    return camera, np.asarray(picture)


def shrunk(camera: Camera, longest_side: int) -> Camera:
    if max(camera.width, camera.height) <= longest_side:
        return camera
    is_wide = camera.width >= camera.height
    return camera.resized(width=longest_side) if is_wide else camera.resized(height=longest_side)


def side_for_views(camera: Camera, longest_side: int) -> int:
    """A wide picture is fitted in views of 90 degrees, so the limit is on the side of those."""
    if not camera.projection.is_radial:
        return longest_side
    quarter_turns = max(camera.width, camera.height) / (2 * max(camera.fx, camera.fy))
    return max(longest_side, int(longest_side * quarter_turns))


def _as_calibrated(picture: Image.Image, camera: Camera) -> Image.Image:
    """COLMAP ignores a photograph's orientation tag, and other tools follow it."""
    if _has_shape(picture.size, camera):
        return picture
    turned = ImageOps.exif_transpose(picture)
    if turned is None or not _has_shape(turned.size, camera):
        raise SplatError(
            f"{camera.image_path} is {picture.width}x{picture.height}, but its camera is "
            f"{camera.width}x{camera.height}. Was it cropped or turned after calibration?"
        )
    return turned


def _has_shape(size: tuple[int, int], camera: Camera) -> bool:
    """Datasets often hold smaller copies of what was calibrated, with each side rounded."""
    width, height = size
    slack = max(width + height, camera.width + camera.height)
    return abs(width * camera.height - height * camera.width) <= slack


def _on_black(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if "A" not in picture.getbands() and "transparency" not in picture.info:
        return picture.convert("RGB")
    black = Image.new("RGBA", picture.size, "black")
    return Image.alpha_composite(black, picture.convert("RGBA")).convert("RGB")
