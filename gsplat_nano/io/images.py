"""Writes pictures and depth images."""

from __future__ import annotations

import io
import os
import warnings
import zlib
from pathlib import Path
from typing import Any, Iterable

import numpy as np

from ..errors import SplatError, SplatWarning
from ..support.arrays import Array, ArrayLike, finite_array, positive_number
from ..support.files import atomic_write, tidy_termination
from ..support.threads import map_in_threads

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
_MAX_JPEG_SIDE = 65500
_ROUNDING = 1e-3  # how far outside 0..1 a float picture may stray
_LARGEST_LEVEL = 2**16 - 1


def save_image(image: ArrayLike, path: str | os.PathLike[str]) -> None:
    """Writes an RGB, RGBA or grey picture, uint8 or floats in 0..1, as .png or .jpg."""
    path = output_path(path, PICTURE_SUFFIXES)
    pixels = checked_picture("image", image)
    if path.suffix.lower() != ".png":
        if pixels.shape[2:] == (4,):
            raise SplatError(f"{path}: JPEG has no alpha. Use .png, or give image[..., :3].")
        if max(pixels.shape) > _MAX_JPEG_SIDE:
            raise SplatError(f"{path}: JPEG holds at most {_MAX_JPEG_SIDE:,} pixels a side.")
    write_array(pixels, path)


def save_depth(depth: ArrayLike, path: str | os.PathLike[str], scale: float | None = None) -> None:
    """Writes float32 .npy, or 16-bit .png with `scale` levels a unit: 1000 turns metres to mm."""
    path = output_path(path, (".npy", ".png"))
    if (scale is None) != (path.suffix.lower() == ".npy"):
        raise SplatError(f"{path}: a .png needs a scale, such as 1000, and a .npy takes none.")
    depth = checked_depth(depth)
    if scale is None:
        write_array(depth, path)
    else:
        write_array(depth_levels(depth, positive_number("scale", scale)), path)
        warn_if_out_of_range(float(depth.max()), scale, "scale")


def to_rgba(rgb: ArrayLike, alpha: ArrayLike, background: ArrayLike = (0, 0, 0)) -> Array:
    """uint8 RGBA with straight (not premultiplied) alpha, from a picture drawn on `background`.

    Give `rgb` as float32 where you can: 8 bits divided by a small alpha are noisy.
    """
    rgb, alpha = _checked_pixels("rgb", rgb), _checked_pixels("alpha", alpha)
    if alpha.ndim != 2 or rgb.shape != (*alpha.shape, 3):
        raise SplatError(
            "rgb must be (height, width, 3) and alpha (height, width), "
            f"not {rgb.shape} and {alpha.shape}."
        )
    rgb, alpha = (each / np.float32(255) if each.dtype == "u1" else each for each in (rgb, alpha))
    rgba = np.empty((*alpha.shape, 4), np.uint8)
    gain = 255 / np.maximum(alpha, 1e-6)
    # By channel, since numpy is slow along an axis of three.
    for channel, behind in enumerate(finite_array("background", background, (3,))):
        own = rgb[..., channel] - behind * (1 - alpha) if behind else rgb[..., channel]
        rgba[..., channel] = (own * gain + 0.5).clip(0, 255)
    rgba[..., 3] = 255 * alpha + 0.5
    return rgba


def depth_levels(depth: Array, scale: float) -> Array:
    """As a depth camera gives them: 0 is no reading, and so is whatever is out of range."""
    levels = np.maximum(np.rint(depth.astype(np.float64) * scale), depth > 0)
    levels[levels > _LARGEST_LEVEL] = 0
    return levels.astype(np.uint16)


def warn_if_out_of_range(farthest: float, scale: float, scale_name: str) -> None:
    if round(farthest * scale) > _LARGEST_LEVEL:
        fitting = float(f"{0.99 * _LARGEST_LEVEL / farthest:.3g}")  # rounding cannot add 1%
        warnings.warn(
            f"Depths beyond {_LARGEST_LEVEL / scale:.4g} do not fit 16 bits, and are "
            f"written as 0 (no reading). {scale_name} {fitting:g} or .npy holds them all.",
            SplatWarning,
            stacklevel=3,
        )


def output_path(path: object, suffixes: tuple[str, ...]) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise SplatError(f"path comes second, and must be a path, not a {type(path).__name__}.")
    if Path(path).suffix.lower() not in suffixes:
        raise SplatError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    return Path(path).expanduser()


def names_folder(output: str | os.PathLike[str]) -> bool:
    path = Path(output).expanduser()
    return os.fspath(output).endswith(("/", os.sep)) or path.is_dir() or not path.suffix


def on_host(array: ArrayLike) -> Any:
    """CuPy refuses to be converted implicitly."""
    is_cupy = hasattr(type(array), "__cuda_array_interface__") and hasattr(array, "get")
    return array.get() if is_cupy else array


def checked_depth(depth: ArrayLike) -> Array:
    depth = finite_array("depth", on_host(depth), (None, None))
    if not depth.size or depth.min() < 0:
        raise SplatError("depth must hold a pixel or more, none negative. 0 means no depth.")
    return depth


def checked_picture(name: str, image: ArrayLike) -> Array:
    """As uint8."""
    pixels = _checked_pixels(name, image)
    return pixels if pixels.dtype == np.uint8 else (255 * pixels + 0.5).astype(np.uint8)


def _checked_pixels(name: str, image: ArrayLike) -> Array:
    """As uint8, or float32 in 0..1."""
    wanted = f"{name} must be an array of shape (height, width), with 3 or 4 channels or none"
    try:
        pixels = np.asarray(on_host(image))
    except (TypeError, ValueError):
        hint = " Give its `.rgb`." * hasattr(image, "rgb")
        raise SplatError(f"{wanted}, not a {type(image).__name__}.{hint}") from None
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise SplatError(f"{wanted}, not {pixels.shape}.")
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind not in "fb":
        raise SplatError(f"{name} must be uint8, or floats in 0..1, not {pixels.dtype}.")
    low, high = float(pixels.min()), float(pixels.max())
    if not -_ROUNDING <= low <= high <= 1 + _ROUNDING:
        raise SplatError(
            f"{name} holds floats from {low:g} to {high:g}, not within 0..1. "
            "Scale or clip it. For depth, see `save_depth` and `colorize_depth`."
        )
    return pixels.astype(np.float32, copy=False)


def write_arrays(arrays: Iterable[Array], paths: Iterable[Path]) -> int:
    """Other threads encode the earlier arrays while the later ones are made. Returns the count."""
    with tidy_termination():
        return sum(1 for _ in map_in_threads(write_array, zip(arrays, paths)))


def write_array(array: Array, path: Path) -> None:
    """8-bit pixels or 16-bit grey; or any array, to .npy. Nothing is checked."""
    content = encoded(array, path.suffix.lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def encoded(array: Array, suffix: str) -> bytes:
    from PIL import Image

    content = io.BytesIO()
    if suffix == ".npy":
        np.save(content, array)
    else:
        exif = Image.Exif()
        exif[_SOFTWARE_TAG] = SIGNATURE
        Image.fromarray(array).save(content, exif=exif.tobytes(), **_ENCODINGS[suffix])
    return content.getvalue()
