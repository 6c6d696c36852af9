from __future__ import annotations

import os
import time
from contextlib import closing, suppress

import click

from ..errors import SplatError
from . import options
from .cameras import saved_cameras, viewpoints


@click.command()
@click.argument("sources", metavar="[SCENE]...", nargs=-1)
@options.cameras
@options.dataparser
@options.up
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="8080; 0 picks one.")
@click.option(
    "--host",
    default="127.0.0.1",
    help="Where to listen. Any but 127.0.0.1, the default, adds a token to the address.",
)
@options.background
@options.backend
def view(
    sources: tuple[str, ...],
    camera_source: str | None,
    dataparser: str | None,
    up: tuple[float, ...] | None,
    port: int,
    host: str,
    background: tuple[float, ...],
    backend: str,
) -> None:
    """Shows scenes in a browser, with every frame drawn on this machine.

    Give several to switch between them at one pose, or none for the demo scene.

    \b
    Examples:
      gsplat-nano view scene.ply
      gsplat-nano view scene.ply small.ply --port 9000
      gsplat-nano view scene.ply --cameras dataset/
    """
    if camera_source and not sources:
        raise click.UsageError("--cameras needs the SCENE that they belong to.")
    try:
        from ..viewer.server import serving
    except ImportError as error:
        if not (error.name or "").startswith("websockets"):
            raise
        raise SplatError("The viewer needs the `view` extra: pip install -U websockets") from None
    from ..demo import demo_camera, demo_scene
    from ..formats import load
    from ..viewer.exhibit import Exhibit

    saved = saved_cameras(sources[0], camera_source, dataparser) if sources else [demo_camera()]
    scenes = [load(source) for source in sources] or [demo_scene()]
    exhibit = Exhibit(scenes, viewpoints(scenes[0], saved, up), backend, background)
    with closing(exhibit), serving(exhibit, host, port) as listening, suppress(KeyboardInterrupt):
        click.echo(f"Open {listening.url}")
        if not listening.token:
            tunnel = f"{listening.port}:{host}:{listening.port}"
            click.echo(f"From another computer, first run: ssh -N -L {tunnel} {_login()}")
        click.echo("Ctrl-C stops the viewer.")
        while True:
            time.sleep(3600)


def _login() -> str:
    """By the address that the user's own SSH session came in on, which is known to work."""
    import shlex
    import socket

    connection = os.environ.get("SSH_CONNECTION", "").split()
    machine = connection[2] if len(connection) == 4 else socket.gethostname()
    user = os.environ.get("USER")
    return shlex.quote(f"{user}@{machine}" if user else machine)
