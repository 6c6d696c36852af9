"""Work in other threads, on a stream that is too long to hold."""

from __future__ import annotations

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Iterable, Iterator, TypeVar

_MAX_THREADS = 16  # each holds an item

_Result = TypeVar("_Result")


def map_in_threads(
    work: Callable[..., _Result],
    arguments: Iterable[tuple[Any, ...]],
    most_threads: int = _MAX_THREADS,
) -> Iterator[_Result]:
    """The results in order. Unlike `Executor.map`, it reads ahead by only one item a thread."""
    threads = min(os.cpu_count() or 1, most_threads)
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for each in arguments:
            pending.append(pool.submit(work, *each))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
