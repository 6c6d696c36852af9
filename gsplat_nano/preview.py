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
from .support.arrays import Array, lengths
from .views import find_cameras

_WIDTH = 320
_POOL_SPLATS = 600_000  # no work is done on more, so the time does not grow with the scene
_DRAWN_SPLATS = 80_000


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
    scene = scene.at(0)
    (camera,) = find_cameras(scene, 1, width=_WIDTH)
    if count > _DRAWN_SPLATS:
        scene = _thinned(scene, camera, len(scene) / count, random)
    with Renderer(scene, "numpy") as renderer:
        return np.asarray(renderer.render(camera))


def _thinned(scene: Scene, camera: Camera, share: float, random: np.random.Generator) -> Scene:
    """Importance sampling by area on the screen. Each kept splat grows to cover for the others.

    `scene` is itself that `share` of a larger one.
    """
    offsets = scene.means - camera.position
    distances = np.maximum(lengths(offsets), 1e-20)
    corner = np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2
    is_ahead = offsets @ camera.world_to_camera[2, :3] > distances / np.hypot(1, 1.2 * corner)
    sigmas = reduce(np.maximum, scene.scales.T) * camera.fx / distances  # in pixels
    weights = is_ahead * scene.opacities * np.minimum(sigmas, 2) ** 2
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
