"""Posed photographs, held in memory as 8-bit pictures."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..camera import Camera
from ..errors import SplatError, SplatWarning
from ..spec import PHOTOGRAPH_SIDE
from ..support.arrays import Array, whole_number
from ..support.memory import free_bytes
from .cameras.entries import is_video
from .cameras.points import read_points
from .cameras.reading import CameraFile, read_cameras
from .cameras.search import holds_dataset, is_colmap_file
from .cameras.splits import Split, own_split
from .photographs import decoders, read_photograph, shrunk, side_for_views
from .resampling import mesh_of, resampled, undistorted_view
from .sources import Address, Source, SourceLike, resolve
from .surround import shown_masks

MIN_VIEWS = 3
_HELD_OUT_STRIDE = 8
_EVERY_EIGHTH = "every eighth photograph, starting with the first"


class _Origin(NamedTuple):
    found: CameraFile
    longest_side: int


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    cameras: list[Camera]  # one for each photograph, and of its size
    images: list[Array]  # (height, width, 3), uint8 RGB
    points: Array | None = None  # (N, 3), float64
    point_colors: Array | None = None  # (N, 3), float32 in 0..1
    protocol: str | None = None  # for a part of a split: which photographs were held out
    _origin: _Origin | None = None

    def __post_init__(self) -> None:
        if len(self.cameras) != len(self.images) or not self.cameras:
            counts = f"{len(self.images)} for {len(self.cameras)}"
            raise SplatError(f"A dataset needs an image for each camera, not {counts}.")

    def __len__(self) -> int:
        return len(self.cameras)

    def __repr__(self) -> str:
        points = 0 if self.points is None else len(self.points)
        return f"<Dataset: {len(self):,} photographs, {points:,} points>"

    @cached_property
    def masks(self) -> list[Array | None]:
        """For each photograph, None, or a small boolean picture that is false on its surround."""
        for camera, image in zip(self.cameras, self.images):
            is_its_own = image.shape == (camera.height, camera.width, 3) and image.dtype == "uint8"
            if camera.projection.is_curved and not is_its_own:
                raise SplatError(f"{camera} needs a uint8 RGB image of its own size.")
        return shown_masks(self.cameras, self.images)

    def split(self) -> tuple[Dataset, Dataset]:
        """The views to fit, and those to judge on: the dataset's own, or else every eighth."""
        split = _split(self._origin.found if self._origin else None, self.cameras)
        if not split.fitted:
            raise SplatError(f"No photograph is left to fit. Held out: {split.protocol}.")
        return self._part(split.fitted, split.protocol), self._part(split.held_out, split.protocol)

    def _part(self, cameras: list[Camera], protocol: str) -> Dataset:
        """A test split may have photographs of its own, which are read only now."""
        images = dict(zip(self.cameras, self.images))
        if self._origin and not all(camera in images for camera in cameras):
            cameras, pictures = _read_views(cameras, self._origin.longest_side)
        else:
            pictures = [images[camera] for camera in cameras]
        return replace(self, cameras=cameras, images=pictures, protocol=protocol, _origin=None)


def load_dataset(
    source: SourceLike,
    longest_side: int = PHOTOGRAPH_SIDE,
    dataparser: SourceLike | None = None,
    *,
    held_out: bool = False,
) -> Dataset:
    """Reads a COLMAP or nerfstudio folder, in the order of the images' names.

    Photographs are shrunk if a side is over `longest_side` pixels, and undistorted. A fisheye or
    a panorama keeps its lens, and `longest_side` limits a view of 90 degrees in it.
    `dataparser` moves the poses and points into a nerfstudio export's frame, as in `load_cameras`.
    `held_out` reads only the photographs that `split` gives to judge on.
    """
    return read_dataset(find_dataset(source, dataparser), longest_side, held_out)


def find_dataset(
    source: SourceLike, dataparser: SourceLike | None = None, beside_scene: Source | None = None
) -> CameraFile:
    """A dataset's cameras, before any photograph is read."""
    address = Address.parse(source)
    if address.is_archive or address.member or not isinstance(address.location, Path):
        raise SplatError(f"{address}: a dataset must be a folder on this machine. Unpack it first.")
    if address.location.is_dir() and not holds_dataset(address):
        raise SplatError(
            f"{address} holds no COLMAP model (sparse/0) or transforms.json. Photographs need "
            "their poses: find them with `gsplat-nano poses` or `estimate_poses`."
        )
    return read_cameras(address, dataparser, beside_scene=beside_scene, as_dataset=True)


def read_dataset(found: CameraFile, longest_side: int, held_out: bool = False) -> Dataset:
    longest_side = whole_number("longest_side", longest_side)
    points = read_points(found.file)
    points = points and points.moved(found.file_to_scene)
    positions, colors = points or (None, None)
    if held_out:
        split = _split(found, None)
        views = _read_views(split.held_out, longest_side)
        return Dataset(*views, positions, colors, split.protocol)
    views = _read_views(_present(found.cameras, found.file.name, MIN_VIEWS), longest_side)
    file = resolve(found.file.path.absolute())  # `split` may be called in another directory
    return Dataset(
        *views, positions, colors, None, _Origin(found._replace(file=file), longest_side)
    )


def is_dataset(source: SourceLike) -> bool:
    """Or meant as one, as a video is. As opposed to a scene, or a trainer's output folder."""
    address = Address.parse(source)
    place = address.location
    if address.member is not None or not isinstance(place, Path):
        return False
    if place.is_dir():
        return holds_dataset(address)
    is_transforms = fnmatch(place.name.lower(), "transforms*.json")
    return is_transforms or is_colmap_file(address) or is_video(place)


def footage_path(source: SourceLike) -> Path | None:
    """Its path if it is a video, or a folder with no poses in it."""
    address = Address.parse(source)
    place = address.location
    if address.member is not None or not isinstance(place, Path):
        return None
    lacks_poses = not holds_dataset(address) if place.is_dir() else is_video(place)
    return place if lacks_poses else None


def _split(found: CameraFile | None, loaded: list[Camera] | None) -> Split:
    """Of the `loaded` cameras where it can be, so that their photographs are not read again."""
    if found and (own := own_split(found)):
        by_path = {camera.image_path: camera for camera in loaded or ()}
        fitted = {camera.image_path for camera in own.fitted}
        held_out = _present(own.held_out, f"The test split of {found.file.name}", 1)
        if all(camera.image_path in by_path for camera in held_out):
            held_out = [by_path[camera.image_path] for camera in held_out]
        return Split(own.protocol, [c for c in loaded or () if c.image_path in fitted], held_out)
    cameras = loaded or (_present(found.cameras, found.file.name, MIN_VIEWS) if found else [])
    others = [camera for index, camera in enumerate(cameras) if index % _HELD_OUT_STRIDE]
    return Split(_EVERY_EIGHTH, others, cameras[::_HELD_OUT_STRIDE])


def _present(cameras: list[Camera], name: str, fewest: int) -> list[Camera]:
    """Those that have their photographs, in the order of the photographs' names."""
    present, missing = [], []
    for camera in cameras:
        if os.path.isfile(camera.image_path or ""):  # noqa: PTH113 (Path raises on long names)
            present.append(camera)
        else:
            missing.append(str(camera.image_path or camera.name)[:200])
    lack = f" lacks {len(missing)} of its {len(cameras)} photographs, such as " + "".join(
        missing[:1]
    )
    if len(present) < fewest:
        cause = (
            f"{lack}. They belong in the dataset's folder"
            if missing
            else f" has {len(present)} views"
        )
        advice = f" At least {fewest} are needed, and dozens are usual." if fewest > 1 else ""
        raise SplatError(f"{name}{cause}.{advice}")
    if missing:
        warnings.warn(f"{name}{lack}. Those views are skipped.", SplatWarning, stacklevel=4)
    return sorted(present, key=lambda camera: str(camera.image_path))


def _read_views(cameras: list[Camera], longest_side: int) -> tuple[list[Camera], list[Array]]:
    _check_room(cameras, longest_side)
    with decoders() as pool:
        views = list(pool.map(partial(_read_view, longest_side=longest_side), cameras))
    return [camera for camera, _ in views], [image for _, image in views]


def _read_view(camera: Camera, longest_side: int) -> tuple[Camera, Array]:
    camera, image = read_photograph(camera, side_for_views(camera, longest_side))
    if camera.lens != "pinhole" or camera.distortion is None:
        return camera, image
    view = undistorted_view(camera)
    return view, resampled(Image.fromarray(image), view, mesh_of(camera, view))


def _check_room(cameras: list[Camera], longest_side: int) -> None:
    views = (shrunk(camera, side_for_views(camera, longest_side)) for camera in cameras)
    needed = sum(3 * view.width * view.height for view in views)
    if needed > free_bytes():
        raise SplatError(
            f"The {len(cameras):,} photographs need {needed / 1e9:.1f} GB, more than is free. "
            "Use a smaller longest_side (--longest-side)."
        )
