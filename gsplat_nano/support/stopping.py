"""Lets long work in a thread be given up, once its result is no longer wanted."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Callable, TypeVar

_Result = TypeVar("_Result")
_is_wanted: ContextVar[Callable[[], bool] | None] = ContextVar("is_wanted", default=None)


class _UnwantedError(Exception):
    pass


def while_wanted(is_wanted: Callable[[], bool], work: Callable[[], _Result]) -> _Result | None:
    """The result of `work`, or None if it was stopped."""
    token = _is_wanted.set(is_wanted)
    try:
        return work()
    except _UnwantedError:
        return None
    finally:
        _is_wanted.reset(token)


def stop_if_unwanted() -> None:
    """Marks a place where work may stop. Outside `while_wanted` it does nothing."""
    if (is_wanted := _is_wanted.get()) and not is_wanted():
        raise _UnwantedError
