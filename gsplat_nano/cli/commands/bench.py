from __future__ import annotations

import json
from dataclasses import asdict

import click

from ... import __version__
from .. import options
from ..cameras import find_saved
from ..outputs import check_picture_output
from ..pictures import write_picture

_HEIGHT = 480


@click.command()
@click.argument("source", metavar="[SCENE]", required=False)
@options.cameras
@options.dataparser
@click.option(
    "--views",
    type=options.COUNT,
    default=4,
    show_default=True,
    help="How many cameras to take, evenly spread, or to find.",
)
@options.width
@options.height
@options.near
@click.option(
    "--seconds", type=float, default=5, show_default=True, help="Of timing, after the warm-up."
)
@click.option("--fps", type=float, help="Find the most splats that hold this rate, and time those.")
@click.option("-o", "--output", help="A .png or .jpg file for the first timed view.")
@options.as_json
@options.backend
def bench(
    source: str | None,
    camera_source: str | None,
    dataparser: str | None,
    views: int,
    width: int | None,
    height: int | None,
    near: float | None,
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
    from ...backends.cuda.startup import starting_cuda
    from ...board.benchmark import measure
    from ...board.tables import bench_table
    from ...demo import demo_scene
    from ...io.scenes import load
    from ...renderer import Renderer
    from ...shrink.frame_budget import CANDIDATE_VIEWS, fullest, largest_at_rate
    from ...support.arrays import evenly_spaced, positive_number
    from ...views import find_cameras

    positive_number("--seconds", seconds)
    if fps is not None:
        positive_number("--fps", fps)
    if width is None and height is None:
        height = _HEIGHT
    saved = find_saved(source, camera_source, dataparser)
    check_picture_output(output, saved.cameras, source, camera_source)

    count = max(views, CANDIDATE_VIEWS) if fps else views
    with starting_cuda(backend):
        cameras, (scene,) = saved.in_dataset_units(demo_scene() if source is None else load(source))
        cameras = cameras or find_cameras(
            scene, count, width=width, height=height, close_ups=bool(fps)
        )
    cameras = [camera.fitted(width, height) for camera in evenly_spaced(cameras, count)]
    budget = {}
    if fps:
        cameras, among = fullest(scene, cameras, views), cameras
        scene = largest_at_rate(scene, fps, cameras, among, backend, near)
        budget = {"target_fps": fps, "max_splats": len(scene)}

    with Renderer(scene, backend, near=near) as renderer:
        measured = measure(renderer, cameras, seconds)
        if output:
            first = next(camera for camera, view in zip(cameras, measured.views) if view.median_ms)
            write_picture(renderer.render(first), output)
    result = {
        "version": __version__,
        "scene": scene.provenance.source if source else "demo",
        "splats": len(scene),
        "sh_degree": scene.sh_degree,
        **budget,
        **asdict(measured),
    }
    click.echo(json.dumps(result, indent=2) if as_json else bench_table(result))
