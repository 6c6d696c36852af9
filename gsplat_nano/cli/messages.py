"""What the commands print beside their results."""

from __future__ import annotations

import warnings
from typing import Any, Iterable, NoReturn

import click

from ..errors import SplatWarning

_INTERRUPTED = 130  # the exit status that shells give to Ctrl-C


def one_line(message: str) -> str:
    """Messages quote files, whose control characters must not reach the terminal."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(message.splitlines()))


def warn(message: str) -> None:
    warnings.warn(message, SplatWarning, stacklevel=2)


def exit_as_interrupted(what_was_kept: str) -> NoReturn:
    warn(f"Interrupted. {what_was_kept}")
    raise click.exceptions.Exit(_INTERRUPTED)


def progress(total: int, unit: str, items: Iterable[Any] | None = None) -> Any:
    """A bar on a terminal, once the work has proved long. Iterate over it, or `update` it."""
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, leave=False, disable=None, delay=0.5)
