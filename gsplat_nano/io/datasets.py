"""Posed photographs, held in memory as 8-bit pictures."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

from ..camera import Camera, check_image
from ..errors import SplatError, SplatWarning
from ..spec import PHOTOGRAPH_SIDE
from ..support.arrays import Array, whole_number
from ..support.memory import free_bytes
from .cameras.entries import is_video
from .cameras.masks import mask_paths
from .cameras.points import read_points
from .cameras.reading import CameraFile, read_cameras
from .cameras.search import holds_dataset, is_colmap_file
from .cameras.splits import Split, own_split
from .photographs import (
    decoders,
    file_has_alpha,
    read_mask,
    read_photograph,
    resized,
    shrunk,
    side_for_views,
)
from .resampling import Undistorter, resampled
from .sources import Address, Source, SourceLike, resolve
from .surround import shown_masks

MIN_VIEWS = 3
_HELD_OUT_STRIDE = 8
_EVERY_EIGHTH = "every eighth photograph, starting with the first"


class _Origin(NamedTuple):
    found: CameraFile
    longest_side: int


class View(NamedTuple):
    """A photograph or a part of one. `alpha` and `mask` are as in a Dataset."""

    camera: Camera
    image: Array
    alpha: Array | None = None
    mask: Array | None = None

    @property
    def is_hidden(self) -> bool:
        return self.mask is not None and not self.mask.any()

    def changed(self, camera: Camera, change: Callable[[Array], Array]) -> View:
        """With the same change made to each of its pictures."""
        alpha, mask = (None if plane is None else change(plane) for plane in self[2:])
        return View(camera, change(self.image), alpha, mask)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    cameras: list[Camera]  # one for each photograph, and of its size
    images: list[Array]  # (height, width, 3), uint8 RGB
    points: Array | None = None  # (N, 3), float64
    point_colors: Array | None = None  # (N, 3), float32 in 0..1
    protocol: str | None = None  # for a part of a split: which photographs were held out
    # Each is None, or has for each photograph None or a (height, width) picture:
    alphas: list[Array | None] | None = None  # uint8; `images` are over black
    given_masks: list[Array | None] | None = None  # boolean, and false on the pixels to ignore
    _origin: _Origin | None = None

    def __post_init__(self) -> None:
        if len(self.cameras) != len(self.images) or not self.cameras:
            counts = f"{len(self.images)} for {len(self.cameras)}"
            raise SplatError(f"A dataset needs an image for each camera, not {counts}.")
        self._check_planes("alphas", self.alphas, "uint8")
        self._check_planes("given_masks", self.given_masks, "bool")

    def _check_planes(self, name: str, planes: list[Array | None] | None, dtype: str) -> None:
        if planes is None:
            return
        if len(planes) != len(self) or not all(
            plane is None
            or (
                isinstance(plane, np.ndarray)
                and (plane.shape, plane.dtype) == ((camera.height, camera.width), dtype)
            )
            for camera, plane in zip(self.cameras, planes)
        ):
            raise SplatError(
                f"{name} must hold, for each camera, None or a {dtype} array of (height, width)."
            )

    def __len__(self) -> int:
        return len(self.cameras)

    def __repr__(self) -> str:
        points = 0 if self.points is None else len(self.points)
        return f"<Dataset: {len(self):,} photographs, {points:,} points>"

    @cached_property
    def masks(self) -> list[Array | None]:
        """For each photograph, None, or a boolean picture that is false on the pixels to ignore.

        They are those of its given mask, and its surround. A surround alone is a small picture.
        """
        masks = [*self.surrounds]
        for index, (view, surround) in enumerate(zip(dataset_views(self), self.surrounds)):
            if view.mask is not None:
                masks[index] = view.mask & (surround is None or resized(surround, view.camera))
        return masks

    @cached_property
    def surrounds(self) -> list[Array | None]:
        """For each photograph, None, or a small boolean picture that is false on its surround."""
        for view in dataset_views(self):
            if view.camera.projection.is_curved:
                check_image(view.camera, view.image)
        return shown_masks(self.cameras, self.images)

    def split(self) -> tuple[Dataset, Dataset]:
        """The views to fit, and those to judge on: the dataset's own, or else every eighth."""
        split = _split(self._origin.found if self._origin else None, self.cameras)
        if not split.fitted:
            raise SplatError(f"No photograph is left to fit. Held out: {split.protocol}.")
        return self._part(split.fitted, split.protocol), self._part(split.held_out, split.protocol)

    def _part(self, cameras: list[Camera], protocol: str) -> Dataset:
        """A test split may have photographs of its own, which are read only now."""
        loaded = dict(zip(self.cameras, dataset_views(self)))
        if self._origin and not all(camera in loaded for camera in cameras):
            views = _read_views(self._origin.found, cameras, self._origin.longest_side)
        else:
            views = [loaded[camera] for camera in cameras]
        return replace(self, **_fields_of(views), protocol=protocol, _origin=None)


def dataset_views(dataset: Dataset) -> list[View]:
    """Each photograph, with what belongs to it."""
    absent = [None] * len(dataset)
    planes = (absent if each is None else each for each in (dataset.alphas, dataset.given_masks))
    return [*map(View, dataset.cameras, dataset.images, *planes)]


def without_hidden(dataset: Dataset) -> Dataset:
    """Without the photographs that are masked all over."""
    views = [view for view in dataset_views(dataset) if not view.is_hidden]
    if not views:
        raise SplatError("The masks hide every photograph. They must be white on what to use.")
    return dataset if len(views) == len(dataset) else replace(dataset, **_fields_of(views))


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
    if address.is_archive or (place := address.local_path) is None:
        raise SplatError(f"{address}: a dataset must be a folder on this machine. Unpack it first.")
    if place.is_dir() and not holds_dataset(address):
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
        fields = _fields_of(_read_views(found, split.held_out, longest_side))
        return Dataset(**fields, points=positions, point_colors=colors, protocol=split.protocol)
    present = _present(found.cameras, found.file.name, MIN_VIEWS)
    fields = _fields_of(_read_views(found, present, longest_side))
    file = resolve(found.file.path.absolute())  # `split` may be called in another directory
    origin = _Origin(found._replace(file=file), longest_side)
    return Dataset(**fields, points=positions, point_colors=colors, _origin=origin)


def is_dataset(source: SourceLike) -> bool:
    """Or meant as one, as a video is. As opposed to a scene, or a trainer's output folder."""
    address = Address.parse(source)
    if (place := address.local_path) is None:
        return False
    if place.is_dir():
        return holds_dataset(address)
    is_transforms = fnmatch(place.name.lower(), "transforms*.json")
    return is_transforms or is_colmap_file(address) or is_video(place)


def footage_path(source: SourceLike) -> Path | None:
    """Its path if it is a video, or a folder with no poses in it."""
    address = Address.parse(source)
    if (place := address.local_path) is None:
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


def _fields_of(views: list[View]) -> dict[str, Any]:
    cameras, images, *planes = map(list, zip(*views))
    alphas, masks = (each if any(plane is not None for plane in each) else None for each in planes)
    return {"cameras": cameras, "images": images, "alphas": alphas, "given_masks": masks}


def _read_views(found: CameraFile, cameras: list[Camera], longest_side: int) -> list[View]:
    photographs = [Path(str(camera.image_path)) for camera in cameras]
    masks = mask_paths(found, photographs)
    _check_room(cameras, longest_side, 3 + any(masks) + file_has_alpha(photographs[0]))
    undistorter = Undistorter()

    def read(listed: Camera, mask: Path | None) -> View:
        camera, image, alpha = read_photograph(listed, side_for_views(listed, longest_side))
        view = View(camera, image, alpha, read_mask(mask, camera) if mask else None)
        if camera.lens != "pinhole" or camera.distortion is None:
            return view
        plain, mesh = undistorter(camera)
        return view.changed(plain, partial(resampled, view=plain, mesh=mesh))

    with decoders() as pool:
        views = list(pool.map(read, cameras, masks))
    if black := [path for path, view in zip(masks, views) if view.is_hidden]:
        warnings.warn(
            f"{len(black)} of {len(views)} photographs are not used, since their masks hide all "
            f"of them, as {black[0]} does. A mask is white on what to learn.",
            SplatWarning,
            stacklevel=4,
        )
    return views


def _check_room(cameras: list[Camera], longest_side: int, bytes_per_pixel: int) -> None:
    views = (shrunk(camera, side_for_views(camera, longest_side)) for camera in cameras)
    needed = sum(bytes_per_pixel * view.width * view.height for view in views)
    if needed > free_bytes():
        raise SplatError(
            f"The {len(cameras):,} photographs need {needed / 1e9:.1f} GB, more than is free. "
            "Use a smaller longest_side (--longest-side)."
        )
