"""Finds the mask of each photograph of a dataset."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

from ...errors import SplatWarning
from ..sources import Source, resolve
from .image_paths import find_images, sized_folders
from .nerfstudio import listed_masks, transforms_in
from .reading import CameraFile
from .search import is_colmap_file
from .splits import held_out_file


def mask_paths(dataset: CameraFile, photographs: list[Path]) -> list[Path | None]:
    """Those that transforms.json lists, or else those in masks/. None where there is none."""
    dataset_paths = {camera.image_path for camera in dataset.cameras}
    listed = _listed(dataset.file)
    if not dataset_paths.issuperset(photographs) and (test_file := held_out_file(dataset)):
        listed.update(_listed(resolve(test_file)))
    if not listed:
        return _in_folder(dataset.file, photographs)
    paths = [_if_present(listed.get(photograph)) for photograph in photographs]
    if missing := [each for each, path in zip(photographs, paths) if each in listed and not path]:
        warnings.warn(
            f"{dataset.file.name} lacks {len(missing)} of the masks that it lists, such as that of "
            f"{missing[0].name}. Those photographs are used whole.",
            SplatWarning,
            stacklevel=5,
        )
    return paths


def _listed(file: Source) -> dict[Path, Path | None]:
    meta = None if is_colmap_file(file.address) else transforms_in(file)
    return listed_masks(file, meta) if meta else {}


def _in_folder(camera_file: Source, photographs: list[Path]) -> list[Path | None]:
    root = Path(os.path.commonpath([path.absolute() for path in [camera_file.path, *photographs]]))
    in_root = [path.absolute().relative_to(root).parts for path in photographs]
    names = ["/".join(parts[1:] if _is_in_images(parts) else parts) for parts in in_root]
    return masks_in(root, names)


def masks_in(root: Path, names: list[str]) -> list[Path | None]:
    """For a/b.jpg: masks/a/b.jpg.png, as COLMAP names it, or else masks/a/b.png."""
    if not (folders := [*sized_folders(root, "masks")]):
        return [None] * len(names)
    as_colmap, plain = (
        find_images(folders, [name + end for name in names]) for end in (".png", "")
    )
    paths = [_if_present(one) or _if_present(other) for one, other in zip(as_colmap, plain)]
    if not any(paths):
        warnings.warn(
            f"{folders[0]} holds no mask for these photographs. That of {names[0]} would be "
            f"{names[0]}.png.",
            SplatWarning,
            stacklevel=7,
        )
    return paths


def _is_in_images(parts: tuple[str, ...]) -> bool:
    return len(parts) > 1 and parts[0].lower().startswith("images")


def _if_present(path: Path | None) -> Path | None:
    return path if path and os.path.isfile(path) else None  # noqa: PTH113 (Path raises on long names)
