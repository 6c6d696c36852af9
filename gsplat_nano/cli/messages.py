"""What the commands print beside their results."""

from __future__ import annotations

import warnings
from typing import Iterable, Iterator, TypeVar

from ..errors import SplatWarning

_Item = TypeVar("_Item")


def one_line(message: str) -> str:
    """Messages quote files, whose control characters must not reach the terminal."""
    return "".join(c if c.isprintable() else "?" for c in " ".join(message.splitlines()))


def warn(message: str) -> None:
    warnings.warn(message, SplatWarning, stacklevel=2)


def with_progress(items: Iterable[_Item], total: int, unit: str) -> Iterator[_Item]:
    """Shows a bar on a terminal, once the work has proved long."""
    from tqdm import tqdm

    return iter(tqdm(items, total=total, unit=unit, disable=None, delay=0.5))
