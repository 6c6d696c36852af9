"""What the `bench` and `doctor` commands report, as the dicts that they print with --json."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Callable, Iterable

from .. import __version__
from ..camera import Camera, camera_list
from ..renderer import Renderer
from ..scene import Scene, check_scene
from ..shrink.frame_budget import CANDIDATE_VIEWS, fullest, largest_at_rate
from ..support.arrays import Array, evenly_spaced, positive_number, whole_number
from ..views import find_cameras
from .benchmark import measure

_HEIGHT = 480


def benchmark(
    scene: Scene,
    cameras: Iterable[Camera] | None = None,
    *,
    views: int = 4,
    width: int | None = None,
    height: int | None = None,
    seconds: float = 5,
    fps: float | None = None,
    near: float | None = None,
    backend: str = "auto",
    on_picture: Callable[[Array], object] | None = None,
) -> dict[str, Any]:
    """Frame time, memory and, on a Jetson, power and heat.

    It times `views` of the cameras, or of views found for the scene, 480 pixels high by default.
    With `fps` it finds the most splats that hold that rate, and times those.
    `on_picture` is given the picture of the first timed view.
    """
    check_scene(scene)
    count = views = whole_number("views", views)
    positive_number("seconds", seconds)
    if fps is not None:
        fps, count = positive_number("fps", fps), max(views, CANDIDATE_VIEWS)
    if width is None and height is None:
        height = _HEIGHT
    if cameras is None:
        cameras = find_cameras(scene, count, width=width, height=height, close_ups=bool(fps))
    timed = [camera.fitted(width, height) for camera in evenly_spaced(camera_list(cameras), count)]
    budget = {}
    if fps:
        timed, candidates = fullest(scene, timed, views), timed
        scene = largest_at_rate(scene, fps, timed, candidates, backend, near)
        budget = {"target_fps": fps, "max_splats": len(scene)}

    with Renderer(scene, backend, near=near) as renderer:
        measured = measure(renderer, timed, seconds)
        if on_picture:
            first = next(camera for camera, view in zip(timed, measured.views) if view.median_ms)
            on_picture(renderer.render(first))
    return {
        "version": __version__,
        "scene": scene.provenance.source,
        "splats": len(scene),
        "sh_degree": scene.sh_degree,
        "antialiased": scene.antialiased,
        "dilation": scene.dilation,
        **budget,
        **asdict(measured),
    }


def doctor(all_kernels: bool = False) -> dict[str, Any]:
    """Checks this machine. The result's "ok" says whether it passed; each failure has a fix."""
    from .checks import examine

    return examine(all_kernels)
