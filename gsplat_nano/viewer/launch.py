"""Starts and stops the viewer, and says how to reach it."""

from __future__ import annotations

import atexit
import importlib
import numbers
import os
import shlex
import socket
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from html import escape
from threading import Event, Thread
from typing import TYPE_CHECKING, Callable, Iterable

from ..camera import Camera, camera_list
from ..demo import demo_scene
from ..errors import SplatError
from ..io.cameras.saved import saved_cameras
from ..io.scenes import load
from ..io.sources import SourceLike
from ..scene import Scene, scene_list
from ..support.arrays import ArrayLike
from ..support.ipython import is_ipython_running
from ..views import find_viewpoints, viewpoints_of

if TYPE_CHECKING:
    from .scenes import ServedScenes
    from .server import Listening

_USUAL_PORT = 8080
_FOUND_VIEWS = 8


def view(
    *scenes: Scene | SourceLike,
    cameras: Iterable[Camera] | None = None,
    up: ArrayLike = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    background: ArrayLike = (0, 0, 0),
    near: float | None = None,
    antialias: bool = True,
    backend: str = "auto",
    block: bool | None = None,
) -> Viewer:
    """Shows scenes or their files in a browser, one at a time. With none, the demo scene.

    It prints the address. With `block` it serves until Ctrl-C, and without it returns at once.
    By default it blocks, except in IPython or a notebook.
    `port` is by default 8080, or any that is free if that one is taken.
    Without `antialias`, each scene is drawn with its trainer's filter.
    """
    require_websockets()
    from .scenes import ServedScenes

    if not (port is None or (isinstance(port, numbers.Integral) and 0 <= port <= 65535)):
        raise SplatError(f"port must be a whole number from 0 to 65535, not {port!r}.")
    known = [] if cameras is None else camera_list(cameras)
    if not known and scenes and isinstance(scenes[0], (str, os.PathLike)):
        known = saved_cameras(scenes[0])
    loaded = [load(each) if isinstance(each, (str, os.PathLike)) else each for each in scenes]
    shown = scene_list(loaded or [demo_scene()])  # type: ignore[arg-type]
    if known:
        views = viewpoints_of(shown[0], known, up)
    else:
        views = find_viewpoints(shown[0], _FOUND_VIEWS, up)
    served = ServedScenes(shown, views, backend, background, near, antialias=bool(antialias))
    viewer = Viewer(served, host, port)
    should_block = not is_ipython_running() if block is None else block
    viewer.announce(lambda line: print(line, flush=True), then_wait=should_block)
    return viewer


class Viewer:
    """A running viewer, as `view` gives it. It ends with `close`, a `with` block or the program."""

    def __init__(self, scenes: ServedScenes, host: str, port: int | None) -> None:
        self._stop = Event()
        started: Future[Listening] = Future()
        # The server's threads inherit `daemon`, so they do not keep a finished program alive.
        self._thread = Thread(target=self._serve, args=(scenes, host, port, started), daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            self._listening = started.result()
        except BaseException:
            self.close()
            raise

    @property
    def url(self) -> str:
        """The address to open, with its token if it has one."""
        return self._listening._replace(host=_reached_as(self._listening.host)).url

    def announce(self, say: Callable[[str], object], then_wait: bool) -> None:
        """Gives `say` each line that the user must read."""
        host, port, token = self._listening
        with suppress(KeyboardInterrupt):
            say(f"Open {self.url}")
            if not token:
                say(f"From another computer, first run: ssh -N -L {port}:{host}:{port} {_login()}")
            if not then_wait:
                return
            say("Ctrl-C stops the viewer.")
            self.wait()
        self.close()

    def wait(self) -> None:
        """Serves until Ctrl-C, or until another thread closes it."""
        with suppress(KeyboardInterrupt):
            self._stop.wait()
        self.close()

    def close(self) -> None:
        """Frees the port and the GPU."""
        self._stop.set()
        self._thread.join()
        atexit.unregister(self.close)

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "<Viewer: closed>" if self._stop.is_set() else f"<Viewer: {self.url}>"

    def _repr_html_(self) -> str | None:
        link = f'<a href="{escape(self.url)}" target="_blank" rel="noreferrer">Open the viewer</a>'
        return None if self._stop.is_set() else link

    def _serve(
        self, scenes: ServedScenes, host: str, port: int | None, started: Future[Listening]
    ) -> None:
        with closing(scenes), ExitStack() as stack:
            try:
                started.set_result(_listen(stack, scenes, host, port))
            except Exception as error:  # raised in the thread that waits for the start
                started.set_exception(error)
            self._stop.wait()


def _listen(stack: ExitStack, scenes: ServedScenes, host: str, port: int | None) -> Listening:
    from .server import serving

    if port is None:
        with suppress(SplatError):
            return stack.enter_context(serving(scenes, host, _USUAL_PORT))
    return stack.enter_context(serving(scenes, host, int(port or 0)))


def require_websockets() -> None:
    """Call it before loading scenes, which may take long."""
    try:
        importlib.import_module("websockets.asyncio.server")
    except ImportError:
        raise SplatError("The viewer needs the `view` extra: pip install -U websockets") from None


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
