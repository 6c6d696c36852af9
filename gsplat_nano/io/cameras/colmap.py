"""COLMAP's sparse model, binary or text: world-to-camera, in OpenCV axes."""

from __future__ import annotations

import math
import os
import struct
from pathlib import Path
from typing import BinaryIO, Iterator, NamedTuple, Sequence

import numpy as np

from ...camera import Camera
from ...errors import SplatError
from ...geometry.rotations import rotation_matrices
from ...support.arrays import finite_array
from ..sources import Source
from .entries import blaming, check_count, data_lines, refuse_lens
from .image_paths import find_images, image_folders

SUFFIXES = (".bin", ".txt")  # COLMAP prefers them in this order

_MAX_NAME_BYTES = 4096
_KEYPOINT_BYTES = 24
_TRACK_BYTES = 8

# In the order of their ids, with the number of parameters.
_MODELS = {
    "SIMPLE_PINHOLE": 3,
    "PINHOLE": 4,
    "SIMPLE_RADIAL": 4,
    "RADIAL": 5,
    "OPENCV": 8,
    "OPENCV_FISHEYE": 8,
    "FULL_OPENCV": 12,
    "FOV": 5,
    "SIMPLE_RADIAL_FISHEYE": 4,
    "RADIAL_FISHEYE": 5,
    "THIN_PRISM_FISHEYE": 12,
    "RAD_TAN_THIN_PRISM_FISHEYE": 16,
    "SIMPLE_DIVISION": 4,
    "DIVISION": 5,
    "SIMPLE_FISHEYE": 3,
    "FISHEYE": 4,
    "EUCM": 6,
    "EQUIRECTANGULAR": 2,
}
# These hold one or two focal lengths, cx, cy, then distortion in OpenCV's order.
_LENS_AND_FOCALS = {
    "SIMPLE_PINHOLE": ("pinhole", 1),
    "SIMPLE_RADIAL": ("pinhole", 1),
    "RADIAL": ("pinhole", 1),
    "PINHOLE": ("pinhole", 2),
    "OPENCV": ("pinhole", 2),
    "FULL_OPENCV": ("pinhole", 2),
    "SIMPLE_FISHEYE": ("fisheye", 1),
    "SIMPLE_RADIAL_FISHEYE": ("fisheye", 1),
    "RADIAL_FISHEYE": ("fisheye", 1),
    "FISHEYE": ("fisheye", 2),
    "OPENCV_FISHEYE": ("fisheye", 2),
}


class _Lens(NamedTuple):
    id: int
    model: str
    width: int
    height: int
    parameters: Sequence[float]


class _Image(NamedTuple):
    name: str
    lens_id: int
    pose: Sequence[float]  # qw qx qy qz tx ty tz


def read(lens_file: Source, image_file: Source, roots: list[Path]) -> list[Camera]:
    """From cameras.bin and images.bin, or the two .txt files. Sorted by image name.

    The photographs are looked for under `roots`.
    """
    is_binary = lens_file.path.suffix.lower() == ".bin"
    lenses: dict[int, _Lens] = {}
    for lens in (_binary_lenses if is_binary else _text_lenses)(lens_file):
        if lenses.setdefault(lens.id, lens) != lens:
            raise SplatError(f"{lens_file.name} defines camera {lens.id} twice, differently.")
    images = sorted((_binary_images if is_binary else _text_images)(image_file))
    if not images:
        raise SplatError(f"{image_file.name} lists no images. Did the reconstruction fail?")
    paths = find_images(image_folders(roots), [image.name for image in images])
    cameras = []
    for image, path in zip(images, paths):
        with blaming(f"{image_file.name}, image {image.name[:100]!r}"):
            if image.lens_id not in lenses:
                raise SplatError(f"its camera {image.lens_id} is not in {lens_file.name}.")
            cameras.append(_camera(lenses[image.lens_id], image, path))
    return cameras


def count_images(lens_file: Source) -> int:
    """Of the model that this cameras.bin or cameras.txt is part of."""
    suffix = lens_file.path.suffix.lower()
    try:
        images = lens_file.beside(f"images{suffix}")
    except FileNotFoundError:
        return 0
    return sum(1 for _ in (_binary_images if suffix == ".bin" else _text_images)(images))


def read_points(source: Source) -> np.ndarray:
    """Rows of x, y, z, red, green, blue from points3D.bin or points3D.txt."""
    rows = (_binary_points if source.path.suffix.lower() == ".bin" else _text_points)(source)
    return np.fromiter(rows, np.dtype((np.float64, 6)))


def _camera(lens: _Lens, image: _Image, image_path: Path | None) -> Camera:
    if lens.model not in (*_LENS_AND_FOCALS, "EQUIRECTANGULAR"):
        raise refuse_lens(lens.model)
    if len(lens.parameters) != _MODELS[lens.model]:
        raise SplatError(
            f"its {lens.model} camera has {len(lens.parameters)} parameters, "
            f"not {_MODELS[lens.model]}."
        )
    if lens.model == "EQUIRECTANGULAR":
        kind, (width, height) = "equirectangular", lens.parameters
        values = [width / math.tau, height / math.pi, width / 2, height / 2]
    else:
        kind, focals = _LENS_AND_FOCALS[lens.model]
        repeated_focal = lens.parameters[:1] if focals == 1 else ()
        values = [*repeated_focal, *lens.parameters]
    fx, fy, cx, cy, *distortion = values
    return Camera(
        *(lens.width, lens.height, fx, fy, cx, cy, _world_to_camera(image.pose)),
        name=image.name,
        distortion=distortion,
        lens=kind,
        image_path=image_path,
    )


def _world_to_camera(values: Sequence[float]) -> np.ndarray:
    quat, translation = np.split(finite_array("the pose", values, (7,), np.float64), [4])
    length = np.linalg.norm(quat)
    if abs(length - 1) > 0.1:
        raise SplatError(f"its quaternion has length {length:.3g}, not 1.")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation_matrices(quat[None] / length)[0], translation
    return pose


def _binary_lenses(source: Source) -> Iterator[_Lens]:
    for file in _records(source):
        lens_id, model_id, width, height = _unpack(source, file, "<IIQQ")
        if model_id >= len(_MODELS):
            raise SplatError(f"{source.name} is damaged, or has an unknown model ({model_id}).")
        model, count = list(_MODELS.items())[model_id]
        yield _Lens(lens_id, model, width, height, _unpack(source, file, f"<{count}d"))


def _binary_images(source: Source) -> Iterator[_Image]:
    size = source.path.stat().st_size
    for file in _records(source):
        _, *pose, lens_id = _unpack(source, file, "<I7dI")
        start = file.tell()
        name = file.read(_MAX_NAME_BYTES).partition(b"\0")[0]
        file.seek(start + len(name))
        terminator, keypoints = _unpack(source, file, "<BQ")
        end = file.tell() + keypoints * _KEYPOINT_BYTES
        if terminator or end > size:
            raise _cut_off(source)
        file.seek(end)
        yield _Image(os.fsdecode(name), lens_id, pose)


def _binary_points(source: Source) -> Iterator[Sequence[float]]:
    size = source.path.stat().st_size
    with source.path.open("rb") as file:
        for _ in range(*_unpack(source, file, "<Q")):
            _, *point, _, track = _unpack(source, file, "<Q3d3BdQ")
            if track > size or file.seek(track * _TRACK_BYTES, os.SEEK_CUR) > size:
                raise _cut_off(source)
            yield point


def _records(source: Source) -> Iterator[BinaryIO]:
    """The open file, once for each record that it declares."""
    with source.path.open("rb") as file:
        (count,) = _unpack(source, file, "<Q")
        check_count(source, count)
        for _ in range(count):
            yield file


def _unpack(source: Source, file: BinaryIO, layout: str) -> tuple:
    try:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))
    except struct.error:
        raise _cut_off(source) from None


def _cut_off(source: Source) -> SplatError:
    return SplatError(f"{source.name} is cut off or damaged. Copy it again.")


def _text_lenses(source: Source) -> Iterator[_Lens]:
    for count, (place, line) in enumerate(data_lines(source), 1):
        check_count(source, count)
        with blaming(f"{place} is not 'ID MODEL WIDTH HEIGHT PARAMS'"):
            lens_id, model, width, height, *parameters = line.split()
            numbers = [float(value) for value in parameters]
            lens = _Lens(int(lens_id), model.upper(), int(width), int(height), numbers)
        yield lens


def _text_images(source: Source) -> Iterator[_Image]:
    count, follows_pose = 0, False
    for place, line in data_lines(source):
        # Editors and scripts drop the empty line of an image without keypoints, so go by content.
        if follows_pose and _is_keypoints(line):
            follows_pose = False
            continue
        count, follows_pose = count + 1, True
        check_count(source, count)
        with blaming(f"{place} is not 'ID QW QX QY QZ TX TY TZ CAMERA_ID NAME'"):
            image_id, qw, qx, qy, qz, tx, ty, tz, lens_id, name = line.split(maxsplit=9)
            int(image_id)
            image = _Image(name, int(lens_id), [float(v) for v in (qw, qx, qy, qz, tx, ty, tz)])
        yield image


def _text_points(source: Source) -> Iterator[Sequence[float]]:
    for place, line in data_lines(source):
        with blaming(f"{place} is not 'ID X Y Z R G B ERROR'"):
            x, y, z, red, green, blue = map(float, line.split(maxsplit=7)[1:7])
        yield x, y, z, red, green, blue


def _is_keypoints(line: str) -> bool:
    """Triples of x, y and a point's id."""
    words = line.split()
    return len(words) % 3 == 0 and words[-1].lstrip("-").isdigit()
