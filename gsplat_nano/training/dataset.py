"""Posed photographs, held in memory as 8-bit pinhole pictures."""

from __future__ import annotations

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..arrays import Array, whole_number
from ..camera import Camera
from ..errors import SplatError, SplatWarning
from ..formats.cameras import load_reconstruction
from ..formats.cameras.search import dataset_file_in
from ..formats.sources import Address, SourceLike
from ..memory import free_bytes
from ..spec import PHOTOGRAPH_SIDE
from .photographs import read_photograph, shrunk

MIN_VIEWS = 3
_HELD_OUT_STRIDE = 8
_MAX_DECODERS = 8  # each holds a photograph at full size


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    cameras: list[Camera]  # without distortion, and sized as the images
    images: list[Array]  # (height, width, 3), uint8 RGB
    points: Array | None = None  # (N, 3), float64
    point_colors: Array | None = None  # (N, 3), float32 in 0..1

    def __post_init__(self) -> None:
        if len(self.cameras) != len(self.images) or not self.cameras:
            counts = f"{len(self.images)} for {len(self.cameras)}"
            raise SplatError(f"A dataset needs an image for each camera, not {counts}.")

    def __len__(self) -> int:
        return len(self.cameras)

    def __repr__(self) -> str:
        points = 0 if self.points is None else len(self.points)
        return f"<Dataset: {len(self):,} photographs, {points:,} points>"

    def split(self) -> tuple[Dataset, Dataset]:
        """The views to fit, and those to judge on: every eighth, starting with the first."""
        fitted = [index for index in range(len(self)) if index % _HELD_OUT_STRIDE]
        return self._views(fitted), self._views(list(range(0, len(self), _HELD_OUT_STRIDE)))

    def _views(self, indices: list[int]) -> Dataset:
        cameras, images = [self.cameras[i] for i in indices], [self.images[i] for i in indices]
        return replace(self, cameras=cameras, images=images)


def load_dataset(
    source: SourceLike, longest_side: int = PHOTOGRAPH_SIDE, dataparser: SourceLike | None = None
) -> Dataset:
    """Reads a COLMAP or nerfstudio folder, in the order of the images' names.

    The photographs are undistorted, and shrunk if a side is over `longest_side` pixels.
    `dataparser` moves the poses and points into a nerfstudio export's frame, as in `load_cameras`.
    """
    longest_side = whole_number("longest_side", longest_side)
    address = Address.parse(source)
    if address.is_archive or address.member or not isinstance(address.location, Path):
        raise SplatError(f"{address}: a dataset must be a folder on this machine. Unpack it first.")
    cameras, points = load_reconstruction(address, dataparser)
    cameras = sorted(_with_photographs(cameras, address), key=lambda each: str(each.image_path))
    _check_room(cameras, longest_side, address)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_DECODERS)) as pool:
        views = list(pool.map(partial(read_photograph, longest_side=longest_side), cameras))
    return Dataset([camera for camera, _ in views], [image for _, image in views], *(points or ()))


def is_dataset(source: SourceLike) -> bool:
    """As opposed to a scene, or a trainer's output folder."""
    address = Address.parse(source)
    place = address.location
    if address.member is not None or not isinstance(place, Path):
        return False
    if not place.is_dir():
        return place.match("transforms*.json")
    try:
        return bool(dataset_file_in(address))
    except SplatError:
        return False


def _with_photographs(cameras: list[Camera], address: Address) -> list[Camera]:
    present, missing = [], []
    for camera in cameras:
        if os.path.isfile(camera.image_path or ""):  # noqa: PTH113 (Path raises on long names)
            present.append(camera)
        else:
            missing.append(str(camera.image_path or camera.name)[:200])
    lack = f" lacks {len(missing)} of its {len(cameras)} photographs, such as " + "".join(
        missing[:1]
    )
    if len(present) < MIN_VIEWS:
        cause = f"{lack}. They belong in images/" if missing else f" has {len(present)} views"
        raise SplatError(
            f"{address}{cause}. At least {MIN_VIEWS} are needed, and dozens are usual."
        )
    if missing:
        warnings.warn(f"{address}{lack}. Those views are skipped.", SplatWarning, stacklevel=3)
    return present


def _check_room(cameras: list[Camera], longest_side: int, address: Address) -> None:
    views = (shrunk(camera, longest_side) for camera in cameras)
    needed = sum(3 * view.width * view.height for view in views)
    if needed > free_bytes():
        raise SplatError(
            f"The photographs of {address} need {needed / 1e9:.1f} GB, more than is free. "
            "Use a smaller longest_side (--longest-side)."
        )
