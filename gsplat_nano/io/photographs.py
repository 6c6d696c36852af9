"""Reads a photograph, with or without its camera."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

import numpy as np
from PIL import ExifTags, Image

from ..camera import Camera
from ..errors import SplatError
from ..support.arrays import Array

_MAX_DECODERS = 8  # each holds a photograph at full size
# By orientation tag. Pillow's `exif_transpose` writes all the tags again, and fails on odd ones.
_TURNS: dict[int | None, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OPPOSITE_TAGS: dict[int | None, int] = {6: 8, 8: 6}  # each other turn undoes itself


def read_photograph(camera: Camera, longest_side: int) -> tuple[Camera, Array, Array | None]:
    """The camera at the size read, uint8 RGB over black, and uint8 alpha unless it is opaque."""
    with opened(Path(str(camera.image_path))) as file:
        picture = _as_calibrated(file, camera, str(camera.image_path))
        camera = shrunk(camera, min(longest_side, max(picture.size)))
        size = camera.width, camera.height
        return camera, np.asarray(_decoded(picture, size)), _alpha(picture, size)


def read_mask(path: Path, camera: Camera) -> Array | None:
    """At the camera's size, and false wherever the file has any black. None if it has none."""
    with opened(path) as file:
        picture = _as_calibrated(file, camera, str(path), _turn_for_mask(camera))
        is_grey = picture.mode == "L" or picture.mode.startswith("I")
        levels = np.atleast_3d(np.asarray(picture if is_grey else _on_black(picture)))
    # Beside white, the darkest levels are a codec's noise or a soft edge. Alone, they are labels.
    brightest = int(levels.max())
    is_used = levels.max(axis=2) > (brightest // 4 if brightest > 127 else 0)
    return None if is_used.all() else resized(is_used, camera)


def _turn_for_mask(camera: Camera) -> int | None:
    """The orientation tag that a mask needs if it lies across its camera.

    An editor makes a mask for the upright photograph, and a script for the stored one.
    """
    with opened(Path(str(camera.image_path))) as file:
        tag = _orientation(file)
        return _OPPOSITE_TAGS.get(tag, tag) if has_shape(file.size, camera) else tag


def resized(plane: Array, camera: Camera) -> Array:
    """An RGB picture, an alpha or a mask, at the camera's size."""
    method = Image.Resampling.BOX if plane.dtype == bool else Image.Resampling.LANCZOS
    return through_pillow(plane, lambda each: each.resize((camera.width, camera.height), method))


def through_pillow(plane: Array, change: Callable[[Image.Image], Image.Image]) -> Array:
    """A pixel of a mask stays true only if all that it is made from was."""
    if plane.dtype == bool:
        return through_pillow(plane * np.uint8(255), change) == 255
    return np.asarray(change(Image.fromarray(plane)))


def read_upright(path: Path, longest_side: int | None = None, keep_alpha: bool = False) -> Array:
    """uint8 RGB, turned as its orientation tag says. Transparency gives black, or else RGBA."""
    with opened(path) as file:
        if file.format == "TIFF":
            file.load()  # which turns it
        scale = min(1, longest_side / max(file.size)) if longest_side else 1
        width, height = (max(1, round(scale * side)) for side in file.size)
        if keep_alpha and _has_alpha(file):
            # Premultiplying blackens what is transparent, which COLMAP would otherwise match.
            picture = file.convert("RGBA").convert("RGBa")
            picture = picture.resize((width, height), Image.Resampling.LANCZOS).convert("RGBA")
        else:
            picture = _decoded(file, (width, height))
        return np.asarray(_turned(picture, _orientation(file)))


def _orientation(file: Image.Image) -> int | None:
    """The tag that is yet to be followed. Pillow turns a TIFF as it loads it."""
    return None if file.format == "TIFF" else file.getexif().get(ExifTags.Base.Orientation)


def _turned(picture: Image.Image, tag: int | None) -> Image.Image:
    turn = _TURNS.get(tag)
    return picture if turn is None else picture.transpose(turn)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Pillow decodes late, so a failure anywhere in the block is put down to the file."""
    try:
        with Image.open(path) as file:
            yield file
    except SplatError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise SplatError(
            f"{path} is not a readable image ({str(error)[:100]}). Copy it again, or remove it."
        ) from None


def decoders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_DECODERS))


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


def _as_calibrated(
    file: Image.Image, camera: Camera, name: str, other_tag: int | None = None
) -> Image.Image:
    """COLMAP ignores a photograph's orientation tag, and other tools follow it."""
    if has_shape(file.size, camera):
        return file
    file.load()
    for tag in _orientation(file), other_tag:
        if has_shape((turned := _turned(file, tag)).size, camera):
            return turned
    raise shape_error(name, file.size, camera)


def has_shape(size: tuple[int, int], camera: Camera) -> bool:
    """Datasets often hold smaller copies of what was calibrated, with each side rounded."""
    width, height = size
    slack = max(width + height, camera.width + camera.height)
    return abs(width * camera.height - height * camera.width) <= slack


def shape_error(name: str, size: tuple[int, int], camera: Camera) -> SplatError:
    return SplatError(
        f"{name} is {size[0]}x{size[1]}, but its camera is {camera.width}x{camera.height}. "
        "Was it cropped or turned after calibration?"
    )


def _decoded(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    # JPEG decodes a fraction of its size for less. `box` leaves out the padding that adds.
    _, box = picture.draft("RGB", size) or (None, None)
    return _on_black(picture).resize(size, Image.Resampling.LANCZOS, box)


def file_has_alpha(path: Path) -> bool:
    with opened(path) as file:
        return _has_alpha(file)


def _has_alpha(picture: Image.Image) -> bool:
    is_keyed = "transparency" in picture.info and not picture.mode.startswith("I")
    return is_keyed or "A" in picture.getbands()


def _alpha(picture: Image.Image, size: tuple[int, int]) -> Array | None:
    if not _has_alpha(picture):
        return None
    alpha = np.asarray(
        picture.convert("RGBA").getchannel("A").resize(size, Image.Resampling.LANCZOS)
    )
    return None if alpha.min() == 255 else alpha


def _on_black(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if not _has_alpha(picture):
        return picture.convert("RGB")
    black = Image.new("RGBA", picture.size, "black")
    return Image.alpha_composite(black, picture.convert("RGBA")).convert("RGB")
