"""Serves one page's WebSocket connection.

While the view moves, the page gets drafts: small JPEG frames of its newest view. Once the view
stops, it gets one sharp frame at full resolution.

The page has a Pacer with no splats to give up. It lowers the resolution for the work that no
renderer paces: encoding, the link, and drawing a scene that has no levels of detail.
"""

from __future__ import annotations

import asyncio
from collections import deque
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, Awaitable, Callable, NamedTuple, TypeVar

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from ..backends.pacing import Pacer
from ..camera import Camera
from ..errors import SplatError
from ..support.stopping import while_wanted
from .protocol import Packet, View, read_message
from .renderers import DRAFT_FPS
from .scenes import DRAFT, SHARP, Drawing, ServedScenes

_REST_SECONDS = 0.15
_LEAST_EFFORT = 6500  # about 256x144 pixels
_MAX_UNSHOWN = 3  # frames sent but not confirmed; more would only queue in a slow link
# Every request of these kinds is answered. Of any other kind, only the newest is.
_SAVES = ("png", "pose")
_MAX_WAITING_SAVES = 8

_Result = TypeVar("_Result")
_Step = Callable[[], Awaitable[None]]


class _Draft(NamedTuple):
    view: View
    drawing: Drawing
    seconds: float  # of drawing that was not paced


class _Sent(NamedTuple):
    when: float
    drawn: Camera | None  # a draft's, at the size that was sent
    seconds: float  # in the slower of drawing and encoding


class Session:
    """Each step repeats in a task of its own, so that none waits for a slow one."""

    def __init__(
        self, connection: ServerConnection, scenes: ServedScenes, workers: Executor
    ) -> None:
        self._connection, self._scenes, self._workers = connection, scenes, workers
        self._pacer = Pacer(DRAFT_FPS, leaves=0)
        self._pacer.least_effort = _LEAST_EFFORT
        self._newest: View
        self._delivered: View
        self._moved_at = 0.0
        self._has_moved, self._was_shown, self._needs_sharp_frame = (
            asyncio.Event() for _ in range(3)
        )
        self._unshown: deque[_Sent] = deque()
        self._drafts: asyncio.Queue[_Draft] = asyncio.Queue()
        self._handlers = {
            "visit": scenes.visit,
            "photograph": scenes.photograph,
            "probe": scenes.probe,
            "png": scenes.png,
            "pose": scenes.pose,
        }
        self._requests: dict[str, asyncio.Queue[dict[str, Any]]] = {
            kind: asyncio.Queue(_MAX_WAITING_SAVES if kind in _SAVES else 1)
            for kind in self._handlers
        }

    async def run(self) -> None:
        """When the page closes, whatever has not begun is dropped."""
        steps: list[_Step] = [self._listen, self._draft, self._deliver, self._sharpen]
        steps += [partial(self._answer, kind) for kind in self._handlers]
        with suppress(ConnectionClosed):
            await self._send(self._scenes.greeting)
            tasks = [asyncio.ensure_future(self._repeat(step)) for step in steps]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    async def _repeat(self, step: _Step) -> None:
        while True:
            try:
                await step()
            except (SplatError, MemoryError) as error:
                await self._send(_error(error))

    async def _listen(self) -> None:
        """Reads one message. It never waits for drawing, so it always sees the newest view."""
        message = read_message(await self._connection.recv())
        kind = str(message.get("kind"))
        if kind == "view":
            self._newest, self._moved_at = self._scenes.view_of(message), perf_counter()
            self._has_moved.set()
        elif kind == "ping":
            await self._send(Packet({"kind": "pong"}))
        elif kind in self._requests:
            await self._enqueue(kind, message)
        elif kind != "shown":
            raise SplatError(f"kind must be view, shown, ping, {', '.join(self._requests)}.")
        elif self._unshown:
            when, drawn, seconds = self._unshown.popleft()
            if drawn:
                on_the_link = (perf_counter() - when) / _MAX_UNSHOWN
                self._pacer.record(max(seconds, on_the_link), drawn, splats=0)
            self._was_shown.set()

    async def _enqueue(self, kind: str, message: dict[str, Any]) -> None:
        waiting = self._requests[kind]
        if waiting.full() and kind in _SAVES:
            refusal = SplatError(f"Not saved: {_MAX_WAITING_SAVES} files are already waiting.")
            await self._send(_error(refusal, about=kind))
            return
        if waiting.full():
            waiting.get_nowait()
        waiting.put_nowait(message)

    async def _draft(self) -> None:
        """Draws the newest view at a size that keeps the pace, while the last draft is encoded."""
        await self._has_moved.wait()
        while len(self._unshown) >= _MAX_UNSHOWN - 1:  # one more may be in the encoder
            self._was_shown.clear()
            await self._was_shown.wait()
        self._has_moved.clear()
        view = self._newest
        reduced = view._replace(camera=self._pacer.reduced(view.camera))
        drawing, seconds = await self._timed(lambda: self._scenes.draw(reduced, is_draft=True))
        await self._drafts.join()
        self._drafts.put_nowait(_Draft(view, drawing, 0 if drawing.is_paced else seconds))

    async def _deliver(self) -> None:
        view, drawing, seconds = await self._drafts.get()
        try:
            packet, encoding = await self._timed(lambda: drawing.packed(DRAFT, sharp=False))
            drawn = view.camera.resized(drawing.values.shape[1])
            self._unshown.append(_Sent(perf_counter(), drawn, max(seconds, encoding)))
            await self._send(packet)
        finally:
            self._drafts.task_done()
        self._delivered = view
        self._needs_sharp_frame.set()

    async def _sharpen(self) -> None:
        """Draws the view at full resolution once it stops. Drafts do not wait for this."""
        await self._needs_sharp_frame.wait()
        while (wait := self._moved_at + _REST_SECONDS - perf_counter()) > 0:
            await asyncio.sleep(wait)
        self._needs_sharp_frame.clear()
        if (view := self._delivered) is not self._newest:
            return

        def draw() -> Packet:
            return self._scenes.draw(view).packed(SHARP, sharp=True)

        # On a CPU it takes seconds, which the drafts and the next sharp frame would lose.
        packet, _ = await self._timed(lambda: while_wanted(lambda: view is self._newest, draw))
        if packet and view is self._newest:
            self._unshown.append(_Sent(perf_counter(), None, 0))
            await self._send(packet)

    async def _answer(self, kind: str) -> None:
        message = await self._requests[kind].get()
        try:
            packet, _ = await self._timed(lambda: self._handlers[kind](message))
        except (SplatError, MemoryError) as error:
            packet = _error(error, about=kind, index=message.get("index"))
        await self._send(packet)

    async def _timed(self, work: Callable[[], _Result]) -> tuple[_Result, float]:
        started = perf_counter()
        result = await asyncio.get_running_loop().run_in_executor(self._workers, work)
        return result, perf_counter() - started

    async def _send(self, packet: Packet) -> None:
        await self._connection.send(packet.encode())


def _error(error: Exception, **fields: Any) -> Packet:
    return Packet({"kind": "error", "text": str(error) or "Out of memory.", **fields})
