"""How a scene shows itself in a notebook: a few facts, and a small picture drawn on the CPU."""

from __future__ import annotations

import warnings
from contextlib import suppress
from functools import reduce

import numpy as np

from .camera import Camera
from .errors import SplatError
from .io.display import figure, table
from .renderer import Renderer
from .scene import Scene
from .support.arrays import Array
from .views import find_cameras

_WIDTH = 320
_POOL_SPLATS = 600_000  # no work is done on more, so the time does not grow with the scene
_DRAWN_SPLATS = 80_000
_MARGIN = 1.4  # how far from the middle a drawn centre may lie, in half pictures


def scene_html(scene: Scene) -> str:
    rows = [("Scene", repr(scene)[len("<Scene: ") : -1])]
    if scene.provenance.source:
        rows.append(("Source", scene.provenance.source))
    if scene.extras:
        rows.append(("Extras", ", ".join(scene.extras)))
    rows.append(("Memory", f"{scene.nbytes / 1e6:,.1f} MB"))
    with suppress(SplatError), warnings.catch_warnings():  # there may be nothing to see
        warnings.simplefilter("ignore")
        caption = "A rough preview" if len(scene) > _DRAWN_SPLATS else "Preview"
        return table(rows) + figure(preview(scene), caption)
    return table(rows)


def preview(scene: Scene) -> Array:
    random, count = np.random.default_rng(0), len(scene)
    if count > _POOL_SPLATS:
        scene = scene[np.sort(random.choice(count, _POOL_SPLATS, replace=False))]
    scene = scene.at(0).with_antialiasing()
    (camera,) = find_cameras(scene, 1, width=_WIDTH)
    if count > _DRAWN_SPLATS:
        scene = _thinned(scene, camera, len(scene) / count, random)
    with Renderer(scene, "numpy") as renderer:
        return np.asarray(renderer.render(camera))


def _thinned(scene: Scene, camera: Camera, share: float, random: np.random.Generator) -> Scene:
    """Importance sampling by area on the screen. Each kept splat grows to cover for the others.

    `scene` is itself that `share` of a larger one.
    """
    lens, centres = camera.projection, camera.in_camera_axes(scene.means)
    is_ahead = lens.off_centre(centres) < _MARGIN
    with np.errstate(all="ignore"):
        pixels_per_unit = np.sqrt(np.where(is_ahead, lens.pixels_per_area(centres), 0))
    sigmas = reduce(np.maximum, scene.scales.T) * pixels_per_unit
    weights = scene.opacities * np.minimum(sigmas, 2) ** 2
    chances = np.minimum(1, _DRAWN_SPLATS * weights / (weights.sum() or 1))
    is_kept = random.random(len(scene)) < chances
    kept, stands_for = scene[is_kept], 1 / (share * chances[is_kept])
    # Opacity rises first, since growing blurs. No splat grows by more than two pixels.
    opacities = np.minimum(1, kept.opacities * stands_for)
    growth = np.sqrt(kept.opacities * stands_for / opacities)
    growth = np.minimum(growth, 1 + 2 / sigmas[is_kept])
    return kept._derive(
        "thinned",
        scales=(kept.scales * growth[:, None]).astype(np.float32),
        opacities=opacities.astype(np.float32),
    )
