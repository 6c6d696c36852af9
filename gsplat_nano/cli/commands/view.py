from __future__ import annotations

import click

from .. import options
from ..cameras import find_saved, viewpoints


@click.command()
@click.argument("sources", metavar="[SCENE]...", nargs=-1)
@options.cameras
@options.calibration
@options.dataparser
@options.up
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="8080; 0 picks one.")
@click.option(
    "--host",
    default="127.0.0.1",
    help="Where to listen. Any but 127.0.0.1, the default, adds a token to the address.",
)
@options.background
@options.near
@options.antialias("On by default.")
@options.backend
def view(
    sources: tuple[str, ...],
    camera_source: str | None,
    calibration: str | None,
    dataparser: str | None,
    up: tuple[float, ...] | None,
    port: int,
    host: str,
    background: tuple[float, ...],
    near: float | None,
    antialias: bool | None,
    backend: str,
) -> None:
    """Shows scenes in any computer's or phone's browser.

    Every frame is drawn on this machine. Give several scenes to switch between them at one pose, or
    none for the demo scene.

    \b
    Examples:
      gsplat-nano view scene.ply
      gsplat-nano view scene.ply small.ply --port 9000
      gsplat-nano view scene.ply --cameras dataset/
    """
    from ...backends.cuda.startup import starting_cuda
    from ...demo import demo_scene
    from ...io.scenes import load
    from ...viewer.launch import Viewer, require_websockets

    require_websockets()
    from ...viewer.scenes import ServedScenes

    saved = find_saved(sources[0] if sources else None, camera_source, dataparser, calibration)
    with starting_cuda(backend):
        scenes = [load(source) for source in sources] or [demo_scene()]
        cameras, scenes = saved.in_dataset_units(*scenes)
        views = viewpoints(scenes[0], cameras, up, lens=saved.lens)
    antialias = saved.is_antialiased(antialias, by_default=True)
    served = ServedScenes(scenes, views, backend, background, near, saved.unit, antialias)
    Viewer(served, host, port).announce(click.echo, then_wait=True)
