"""PlayCanvas's SOG: meta.json, and lossless images in which pixel i belongs to splat i."""

from __future__ import annotations

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Callable, Iterator

import numpy as np
from PIL import Image, WebPImagePlugin

from ..arrays import Array, row_slices
from ..sh import coefficient_count
from . import ply
from .packing import restore_largest
from .stored import CUT_OFF, Batch, Stored, Unreadable, check_count, damaged_if

META = "meta.json"

_MAX_META_BYTES = 16 << 20
# Given a format whose plug-in it has not seen, Pillow would import all of them.
_IMAGE_FORMATS = (WebPImagePlugin.WebPImageFile.format, "PNG")
_DECODERS = 3  # images at once
_PALETTE_ROW = 64  # entries in each row of the centroid image
_USUAL_PALETTE = 65536
_FILE_COUNTS = {"means": 2, "scales": 1, "quats": 1, "sh0": 1, "shN": 2}

# Opens a file beside meta.json.
Opener = Callable[[str], IO[bytes]]


def read(meta_file: IO[bytes], open_part: Opener, size_of: Callable[[str], int]) -> Stored:
    """`size_of` gives the bytes that hold a part: its own file's, or the whole zip's."""
    with meta_file, damaged_if(Exception):
        meta = json.loads(meta_file.read(_MAX_META_BYTES))
    version = _version(meta)
    try:
        groups = {key: meta[key] for key in _FILE_COUNTS if key != "shN" or meta.get(key)}
        files = {key: _file_names(groups[key]["files"], _FILE_COUNTS[key]) for key in groups}
        codebooks = {key: _codebook(groups[key]) for key in groups.keys() - {"means", "quats"}}
        low, high = (np.array(meta["means"][end], "f8").reshape(3, 1) for end in ("mins", "maxs"))
        count = int(meta["count"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise Unreadable(f"has a missing or wrong entry in {META}: {error}. {CUT_OFF}") from None

    def open_image(name: str, pixels: int) -> Image.Image:
        return _open_image(open_part(name), name, pixels)

    check_count(count, size_of(files["means"][0]))
    stored_degree = 0
    if "shN" in files:
        centroids = open_image(files["shN"][0], max(count, _USUAL_PALETTE) * coefficient_count(4))
        stored_degree = _palette_degree(centroids)

    def batches(degree: int) -> Iterator[Batch]:
        keys = ("means", "scales", "quats", "sh0")
        names = [name for key in keys for name in files[key]] + (files["shN"][1:] if degree else [])
        with ThreadPoolExecutor(_DECODERS) as pool:
            pending = pool.submit(_palette, centroids, codebooks["shN"], degree) if degree else None
            images = list(pool.map(_pixels, (open_image(name, count) for name in names)))
        if min(map(len, images)) < count:
            raise Unreadable(f"has an image with fewer pixels than its {count:,} splats. {CUT_OFF}")
        if pending:
            palette, labels = pending.result(), images.pop().view("<u4")[:count, 0]
            labels = labels & (0xFFFF if version == 2 else 0xFFFFFF)
            if labels.max() >= len(palette):
                raise Unreadable(f"has SH labels past the end of its palette. {CUT_OFF}")
        for rows in row_slices(count):
            fine, coarse, scale, quat, color = (image[rows].T.copy() for image in images)
            logs = low + (high - low) / 65535 * (fine[:3] + 256.0 * coarse[:3])
            alpha = color[3].astype(np.float32)
            sh = (
                palette.take(labels[rows], axis=0) if degree else np.empty((len(alpha), 1, 3), "f4")
            )
            sh[:, 0] = codebooks["sh0"].take(color[:3]).T
            yield Batch(
                np.copysign(np.expm1(np.abs(logs)), logs).T.astype(np.float32),
                np.exp(codebooks["scales"]).take(scale[:3]).T,
                _quats_v2(quat) if version == 2 else _quats_v3(quat),
                alpha / 255 if version == 2 else (alpha / 204) ** 2,
                sh,
            )

    notes = meta.get("comments")
    return Stored(
        f"SOG {version}",
        count,
        stored_degree,
        batches,
        representation="2dgs" if meta.get("model") == "2dgs" else "3dgs",
        comments=tuple(map(str, notes)) if isinstance(notes, list) else (),
        antialiased=meta.get("model") == "antialiased",
        working_bytes=6 * 4 + _DECODERS * 16,  # the images, and Pillow's copies while it decodes
    )


def _version(meta: Any) -> int:
    if isinstance(meta, dict) and "lodLevels" in meta:
        raise Unreadable("lists the parts of a streamed SOG. Merge them with splat-transform.")
    if not isinstance(meta, dict) or "means" not in meta:
        raise Unreadable(f"is JSON, but not the {META} of a SOG scene. Is it a camera file?")
    version = meta.get("version", 1)
    if version not in (2, 3):
        raise Unreadable(
            f"is SOG version {version!r:.20}. Versions 2 and 3 are read: "
            "convert it to one of those, or to PLY, with splat-transform."
        )
    return int(version)


def _file_names(names: Any, count: int) -> list[str]:
    if not isinstance(names, list) or len(names) != count:
        raise ValueError(f"a list of {count} files is expected")
    for name in names:
        if not re.fullmatch(r"[\w-][\w .()+-]{0,100}", name):
            raise ValueError(f"{name!r:.80} is not the name of a file in the same folder")
    return names


def _codebook(group: Any) -> Array:
    """All 256 entries. A splat that uses one which the file lacks gets NaN, and is dropped."""
    codebook = np.full(256, np.nan, np.float32)
    with np.errstate(over="ignore"):
        codebook[: len(group["codebook"])] = np.array(group["codebook"], np.float64)
    return codebook


def _open_image(part: IO[bytes], name: str, pixels: int) -> Image.Image:
    """Not yet decoded. It may have some padding beyond `pixels`."""
    most_pixels = 4 * pixels + (1 << 16)
    with part, damaged_if(Exception):
        data = bytearray()
        while len(data) < 8 * most_pixels and (chunk := part.read(1 << 20)):
            data += chunk
        image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
    if image.width * image.height > most_pixels:
        raise Unreadable(f"has far more pixels in {name} than its splats need. {CUT_OFF}")
    return image


def _pixels(image: Image.Image, mode: str = "RGBA") -> Array:
    with damaged_if(Exception):
        return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(
            -1, len(mode)
        )


def _palette_degree(centroids: Image.Image) -> int:
    """From the image's width, as early files do not list their bands."""
    widths = [_PALETTE_ROW * (coefficient_count(d) - 1) for d in range(ply.MAX_STORED_DEGREE + 1)]
    if centroids.width not in widths:
        raise Unreadable(f"has an SH palette {centroids.width} pixels wide. {CUT_OFF}")
    return widths.index(centroids.width)


def _palette(centroids: Image.Image, codebook: Array, degree: int) -> Array:
    """(entries, coefficients, 3), with room for each splat's own first coefficient."""
    codes = _pixels(centroids, "RGB").reshape(centroids.height * _PALETTE_ROW, -1, 3)
    palette = np.empty((len(codes), coefficient_count(degree), 3), np.float32)
    for rows in row_slices(len(codes), 1024):
        palette[rows, 1:] = codebook.take(codes[rows, : palette.shape[1] - 1])
    return palette


def _quats_v2(rgba: Array) -> Array:
    quats = restore_largest(rgba[3] & 3, rgba[:3].astype(np.float32) * (2 / 255) - 1)
    quats[rgba[3] < 252] = (1, 0, 0, 0)
    return quats


def _quats_v3(rgba: Array) -> Array:
    axis = (rgba[:3].astype(np.float32) - 128) / 127
    turn = np.sqrt((axis * axis).sum(axis=0))
    return np.vstack([np.cos(np.pi / 2 * turn), axis * (np.pi / 2 * np.sinc(turn / 2))]).T
