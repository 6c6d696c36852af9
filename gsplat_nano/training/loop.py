"""The training loop: fits a scene to (camera, image) pairs, which are photographs or renders.

It follows 3DGS (Kerbl et al. 2023): one Adam step for each view in random order, with periodic
densification.
"""

from __future__ import annotations

import math
from contextlib import closing
from time import monotonic
from typing import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..backends.cuda.optimizer import Optimizer, Target
from ..camera import Camera
from ..scene import Scene
from ..spec import MIN_ALPHA
from ..support.arrays import Array
from .corrections import Corrections
from .densification import densify
from .schedules import Schedule
from .start import depths_in_view

Progress = Callable[[int], object]  # called with the number of steps since the last call


_STEPS_BETWEEN_DENSIFICATIONS = 100  # or one for each view, if that is more
_FEWEST_DENSIFICATIONS = 8  # a short run must still fill its budget


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during fitting. `scene` is what had been learned by then."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene = scene


def fit(
    scene: Scene,
    cameras: Sequence[Camera],
    targets: Iterable[Target | Array],
    *,
    splats: int,
    steps: int,
    schedule: Schedule,
    photographs: Sequence[int] | None = None,
    seconds: float = math.inf,
    progress: Progress | None = None,
) -> Scene:
    """Fits at most `splats` splats, starting from `scene`, to targets or uint8 images over black.

    `photographs` says which one each view is from, if their exposures and poses need correcting.
    If `seconds` would run out before `steps`, the schedule is run through faster.
    """
    if not len(scene):
        return scene
    between_densifications = min(
        max(_STEPS_BETWEEN_DENSIFICATIONS, len(cameras)), steps // _FEWEST_DENSIFICATIONS + 1
    )
    nearest_depths = [_nearest_depth(scene, camera) for camera in cameras]
    corrections = Corrections(scene, cameras, photographs, steps) if photographs else None
    with closing(Optimizer(_padded_to_budget(scene, splats), cameras, targets)) as optimizer:
        try:
            started = monotonic()
            for count, view in enumerate(_shuffled_views(len(cameras))):
                done = max(count / steps, (monotonic() - started) / max(seconds, 1e-9))
                if done >= 1:
                    break
                if count and count % between_densifications == 0 and done < schedule.densify_until:
                    rounds_left = (
                        (schedule.grow_until - done) * count / done / between_densifications
                    )
                    densify(optimizer, max(1, rounds_left))
                if corrections and corrections.is_due(count):
                    corrections.update(optimizer, done)
                step = schedule.step_at(done, scene, nearest_depths[view])
                optimizer.step(view, step, bool(corrections and corrections.is_learning))
                if progress:
                    progress(1)
        except KeyboardInterrupt:
            raise Interrupted(_learned(optimizer)) from None
        return _learned(optimizer)


def _nearest_depth(scene: Scene, camera: Camera) -> float:
    """Of the splats in view, but for a few strays. Zero if there are none."""
    depths = depths_in_view(scene.means[:: len(scene) // 5000 + 1], camera)
    return float(np.percentile(depths, 1)) if len(depths) else 0


def _padded_to_budget(scene: Scene, splats: int) -> Scene:
    """The scene, with transparent splats added for densification to replace."""
    rows = np.resize(np.arange(len(scene)), splats)
    padded = scene[rows]
    opacities = np.where(np.arange(splats) < len(scene), np.minimum(padded.opacities, 1), 0)
    return Scene(
        padded.means,
        padded.scales,
        padded.quats,
        opacities,
        sh=padded.sh,
        up=scene.up,
        provenance=scene.provenance,
    )


def _shuffled_views(count: int) -> Iterator[int]:
    rng = np.random.default_rng(0)
    while True:
        yield from rng.permutation(count).tolist()


def _learned(optimizer: Optimizer) -> Scene:
    scene = optimizer.scene()
    return scene[scene.opacities >= MIN_ALPHA]
