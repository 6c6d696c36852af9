from __future__ import annotations

import json

import click

from .. import options
from ..cameras import find_saved, viewpoints
from ..outputs import check_picture_output


@click.command()
@click.argument("source", metavar="[SCENE]", required=False)
@options.cameras
@options.calibration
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
@options.antialias("On by default only with --fps.")
@click.option(
    "--seconds", type=float, default=5, show_default=True, help="Of timing, after the warm-up."
)
@click.option("--fps", type=float, help="Hold this rate, and report the detail that it allows.")
@click.option("-o", "--output", help="A .png or .jpg file for the first timed view.")
@options.as_json
@options.backend
def bench(
    source: str | None,
    camera_source: str | None,
    calibration: str | None,
    dataparser: str | None,
    views: int,
    width: int | None,
    height: int | None,
    near: float | None,
    antialias: bool | None,
    seconds: float,
    fps: float | None,
    output: str | None,
    as_json: bool,
    backend: str,
) -> None:
    """Measures frame time, memory and, on a Jetson, power and heat.

    Frames are 480 pixels high unless a size or a calibration is given. With no SCENE it draws the
    demo scene. Views that show almost nothing are listed, but not timed.

    \b
    Examples:
      gsplat-nano bench scene.ply
      gsplat-nano bench scene.ply --fps 30
      gsplat-nano bench scene.ply --cameras cameras.json --width 1920 --json
    """
    from ...backends.cuda.startup import starting_cuda
    from ...board.reports import benchmark
    from ...board.tables import bench_table
    from ...demo import demo_scene
    from ...io.images import save_image
    from ...io.scenes import load
    from ...support.arrays import positive_number

    positive_number("--seconds", seconds)
    if fps is not None:
        positive_number("--fps", fps)
    saved = find_saved(source, camera_source, dataparser, calibration)
    check_picture_output(output, saved.cameras, source, camera_source, calibration)

    with starting_cuda(backend):
        cameras, (scene,) = saved.in_dataset_units(demo_scene() if source is None else load(source))
    if saved.lens:
        cameras = cameras or viewpoints(scene, [], None, views, lens=saved.lens).cameras
        height = height or (None if width else saved.lens.height)
    result = benchmark(
        scene,
        cameras or None,
        views=views,
        width=width,
        height=height,
        seconds=seconds,
        fps=fps,
        near=near,
        antialias=antialias,
        backend=backend,
        on_picture=(lambda picture: save_image(picture, output)) if output else None,
    )
    if source is None:
        result["scene"] = "demo"
    click.echo(json.dumps(result, indent=2) if as_json else bench_table(result))
