"""Turns a photograph into what a pinhole camera would have seen."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from ..camera import Camera
from ..errors import SplatError
from ..support.arrays import Array

_MESH_CELLS = 32  # along each side; the lens is taken as linear within one
_ZOOMS = np.geomspace(1, 2, 348)  # in steps of 0.2%


def read_photograph(camera: Camera, longest_side: int) -> tuple[Camera, Array]:
    """The camera without distortion, and its uint8 RGB picture. Transparency becomes black."""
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
    return _undistorted(camera, picture)


def shrunk(camera: Camera, longest_side: int) -> Camera:
    if max(camera.width, camera.height) <= longest_side:
        return camera
    is_wide = camera.width >= camera.height
    return camera.resized(width=longest_side) if is_wide else camera.resized(height=longest_side)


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


def _undistorted(camera: Camera, picture: Image.Image) -> tuple[Camera, Array]:
    if camera.distortion is None:
        return camera, np.asarray(picture)
    xs, ys = (np.unique(np.linspace(0, side, _MESH_CELLS + 1).astype(int)) for side in picture.size)
    # A blank border would be learned as part of the scene, so zoom in until there is none.
    for zoom in _ZOOMS:
        sources = _through_lens(camera, xs[None, :], ys[:, None], zoom)
        if (sources >= -0.25).all() and (sources <= np.add(picture.size, 0.25)).all():
            break
    else:
        raise SplatError(
            f"The lens of {camera.image_path} distorts too much to undo. Calibrate it again, "
            "or use `colmap image_undistorter`."
        )
    corners = [sources[:-1, :-1], sources[1:, :-1], sources[1:, 1:], sources[:-1, 1:]]
    boxes = np.stack([*np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])], axis=-1)
    mesh = zip(boxes.reshape(-1, 4).tolist(), np.dstack(corners).reshape(-1, 8).tolist())
    straight = picture.transform(
        picture.size, Image.Transform.MESH, list(mesh), Image.Resampling.BICUBIC
    )
    pinhole = replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom, distortion=None)
    return pinhole, np.asarray(straight)


def _through_lens(camera: Camera, columns: Array, rows: Array, zoom: float) -> Array:
    """Where these points of the pinhole's picture lie in the photograph, by OpenCV's model."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*(camera.distortion or ()), 0, 0, 0, 0)[:8]
    x, y = (columns - camera.cx) / (camera.fx * zoom), (rows - camera.cy) / (camera.fy * zoom)
    r2 = x * x + y * y
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.dstack([bent_x * camera.fx + camera.cx, bent_y * camera.fy + camera.cy])
