"""Serves the page and its WebSocket on one port."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import logging
import socket
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from threading import Thread
from typing import Iterator, NamedTuple

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from ..errors import SplatError
from .access import LOOPBACK, refusal, token_for
from .protocol import MAX_MESSAGE_BYTES
from .scenes import ServedScenes
from .session import Session

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("rig", "gestures", "panels", "probe", "saving", "link", "memory", "main")
_WORKERS = 7  # each may hold a frame, however many pages are open

_log = logging.getLogger(__name__)
# Browsers open spare connections and drop them unused.
_log.addFilter(lambda record: "handshake failed" not in record.getMessage())


class Listening(NamedTuple):
    host: str
    port: int
    token: str | None

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}/{f'?token={self.token}' if self.token else ''}"


@contextmanager
def serving(scenes: ServedScenes, host: str = LOOPBACK, port: int = 0) -> Iterator[Listening]:
    """Runs the viewer in the background until the block ends. Port 0 takes any free port."""
    token = token_for(host)
    stop: Future[None] = Future()
    with _listener(host, port) as listener, ThreadPoolExecutor(_WORKERS) as workers:
        listening = Listening(host, listener.getsockname()[1], token)
        thread = Thread(target=asyncio.run, args=[_serve(listener, token, scenes, workers, stop)])
        thread.start()
        try:
            yield listening
        finally:
            stop.set_result(None)
            thread.join()


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SplatError(
            f"Cannot listen on {host} port {port}: {reason}. Choose another port or host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


async def _serve(
    listener: socket.socket,
    token: str | None,
    scenes: ServedScenes,
    workers: Executor,
    stop: Future[None],
) -> None:
    def route(connection: ServerConnection, request: Request) -> Response | None:
        if reason := refusal(request, token):
            return connection.respond(HTTPStatus.FORBIDDEN, f"{reason}\n")
        if request.path.partition("?")[0] != "/":
            return connection.respond(HTTPStatus.NOT_FOUND, "Not found.\n")
        return None if "Upgrade" in request.headers else _page()

    async with serve(
        lambda connection: Session(connection, scenes, workers).run(),
        sock=listener,
        process_request=route,
        compression=None,  # the frames are JPEG already
        max_size=MAX_MESSAGE_BYTES,
        open_timeout=3,
        close_timeout=1,
        logger=_log,
    ):
        await asyncio.wrap_future(stop)


def _page() -> Response:
    """One document, which may run no script but its own, load nothing, and not be framed."""
    html, style, *scripts = (
        (_PAGE / name).read_text(encoding="utf-8")
        for name in ("index.html", "style.css", *(f"{name}.js" for name in _SCRIPTS))
    )
    script = "\n".join(scripts)
    body = html.replace("/* style */", style).replace("/* script */", script).encode()
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
        "Connection": "close",
    }
    return Response(HTTPStatus.OK, "OK", Headers(headers), body)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
