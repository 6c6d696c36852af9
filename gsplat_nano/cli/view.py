from __future__ import annotations

import os
import time
from contextlib import closing, suppress

import click

from ..errors import SplatError
from . import options
from .cameras import saved_cameras, viewpoints
from .warm_up import starting_cuda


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
    """Shows scenes in any computer's or phone's browser.

    Every frame is drawn on this machine. Give several scenes to switch between them at one pose, or
    none for the demo scene.

    \b
    Examples:
      gsplat-nano view scene.ply
      gsplat-nano view scene.ply small.ply --port 9000
      gsplat-nano view scene.ply --cameras dataset/
    """
    try:
        from ..viewer.server import serving
    except ImportError as error:
        if not (error.name or "").startswith("websockets"):
            raise
        raise SplatError("The viewer needs the `view` extra: pip install -U websockets") from None
    from ..demo import demo_scene
    from ..formats import load
    from ..viewer.exhibit import Exhibit

    saved = saved_cameras(sources[0] if sources else None, camera_source, dataparser)
    with starting_cuda(backend):
        scenes = [load(source) for source in sources] or [demo_scene()]
        views = viewpoints(scenes[0], saved, up)
    exhibit = Exhibit(scenes, views, backend, background)
    with closing(exhibit), serving(exhibit, host, port) as listening, suppress(KeyboardInterrupt):
        click.echo(f"Open {listening._replace(host=_reached_as(host)).url}")
        if not listening.token:
            tunnel = f"{listening.port}:{host}:{listening.port}"
            click.echo(f"From another computer, first run: ssh -N -L {tunnel} {_login()}")
        click.echo("Ctrl-C stops the viewer.")
        while True:
            time.sleep(3600)


def _session_address() -> str | None:
    """The address that the user's SSH session came in on works, where a name may not resolve."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    return connection[2] if len(connection) == 4 else None


def _reached_as(host: str) -> str:
    """What another device calls a server that listens on `host`."""
    import socket

    if host not in ("0.0.0.0", "::", ""):
        return host
    address = _session_address()
    if address and host != "::" and ":" not in address and not address.startswith("127."):
        return address
    return socket.gethostname()


def _login() -> str:
    import shlex
    import socket

    user, machine = os.environ.get("USER"), _session_address() or socket.gethostname()
    return shlex.quote(f"{user}@{machine}" if user else machine)
