"""What the `bench` and `doctor` commands report, as the dicts that they print with --json."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Callable, Iterable

from .. import __version__
from ..camera import Camera, camera_list
from ..renderer import Renderer
from ..scene import Scene, check_scene
from ..support.arrays import Array, evenly_spaced, positive_number, whole_number
from ..views import find_cameras
from .benchmark import measure
from .fixed_rate import measure_at_rate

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
    antialias: bool | None = None,
    backend: str = "auto",
    on_picture: Callable[[Array], object] | None = None,
) -> dict[str, Any]:
    """Frame time, memory and, on a Jetson, power and heat.

    It times `views` of the cameras, or of views found for the scene, 480 pixels high by default.
    With `fps` it times `Renderer(scene, fps=fps)` on a moving camera, and scores its pictures.
    `antialias` is on by default only then.
    `on_picture` is given the picture of the first timed view.
    """
    check_scene(scene)
    views = whole_number("views", views)
    positive_number("seconds", seconds)
    if fps is not None:
        fps = positive_number("fps", fps)
    if width is None and height is None:
        height = _HEIGHT
    if cameras is None:
        cameras = find_cameras(scene, views, width=width, height=height)
    timed = [camera.fitted(width, height) for camera in evenly_spaced(camera_list(cameras), views)]
    if antialias or (fps and antialias is None):
        scene = scene.with_antialiasing()

    if fps:
        results = measure_at_rate(scene, timed, fps, seconds, backend, near, on_picture)
    else:
        with Renderer(scene, backend, near=near) as renderer:
            measured = measure(renderer, timed, seconds)
            if on_picture:
                first = next(c for c, view in zip(timed, measured.views) if view.median_ms)
                on_picture(renderer.render(first))
        results = asdict(measured)
    return {
        "version": __version__,
        "scene": scene.provenance.source,
        "splats": len(scene),
        "sh_degree": scene.sh_degree,
        "antialiased": scene.antialiased,
        "dilation": scene.dilation,
        **results,
    }


def doctor(all_kernels: bool = False) -> dict[str, Any]:
    """Checks this machine. The result's "ok" says whether it passed; each failure has a fix."""
    from .checks import examine

    return examine(all_kernels)
