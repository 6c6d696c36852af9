from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from .. import __version__
from . import options
from .cameras import saved_cameras
from .outputs import refuse_to_overwrite
from .pictures import picture_path, write_picture

if TYPE_CHECKING:
    from ..camera import Camera
    from ..scene import Scene

_HEIGHT = 480


@click.command()
@click.argument("source", metavar="[SCENE]", required=False)
@options.cameras
@click.option(
    "--views",
    type=click.IntRange(1),
    default=4,
    show_default=True,
    help="How many cameras to take, evenly spread, or to find.",
)
@options.width
@options.height
@click.option(
    "--seconds", type=float, default=5, show_default=True, help="Of timing, after the warm-up."
)
@click.option("--fps", type=float, help="Find the most splats that hold this rate, and time those.")
@click.option("-o", "--output", help="A .png or .jpg file for the first timed view.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.backend
def bench(
    source: str | None,
    camera_source: str | None,
    views: int,
    width: int | None,
    height: int | None,
    seconds: float,
    fps: float | None,
    output: str | None,
    as_json: bool,
    backend: str,
) -> None:
    """Measures frame time, memory and, on a Jetson, power and heat.

    Frames are 480 pixels high unless a size is given. With no SCENE it draws the demo scene. Views
    that show almost nothing are listed, but not timed.

    \b
    Examples:
      gsplat-nano bench scene.ply
      gsplat-nano bench scene.ply --fps 30
      gsplat-nano bench scene.ply --cameras cameras.json --width 1920 --json
    """
    from ..arrays import positive_number
    from ..board.benchmark import measure
    from ..board.tables import bench_table
    from ..renderer import Renderer

    positive_number("--seconds", seconds)
    if fps is not None:
        positive_number("--fps", fps)
    if width is None and height is None:
        height = _HEIGHT
    picture = picture_path(output) if output else None
    if picture:
        refuse_to_overwrite(picture, source, camera_source)
    budget = {}
    if fps is None:
        scene, cameras = _scene_and_cameras(source, camera_source, views, width, height)
    else:
        from ..board.budget import CANDIDATE_VIEWS, fullest, largest_at_rate

        count = max(views, CANDIDATE_VIEWS)
        scene, among = _scene_and_cameras(
            source, camera_source, count, width, height, close_ups=True
        )
        cameras = fullest(scene, among, views)
        scene = largest_at_rate(scene, fps, cameras, among, backend)
        budget = {"target_fps": fps, "max_splats": len(scene)}

    with Renderer(scene, backend) as renderer:
        measured = measure(renderer, cameras, seconds)
        if picture:
            first = next(camera for camera, view in zip(cameras, measured.views) if view.median_ms)
            write_picture(renderer.render(first), picture)
    result = {
        "version": __version__,
        "scene": scene.provenance.source if source else "demo",
        "splats": len(scene),
        "sh_degree": scene.sh_degree,
        **budget,
        **asdict(measured),
    }
    click.echo(json.dumps(result, indent=2) if as_json else bench_table(result))


def _scene_and_cameras(
    source: str | None,
    camera_source: str | None,
    count: int,
    width: int | None,
    height: int | None,
    close_ups: bool = False,
) -> tuple[Scene, list[Camera]]:
    from ..arrays import spread
    from ..demo import demo_camera, demo_scene
    from ..formats import load
    from ..views import find_cameras

    if source is None:
        if camera_source:
            raise click.UsageError("--cameras needs the SCENE that they belong to.")
        return demo_scene(), [demo_camera().fitted(width, height)]
    saved = saved_cameras(source, camera_source)
    scene = load(source)
    cameras = saved or find_cameras(scene, count, width=width, height=height, close_ups=close_ups)
    return scene, [camera.fitted(width, height) for camera in spread(cameras, count)]
