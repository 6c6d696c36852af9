"""Makes short, distinct labels for scenes and cameras, and sorts the cameras, for the page."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from os.path import commonprefix
from typing import Any, Callable, Sequence

from ..camera import Camera

_VISIBLE = 13  # characters that a phone has room for; the page may cut off the rest
_LONGEST_WORD = 8  # a shorter word is kept whole when the start of a label is removed


def scene_labels(sources: Sequence[str | None]) -> list[str]:
    """The files' names, with a folder wherever they are the same."""
    paths = [tuple(re.split(r"[/\\]", (source or "scene").rstrip("/\\"))) for source in sources]
    return distinct_labels(_by_group(paths, lambda path: path[-1:], _with_folders))


def distinct_labels(names: Sequence[str]) -> list[str]:
    """Labels that differ in their first few characters."""
    labels = _by_group(names, lambda name: name[:_VISIBLE], _without_common_start)
    seen: Counter[str] = Counter()
    for index, label in enumerate(labels):
        seen[label[:_VISIBLE]] += 1
        if seen[label[:_VISIBLE]] > 1:
            labels[index] = f"({index + 1}) {label}"
    return labels


def in_natural_order(cameras: Sequence[Camera]) -> list[Camera]:
    """Each numbered series of names counts up: 1, 2, 10. Other names keep their order."""
    series: dict[str, int] = {}

    def key(camera: Camera) -> tuple[int, list[Any]]:
        start, *rest = re.split(r"(\d{1,100})", camera.name or "")
        parts = [text if i % 2 else int(text) for i, text in enumerate(rest)]
        return series.setdefault(start, len(series)), parts

    return sorted(cameras, key=key)


def _by_group(
    items: Sequence[Any], key: Callable[[Any], Any], label: Callable[[list[Any]], list[str]]
) -> list[str]:
    """Calls `label` on each group of items that share a key, and keeps the items' order."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    labels = {shared: iter(label(group)) for shared, group in groups.items()}
    return [next(labels[key(item)]) for item in items]


def _with_folders(paths: list[tuple[str, ...]]) -> list[str]:
    """Leaves out the folders that all of the paths have."""
    shared = set.intersection(*(set(path[:-1]) for path in paths))
    folders = [[name for name in path[:-1] if name and name not in shared] for path in paths]
    return ["/".join([*own, *path[-1:]]) for own, path in zip(folders, paths)]


def _without_common_start(names: list[str]) -> list[str]:
    if len(set(names)) == 1:
        return names
    start = commonprefix(names)  # noqa: RUF071
    last_word = re.split(r"[\W_]", start)[-1] if start not in names else start
    cut = len(start) - min(len(last_word), _LONGEST_WORD)
    return [f"…{name[cut:]}" for name in names]
