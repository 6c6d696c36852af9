"""`clean`: removes `floaters`, and the splats that are transparent or `buried`."""

from __future__ import annotations

import numpy as np

from ... import spec
from ...scene import Scene, check_scene
from ...support.arrays import Array
from .buried import find_buried
from .floaters import find_floaters


def clean(scene: Scene) -> Scene:
    """The scene without floaters, and without the splats that no view can see.

    Thin parts, far scenery and the sky are kept. The splats that stay are unchanged, and in their
    order. The last of the result's `provenance.steps` says what was removed.
    """
    check_scene(scene)
    shapes = _at_peaks(scene)
    is_transparent = _is_transparent(shapes)
    is_floater = _floaters(shapes)
    if scene.dynamic:
        # Peaks come at different times, which can tear a moving thing apart. So check one instant.
        instant = scene.at(0.5)
        is_floater &= _floaters(instant) | _is_transparent(instant)
    is_kept = ~(is_transparent | is_floater)
    is_buried = np.zeros(len(scene), bool)
    if not scene.dynamic:  # what moves may come out
        is_buried[is_kept] = find_buried(shapes[is_kept])
    step = (
        f"cleaned away {is_floater.sum():,} floating, {is_transparent.sum():,} transparent and "
        f"{is_buried.sum():,} buried splats, of {len(scene):,}"
    )
    return scene[is_kept & ~is_buried]._derive(step, provenance=scene.provenance)


def _at_peaks(scene: Scene) -> Scene:
    """A static scene with each splat as it is when it is most opaque in the clip.

    It has no colours or extras, so that picking its rows takes little memory.
    """
    means, opacities = scene.local_means, scene.opacities
    if scene.motion is not None:
        times = scene.motion.peak_time.clip(0, 1)
        with np.errstate(all="ignore"):
            means, _, opacities = scene.motion.advance(times, means, scene.quats, opacities)
        opacities *= np.isfinite(means).all(axis=1)  # a splat whose path overflows is not drawn
    black = np.zeros((len(scene), 3), np.float32)
    changes = {"local_means": means, "opacities": opacities, "appearance": black}
    return scene._derive("took each splat at its peak", **changes, motion=None, extras={})


def _is_transparent(scene: Scene) -> Array:
    return scene.opacities <= np.float32(spec.MIN_ALPHA)


def _floaters(scene: Scene) -> Array:
    """Transparent splats are left out of the search, so that they hold nothing up."""
    is_drawn, is_floater = ~_is_transparent(scene), np.zeros(len(scene), bool)
    is_floater[is_drawn] = find_floaters(scene[is_drawn])
    return is_floater
