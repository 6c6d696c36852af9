from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .. import options
from ..cameras import find_saved, seen_through
from ..messages import exit_as_interrupted, progress
from ..outputs import check_picture_output, check_scene_output
from ..results import save_result

if TYPE_CHECKING:
    from ...camera import Camera
    from ...scene import Scene

_TIMING_SECONDS = 0.2
_CPU_VIEWS = 4  # each takes seconds


@click.command()
@click.argument("source", metavar="SCENE")
@options.scene_output
@options.splats
@options.cameras
@options.calibration
@options.dataparser
@options.up
@click.option("--seconds", type=float, default=120, show_default=True, help="Of fitting, at most.")
@options.sheet
@options.as_json
def simplify(
    source: str,
    output: Path,
    splats: int,
    camera_source: str | None,
    calibration: str | None,
    dataparser: str | None,
    up: tuple[float, ...] | None,
    seconds: float,
    sheet: str | None,
    as_json: bool,
) -> None:
    """Makes a small scene that looks like a large one.

    Splats are merged, and a GPU then fits them to the full scene's pictures. The detail goes where
    the cameras look: --cameras, or those saved with the scene, or else views found for it. Ctrl-C
    while fitting saves the best result so far.

    \b
    Examples:
      gsplat-nano simplify scene.ply --splats 50000 -o small.ply
      gsplat-nano simplify scene.ply --cameras cameras.json -o small.ply --sheet sheet.jpg
    """
    from ...backends.cuda.startup import starting_cuda
    from ...io.images import save_image
    from ...io.photographs import shrunk
    from ...io.scenes import load
    from ...io.scenes.writing import check_writable
    from ...quality.comparison import compare
    from ...shrink import simplifying
    from ...shrink.views import ChosenViews, choose_views
    from ...support.arrays import evenly_spaced
    from ...training.loop import Interrupted

    check_scene_output(output, source, camera_source, calibration)
    cameras, _, lens, _ = find_saved(source, camera_source, dataparser, calibration, bool(up))
    check_picture_output(sheet, cameras, source, camera_source, calibration)

    with starting_cuda():
        scene = load(source)
    check_writable(scene, output)
    if up:
        scene = scene.with_up(up)
    views = choose_views(scene, cameras or None, up)
    if lens:  # found views get it too, with no more pixels than `choose_views` allowed
        lens = shrunk(lens, max(max(camera.width, camera.height) for camera in views.fitted))
        views = ChosenViews(seen_through(lens, views.fitted), seen_through(lens, views.held_out))
    try:
        with progress(simplifying.STEPS, "step") as bar:
            small = simplifying.simplify(scene, splats, views, seconds, progress=bar.update)
    except Interrupted as interruption:
        save_result(interruption.scene, output)
        exit_as_interrupted(f"{output} holds the best result so far.")
    was = "as the scene had" if small is scene else f"from {len(scene):,}"
    small = save_result(small, output)
    if not as_json:
        click.echo(f"Wrote {output}: {len(small):,} splats, {was}.")

    (backend, before), (_, after) = (_frame_time(each, views.held_out) for each in (scene, small))
    judged = views.held_out if backend == "cuda" else evenly_spaced(views.held_out, _CPU_VIEWS)
    scores = compare(small, scene, judged)
    if sheet:
        save_image(scores.sheet(), sheet)
    if as_json:
        report = {"output": str(output), "splats": len(small), "splats_before": len(scene)}
        report.update(backend=backend, frame_ms=after, frame_ms_before=before)
        click.echo(json.dumps({**report, "held_out": scores.as_dict()}, indent=2))
    else:
        click.echo(f"On {len(judged)} views that it was not made for: {scores}.")
        click.echo(f"Frame time: {before:.2f} ms before, {after:.2f} ms after, drawn by {backend}.")


def _frame_time(scene: Scene, cameras: list[Camera]) -> tuple[str, float]:
    from ...quality.timing import view_times
    from ...renderer import Renderer

    with Renderer(scene) as renderer:
        timed = cameras if renderer.backend == "cuda" else cameras[:1]
        return renderer.backend, float(view_times(renderer, timed, _TIMING_SECONDS).mean())
