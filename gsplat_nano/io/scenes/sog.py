"""PlayCanvas's SOG: meta.json, and lossless images in which pixel i belongs to splat i."""

from __future__ import annotations

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, BinaryIO, Callable, Iterator

import numpy as np
from PIL import Image, WebPImagePlugin

from ...geometry.sh import coefficient_count
from ...support.arrays import Array, row_slices
from ..sources import Source
from . import ply, zip_container
from .activations import sigmoid
from .neighbours import neighbour
from .sog_codes import PALETTE_ROW, USUAL_PALETTE, PositionBounds, decode_quats, opacity_codebook
from .stored import CUT_OFF, Batch, Stored, Unreadable, check_count, damaged_if

META = zip_container.SOG_META
FILE_NAME = re.compile(r"[\w-][\w .()+-]{0,100}")

_MAX_META_BYTES = 16 << 20
# Given a format whose plug-in it has not seen, Pillow would import all of them.
_IMAGE_FORMATS = (WebPImagePlugin.WebPImageFile.format, "PNG")
_DECODERS = 3  # images at once
_FILE_COUNTS = {"means": 2, "scales": 1, "quats": 1, "sh0": 1, "shN": 2}

# Opens a file beside meta.json.
Opener = Callable[[str], IO[bytes]]


def read_meta(file: IO[bytes]) -> Any:
    with damaged_if(Exception):
        return json.loads(file.read(_MAX_META_BYTES))


def read_file(file: BinaryIO, source: Source) -> Stored:
    """From a .sog, or from a loose meta.json."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(4) != zip_container.MAGIC:
        file.seek(0)
        return read_loose(read_meta(file), source)
    open_part = partial(zip_container.open_member, zip_container.open_zip(file))
    with open_part(META) as meta:
        return _read(read_meta(meta), open_part, lambda _name: size)


def read_loose(meta: Any, source: Source) -> Stored:
    @lru_cache(maxsize=None)
    def path_of(name: str) -> Path:
        return neighbour(source, name).path

    return _read(meta, lambda name: path_of(name).open("rb"), lambda n: path_of(n).stat().st_size)


def _read(meta: Any, open_part: Opener, size_of: Callable[[str], int]) -> Stored:
    """`size_of` gives the bytes that hold a part: its own file's, or the whole zip's."""
    version = _version(meta)
    try:
        groups = {key: meta[key] for key in _FILE_COUNTS if key != "shN" or meta.get(key)}
        files = {key: _file_names(groups[key]["files"], _FILE_COUNTS[key]) for key in groups}
        codebooks = _codebooks_v1(groups) if version == 1 else _codebooks(groups, version)
        low, high = (np.array(meta["means"][end], "f8").reshape(3, 1) for end in ("mins", "maxs"))
        count = int(meta["means"]["shape"][0] if version == 1 else meta["count"])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise Unreadable(
            f"has a missing or wrong entry in {META}: {error!s:.200}. {CUT_OFF}"
        ) from None

    def open_image(name: str, pixels: int) -> Image.Image:
        return _open_image(open_part(name), name, pixels)

    def open_centroids() -> Image.Image:
        return open_image(files["shN"][0], max(count, USUAL_PALETTE) * coefficient_count(4))

    # Every part is fetched now, so that a missing one shows before any is decoded.
    sizes = {name: size_of(name) for names in files.values() for name in names}
    check_count(count, sizes[files["means"][0]])
    stored_degree = _palette_degree(open_centroids()) if "shN" in files else 0

    def batches(degree: int) -> Iterator[Batch]:
        keys = ("means", "scales", "quats", "sh0")
        names = [name for key in keys for name in files[key]] + (files["shN"][1:] if degree else [])
        with ThreadPoolExecutor(_DECODERS) as pool:
            pending = degree and pool.submit(_palette, open_centroids(), codebooks["shN"], degree)
            images = list(pool.map(_pixels, (open_image(name, count) for name in names)))
        if min(map(len, images)) < count:
            raise Unreadable(f"has an image with fewer pixels than its {count:,} splats. {CUT_OFF}")
        if pending:
            palette, labels = pending.result(), images.pop().view("<u4")[:count, 0]
            labels = labels & (0xFFFF if version < 3 else 0xFFFFFF)
            if labels.max() >= len(palette):
                raise Unreadable(f"has SH labels past the end of its palette. {CUT_OFF}")
        for rows in row_slices(count):
            low_byte, high_byte, scale, quat, color = (image[rows].T.copy() for image in images)
            alpha = codebooks["opacity"].take(color[3])
            sh = (
                palette.take(labels[rows], axis=0) if degree else np.empty((len(alpha), 1, 3), "f4")
            )
            sh[:, 0] = _look_up(codebooks["sh0"], color)
            yield Batch(
                PositionBounds(low, high).decode(low_byte[:3] + 256.0 * high_byte[:3]),
                _look_up(np.exp(codebooks["scales"]), scale),
                decode_quats(quat, version),
                alpha,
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
        left_out=("its columns of blind data",) if meta.get("blind") else (),
    )


def _version(meta: Any) -> int:
    if not isinstance(meta, dict) or "means" not in meta:
        raise Unreadable(f"is JSON, but not the {META} of a SOG scene. Is it a camera file?")
    version = meta.get("version", 1)
    if version not in (1, 2, 3):
        raise Unreadable(
            f"is SOG version {version!r:.20}. Versions 1 to 3 are read: "
            "convert it to one of those, or to PLY, with splat-transform."
        )
    return int(version)


def _file_names(names: Any, count: int) -> list[str]:
    if not isinstance(names, list) or len(names) != count:
        raise ValueError(f"a list of {count} files is expected")
    for name in names:
        if not FILE_NAME.fullmatch(name):
            raise ValueError(f"{name!r:.80} is not the name of a file in the same folder")
    return names


def _codebooks(groups: dict[str, Any], version: int) -> dict[str, Array]:
    """What each byte of an image stands for."""
    codebooks = {key: _codebook(groups[key]) for key in groups.keys() - {"means", "quats"}}
    return {**codebooks, "opacity": opacity_codebook(version)}


def _codebooks_v1(groups: dict[str, Any]) -> dict[str, Array]:
    """Version 1 has even steps between bounds, for each channel, and stores opacity's logit."""
    if groups["quats"]["encoding"] != "quaternion_packed":
        raise ValueError("its rotations are in an early form; convert it with splat-transform")

    def steps(key: str, *channels: int) -> Array:
        low, high = (np.array(groups[key][end], "f8").reshape(channels) for end in ("mins", "maxs"))
        return np.linspace(low, high, 256, axis=-1).astype(np.float32)

    with np.errstate(all="ignore"):
        color = steps("sh0", 4)
        codebooks = {"scales": steps("scales", 3), "sh0": color[:3]}
        codebooks["opacity"] = sigmoid(color[3])
        return {**codebooks, "shN": steps("shN")} if "shN" in groups else codebooks


def _look_up(codebook: Array, rgba: Array) -> Array:
    """(N, 3) values, from one codebook or from one for each channel."""
    if codebook.ndim == 1:
        return codebook.take(rgba[:3]).T
    return np.take_along_axis(codebook, rgba[:3], axis=1).T


def _codebook(group: Any) -> Array:
    """All 256 entries. A splat that uses one which the file lacks gets NaN, and is dropped."""
    codebook = np.full(256, np.nan, np.float32)
    with np.errstate(over="ignore"):
        codebook[: len(group["codebook"])] = np.array(group["codebook"], np.float64)
    return codebook


def _open_image(part: IO[bytes], name: str, pixels: int) -> Image.Image:
    """Reads the image's header only. It may have some padding beyond `pixels`."""
    max_pixels = 4 * pixels + (1 << 16)
    with part, damaged_if(Exception):
        data = bytearray()
        while len(data) < 8 * max_pixels and (chunk := part.read(1 << 20)):
            data += chunk
        image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
    if image.width * image.height > max_pixels:
        raise Unreadable(f"has far more pixels in {name} than its splats need. {CUT_OFF}")
    return image


def _pixels(image: Image.Image, mode: str = "RGBA") -> Array:
    with damaged_if(Exception):
        return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(
            -1, len(mode)
        )


def _palette_degree(centroids: Image.Image) -> int:
    """From the image's width, as early files do not list their bands."""
    widths = [PALETTE_ROW * (coefficient_count(d) - 1) for d in range(ply.MAX_STORED_DEGREE + 1)]
    if centroids.width not in widths:
        raise Unreadable(f"has an SH palette {centroids.width} pixels wide. {CUT_OFF}")
    return widths.index(centroids.width)


def _palette(centroids: Image.Image, codebook: Array, degree: int) -> Array:
    """(entries, coefficients, 3), with a placeholder for each splat's own DC term."""
    codes = _pixels(centroids, "RGB").reshape(centroids.height * PALETTE_ROW, -1, 3)
    palette = np.empty((len(codes), coefficient_count(degree), 3), np.float32)
    for rows in row_slices(len(codes), 1024):
        palette[rows, 1:] = codebook.take(codes[rows, : palette.shape[1] - 1])
    return palette
