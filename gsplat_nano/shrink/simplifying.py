"""`simplify`: merges splats, and then refines them by distillation if there is a GPU.

In distillation the full scene is the teacher: its renders are the small scene's training images.
"""

from __future__ import annotations

import warnings
from itertools import islice
from typing import Generator, Iterable

import numpy as np

from ..backends.cuda.backward import blend_weights
from ..camera import Camera
from ..errors import CudaUnavailableError, SplatError, SplatWarning
from ..merging.flat import merge
from ..quality.comparison import MAX_PSNR
from ..quality.metrics import psnr
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced, finite_number
from ..training.loop import Interrupted, Progress, fit
from ..training.schedules import REFINING
from .pruning import checked_count
from .reducing import reduced
from .views import ChosenViews, as_pinholes, choose_views
from .visibility import estimated_weights

STEPS = 10_000
_WEIGHED_VIEWS = 121  # on the CPU, where more cost much time and add 0.1 dB
# A regulariser on screen area keeps the result quick to draw. Its weight is proportional to the
# merged scene's mean squared error, so that it does not dominate the loss when that error is small.
_AREA_PENALTY_PER_ERROR = 0.09


def simplify(
    scene: Scene,
    count: int,
    cameras: Iterable[Camera] | ChosenViews | None = None,
    seconds: float = 120,
    *,
    progress: Progress | None = None,
) -> Scene:
    """The best scene of at most `count` splats, as seen from `cameras` or from views found for it.

    Splats are merged. A GPU then fits them to the full scene's pictures, for `seconds` at most; on
    Ctrl-C it raises `Interrupted`, with the best scene so far. A dynamic scene is only pruned.
    """
    count = checked_count(scene, count)
    if finite_number("seconds", seconds) < 0:
        raise SplatError(f"seconds must be zero or more, not {seconds!r}.")
    if count >= len(scene):
        return scene
    views = cameras if isinstance(cameras, ChosenViews) else choose_views(scene, cameras)
    merged = None
    if seconds and not scene.dynamic:
        try:
            pinholes = views._replace(fitted=as_pinholes(views.fitted))
            weights = blend_weights(scene, pinholes.fitted)
            if any(camera.projection.is_parallel for camera in views.fitted):
                weights = _estimated(scene, views)  # a wall may block the far pinholes
            merged = merge(scene, count, weights)
            return _distilled(merged, scene, count, pinholes, seconds, progress)
        except CudaUnavailableError as error:
            message = f"The splats are only merged; a GPU would also fit them. {error}"
            warnings.warn(message, SplatWarning, stacklevel=2)
    return merged or reduced(scene, count, _estimated(scene, views))


def _estimated(scene: Scene, views: ChosenViews) -> Array:
    return estimated_weights(scene, evenly_spaced(views.fitted, _WEIGHED_VIEWS))


def _distilled(
    merged: Scene,
    full: Scene,
    count: int,
    views: ChosenViews,
    seconds: float,
    progress: Progress | None,
) -> Scene:
    """The fitted scene, unless `merged` has the higher PSNR on the held-out views."""

    def best_with(fitted: Scene) -> Scene:
        if _mean_psnr(fitted, views.held_out, targets) <= merged_psnr:
            return merged
        step = f"fitted to {len(views.fitted):,} views of the full scene"
        return fitted._derive(step, camera=full.camera)

    pictures = _pictures(full, views.held_out + views.fitted)
    try:
        targets = list(islice(pictures, len(views.held_out)))
        merged_psnr = _mean_psnr(merged, views.held_out, targets)
        penalty = _AREA_PENALTY_PER_ERROR * 10 ** (-merged_psnr / 10)
        return best_with(
            fit(
                merged,
                views.fitted,
                pictures,
                splats=count,
                steps=STEPS,
                schedule=REFINING.with_area_penalty(penalty),
                seconds=seconds,
                progress=progress,
            )
        )
    except Interrupted as interruption:
        raise Interrupted(best_with(interruption.scene)) from None
    except KeyboardInterrupt:
        raise Interrupted(merged) from None
    finally:
        pictures.close()


def _mean_psnr(scene: Scene, cameras: list[Camera], targets: list[Array]) -> float:
    scores = list(map(psnr, _pictures(scene, cameras), targets))
    return float(np.minimum(scores, MAX_PSNR).mean())


def _pictures(scene: Scene, cameras: list[Camera]) -> Generator[Array, None, None]:
    """Yields renders. The scene's GPU memory is freed after the last one."""
    with Renderer(scene, "cuda") as renderer:
        yield from renderer.render_many(cameras)
