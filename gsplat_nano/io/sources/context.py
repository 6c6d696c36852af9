"""State that lasts while one scene is loaded, which may take hundreds of files.

They share open archives and connections, and a server that does not answer is tried only once.
"""

from __future__ import annotations

import warnings
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Callable, ContextManager, Hashable, Iterator, TypeVar

from ...errors import SplatWarning

_Resource = TypeVar("_Resource")


class LoadContext(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.files_in_use: set[Path] = set()  # which the cache must not evict
        self.unreachable_servers: dict[str, str] = {}  # the reason, by host
        self._resources: dict[Hashable, Any] = {}
        self._has_warned = False

    def open_once(
        self, key: Hashable, opener: Callable[[], ContextManager[_Resource]]
    ) -> _Resource:
        """Opened when it is first asked for, and closed when the load ends."""
        if key not in self._resources:
            self._resources[key] = self.enter_context(opener())
        return self._resources[key]

    def warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, SplatWarning, stacklevel=2)


_current: ContextVar[LoadContext | None] = ContextVar("load_context", default=None)


@contextmanager
def load_context() -> Iterator[LoadContext]:
    """The context of the load that this thread is doing, or else a new one."""
    if context := _current.get():
        yield context
        return
    with LoadContext() as context:
        context.callback(_current.reset, _current.set(context))
        yield context
