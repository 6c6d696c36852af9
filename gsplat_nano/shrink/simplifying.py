"""The best small scene that this machine can make: a merge, which a GPU then fits."""

from __future__ import annotations

import warnings
from itertools import islice
from typing import Generator, Iterable

import numpy as np

from ..backends.cuda.backward import blend_weights
from ..camera import Camera
from ..errors import CudaUnavailableError, SplatError, SplatWarning
from ..quality.comparison import MAX_PSNR
from ..quality.metrics import psnr
from ..renderer import Renderer
from ..scene import Scene
from ..support.arrays import Array, evenly_spaced, finite_number
from ..training.loop import Interrupted, Progress, fit
from ..training.schedules import REFINING
from .merging import merge
from .pruning import checked_count
from .reducing import reduced
from .views import ChosenViews, choose_views
from .visibility import estimated_weights

STEPS = 10_000
_WEIGHED_VIEWS = 121  # on the CPU, where more cost much time and add 0.1 dB
# A price on screen area keeps the result quick to draw. It follows the merge's squared error, so
# that a scene which merges well does not pay with most of its quality.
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
            merged = merge(scene, count, blend_weights(scene, views.fitted))
            return _distilled(merged, scene, count, views, seconds, progress)
        except CudaUnavailableError as error:
            message = f"The splats are only merged; a GPU would also fit them. {error}"
            warnings.warn(message, SplatWarning, stacklevel=2)
    return merged or reduced(
        scene, count, estimated_weights(scene, evenly_spaced(views.fitted, _WEIGHED_VIEWS))
    )


def _distilled(
    merged: Scene,
    full: Scene,
    count: int,
    views: ChosenViews,
    seconds: float,
    progress: Progress | None,
) -> Scene:
    """The fit, unless the merge is closer on the views that it was not given."""

    def best_with(fitted: Scene) -> Scene:
        if _closeness(fitted, views.held_out, answers) <= merged_psnr:
            return merged
        step = f"fitted to {len(views.fitted):,} views of the full scene"
        return fitted._derive(step, camera=full.camera)

    pictures = _pictures(full, views.held_out + views.fitted)
    try:
        answers = list(islice(pictures, len(views.held_out)))
        merged_psnr = _closeness(merged, views.held_out, answers)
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


def _closeness(scene: Scene, cameras: list[Camera], answers: list[Array]) -> float:
    scores = list(map(psnr, _pictures(scene, cameras), answers))
    return float(np.minimum(scores, MAX_PSNR).mean())


def _pictures(scene: Scene, cameras: list[Camera]) -> Generator[Array, None, None]:
    """The scene leaves the GPU after the last."""
    with Renderer(scene, "cuda") as renderer:
        yield from renderer.render_many(cameras)
