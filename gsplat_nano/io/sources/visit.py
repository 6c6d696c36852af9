"""What the many files of one scene share: open archives, connections, and a server's silence."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Callable, ContextManager, Hashable, Iterator, TypeVar

from ...errors import SplatWarning

_Resource = TypeVar("_Resource")


class Visit(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.files_in_use: set[Path] = set()  # of the cache
        self.silent_servers: dict[str, str] = {}  # why each did not answer
        self._resources: dict[Hashable, Any] = {}
        self._has_warned = False

    def kept(self, key: Hashable, opener: Callable[[], ContextManager[_Resource]]) -> _Resource:
        """Opened when it is first asked for, and closed when the visit ends."""
        if key not in self._resources:
            self._resources[key] = self.enter_context(opener())
        return self._resources[key]

    def warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(message, SplatWarning, stacklevel=2)


_current: ContextVar[Visit | None] = ContextVar("visit", default=None)


@contextmanager
def one_visit() -> Iterator[Visit]:
    """The visit that is under way in this thread, or else a new one."""
    if visit := _current.get():
        yield visit
        return
    with Visit() as visit:
        visit.callback(_current.reset, _current.set(visit))
        yield visit
