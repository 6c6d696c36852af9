"""How closely a scene matches another, or the photographs that it was trained on."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Iterator, NamedTuple

import numpy as np

from ..camera import Camera, camera_list
from ..errors import SplatError, SplatWarning
from ..io import display
from ..io.datasets import Dataset, is_dataset, load_dataset, without_hidden
from ..io.sources import SourceLike
from ..io.surround import shown_pixels
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array, ArrayLike, evenly_spaced
from ..views import find_cameras
from . import metrics
from .sheets import MOST_ROWS, sheet_of, sheet_row

FOUND_VIEWS = 16
MIN_COVERAGE = 0.01  # two empty pictures agree perfectly, and prove nothing
MAX_PSNR = 100.0  # what equal pictures score, so that means stay finite

_SHOWN_SHEET = (960, 3840)  # in a notebook


class ViewScore(NamedTuple):
    name: str | None
    psnr: float
    mae: float  # of 255
    ssim: float
    coverage: float  # the mean alpha of whichever scene covers more; a photograph does not count
    is_counted: bool  # in the means, which leave out empty views


@dataclass(frozen=True)
class Comparison:
    """Means over the views, of each one's score on 8-bit pictures."""

    psnr: float
    mae: float
    ssim: float
    coverage: float
    views: list[ViewScore] = field(repr=False)
    _rows: list[Array] = field(repr=False, compare=False)
    protocol: str | None = None  # which photographs were held out, if the dataset was split
    scored: str | None = None  # which pixels, for a wide lens, or if some are blank or masked

    def as_dict(self) -> dict[str, Any]:
        means = {name: getattr(self, name) for name in ("psnr", "mae", "ssim", "coverage")}
        return {
            **means,
            "protocol": self.protocol,
            "scored": self.scored,
            "views": [view._asdict() for view in self.views],
        }

    def __str__(self) -> str:
        return (
            f"PSNR {self.psnr:.2f} dB, SSIM {self.ssim:.4f}, mean error {self.mae:.2f} of 255, "
            f"coverage {self.coverage:.0%}"
        ) + (f", on {self.scored}" if self.scored else "")

    def _repr_html_(self) -> str:
        caption = "Left to right: scene, reference, difference."
        rows = [("Mean", str(self)), *([("Held out", self.protocol)] if self.protocol else [])]
        for index, view in evenly_spaced(list(enumerate(self.views)), MOST_ROWS):
            scores = f"PSNR {view.psnr:.2f} dB, SSIM {view.ssim:.4f}"
            rows.append((view.name or f"View {index}", scores))
        return display.table(rows) + display.figure(self.sheet(), caption, _SHOWN_SHEET)

    def sheet(self) -> Array:
        """An RGB picture, with a row for each of up to 16 views: scene, reference, difference."""
        return sheet_of(self._rows)


def compare(
    scene: Scene,
    reference: Scene | Dataset | SourceLike,
    cameras: Iterable[Camera] | None = None,
    *,
    time: float | None = None,
    near: float | None = None,
    backend: str = "auto",
    progress: Callable[[int], object] | None = None,
) -> Comparison:
    """Draws `scene` from each camera, and scores it against `reference`.

    That is a Scene, for which views are found if none are given, or a dataset, which has its own.
    Without `time`, each camera's own is used. `near` is the Renderer's.
    `progress` is told how many more views are done.
    """
    if isinstance(reference, (str, os.PathLike)):
        reference = _dataset_at(reference)
    if isinstance(reference, Dataset):
        if cameras is not None:
            raise SplatError("A dataset has its own cameras. Leave `cameras` out.")
        reference = without_hidden(reference)
        cameras, masks = reference.cameras, reference.masks
        targets: Iterable[tuple[Array, Array | None]] = ((each, None) for each in reference.images)
    elif isinstance(reference, Scene):
        cameras = camera_list(found_views(reference) if cameras is None else cameras)
        targets, masks = _drawn(reference, cameras, time, near, backend), [None] * len(cameras)
    else:
        kind = type(reference).__name__
        raise SplatError(f"reference must be a Scene or a dataset's folder, not a {kind}.")

    views, rows, shares = [], [], []
    shown = set(evenly_spaced(range(len(cameras)), MOST_ROWS))
    pictures = zip(_drawn(scene, cameras, time, near, backend), targets, masks)
    for index, ((image, alpha), (target, target_alpha), mask) in enumerate(pictures):
        where = shown_pixels(cameras[index].projection, mask)
        if where is not None and not where.any():
            where = None
        if where is not None:
            image, target = image * where[..., None], target * where[..., None]
        alphas = [alpha] if target_alpha is None else [alpha, target_alpha]
        coverage = max(float(_within(each, where).mean(dtype=np.float64)) for each in alphas)
        pair = _within(image, where), _within(target, where)
        views.append(
            ViewScore(
                cameras[index].name,
                min(metrics.psnr(*pair), MAX_PSNR),
                metrics.mean_error(*pair),
                metrics.ssim(image, target, where),
                coverage,
                is_counted=target_alpha is None or coverage >= MIN_COVERAGE,
            )
        )
        shares.append(1 if where is None else where.mean())
        if index in shown:
            rows.append(sheet_row(image, target))
        if progress:
            progress(1)
    protocol = reference.protocol if isinstance(reference, Dataset) else None
    return _summary(views, rows, protocol, _what_is_scored(cameras, float(np.mean(shares))))


def found_views(reference: Scene, up: ArrayLike = None) -> list[Camera]:
    return find_cameras(reference, FOUND_VIEWS, up=up, close_ups=True)


def _dataset_at(source: SourceLike) -> Dataset:
    try:
        return load_dataset(source)
    except SplatError as error:
        if is_dataset(source):
            raise
        raise SplatError(f"If the reference is a scene, `load` it. As a dataset: {error}") from None


def _drawn(
    scene: Scene, cameras: list[Camera], time: float | None, near: float | None, backend: str
) -> Iterator[tuple[Array, Array]]:
    with Renderer(scene, backend, near=near) as renderer:
        for camera in cameras:
            frame = renderer.render_rgbd(camera, time)
            yield frame.rgb, frame.alpha


def _within(picture: Array, where: Array | None) -> Array:
    """Those pixels, as a picture of one row."""
    return picture if where is None else picture[where][None]


def _what_is_scored(cameras: list[Camera], share: float) -> str | None:
    lenses = sorted({camera.lens for camera in cameras if camera.projection.is_radial})
    if share == 1 and not lenses:
        return None
    pixels = "all pixels" if share == 1 else f"the {share:.0%} of the pixels that show the scene"
    if not any(camera.projection.is_curved for camera in cameras):
        return f"the {share:.0%} of the pixels that the masks leave"
    return f"{pixels}, through the {' or '.join(lenses) or 'distorted'} lens"


def _summary(
    views: list[ViewScore], rows: list[Array], protocol: str | None, scored: str | None
) -> Comparison:
    counted = [view for view in views if view.is_counted]
    if len(counted) < len(views):
        fate = "They are left out of the means" if counted else "The scores mean nothing"
        warnings.warn(
            f"{len(views) - len(counted)} of {len(views)} views show almost nothing. {fate}. "
            "Do the cameras belong to this scene?",
            SplatWarning,
            stacklevel=3,
        )
    psnr, mae, ssim = np.mean([(v.psnr, v.mae, v.ssim) for v in counted or views], axis=0).tolist()
    coverage = float(np.mean([view.coverage for view in views]))
    return Comparison(psnr, mae, ssim, coverage, views, rows, protocol, scored)
