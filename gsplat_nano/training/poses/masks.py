"""Gives a kept dataset the masks that lie beside its photographs.

The poses do not depend on them, so a changed mask costs no new poses.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ...camera import Camera
from ...errors import SplatWarning
from ...io.footage import Footage
from ...io.photographs import decoders, read_mask
from ...support.files import sha256_of
from .folder import MASKS, has_own_masks, masks_source, replacing_masks
from .pictures import names_of


def update_masks(footage: Footage, cameras: list[Camera], folder: Path) -> None:
    """Masks that the user put in the dataset, or changed there, are left as they are."""
    kept = (folder / MASKS).resolve()
    by_name = {Path(str(camera.image_path)).name: camera for camera in cameras}
    masks = footage.masks()
    wanted = {
        name: photograph
        for name, photograph in zip(names_of(footage.files), footage.files)
        if name in by_name and photograph in masks and masks[photograph].resolve().parent != kept
    }
    source = {name: sha256_of(masks[photograph]) for name, photograph in wanted.items()}
    if source == masks_source(folder):
        return
    if has_own_masks(folder):
        if wanted:
            warnings.warn(
                f"{folder / MASKS} holds masks of yours, which are used. To use those beside the "
                "photographs, move it away.",
                SplatWarning,
                stacklevel=4,
            )
        return

    def write(name: str) -> None:
        """Upright, as the dataset's picture is: only the original has the orientation tag."""
        camera = replace(by_name[name], image_path=wanted[name])
        is_used = read_mask(masks[wanted[name]], camera)
        whole = np.ones((camera.height, camera.width), bool)
        Image.fromarray(whole if is_used is None else is_used).save(new / f"{name}.png")

    with replacing_masks(folder, source) as new, decoders() as pool:
        list(pool.map(write, wanted))
