"""Runs the viewer until Ctrl-C, and says how to reach it."""

from __future__ import annotations

import importlib
import os
import shlex
import socket
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Callable, Sequence

from ..errors import SplatError

if TYPE_CHECKING:
    from ..scene import Scene
    from ..support.arrays import ArrayLike
    from ..views import Viewpoints


def require_websockets() -> None:
    """Call it before loading scenes, which may take long."""
    try:
        importlib.import_module("websockets.asyncio.server")
    except ImportError:
        raise SplatError("The viewer needs the `view` extra: pip install -U websockets") from None


def run_viewer(
    scenes: Sequence[Scene],
    views: Viewpoints,
    *,
    host: str,
    port: int,
    backend: str,
    background: ArrayLike,
    near: float | None,
    announce: Callable[[str], None],
    unit: float = 1.0,
) -> None:
    """`announce` is given each line that the user must read. See `ServedScenes` for the rest."""
    require_websockets()
    from .scenes import ServedScenes
    from .server import serving

    served = ServedScenes(scenes, views, backend, background, near, unit)
    with closing(served), serving(served, host, port) as listening, suppress(KeyboardInterrupt):
        announce(f"Open {listening._replace(host=_reached_as(host)).url}")
        if not listening.token:
            tunnel = f"{listening.port}:{host}:{listening.port}"
            announce(f"From another computer, first run: ssh -N -L {tunnel} {_login()}")
        announce("Ctrl-C stops the viewer.")
        while True:
            time.sleep(3600)


def _session_address() -> str | None:
    """The address that the user's SSH session came in on works, where a name may not resolve."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    return connection[2] if len(connection) == 4 else None


def _reached_as(host: str) -> str:
    """What another device calls a server that listens on `host`."""
    if host not in ("0.0.0.0", "::", ""):
        return host
    address = _session_address()
    if address and host != "::" and ":" not in address and not address.startswith("127."):
        return address
    return socket.gethostname()


def _login() -> str:
    user, machine = os.environ.get("USER"), _session_address() or socket.gethostname()
    return shlex.quote(f"{user}@{machine}" if user else machine)
