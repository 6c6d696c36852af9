"""PlayCanvas's streamed SOG: a tree of regions, each stored at several levels of detail.

lod-meta.json gives each leaf of the tree, at each level, a run of rows in an ordinary SOG: a chunk.
"""

from __future__ import annotations

import io
import operator
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain
from typing import Any, Dict, Iterator, NamedTuple

import numpy as np

from ... import spec
from ...geometry.sh import coefficient_count
from ..sources import Source
from . import sog
from .neighbours import neighbour
from .stored import CUT_OFF, Batch, Stored, Unreadable, check_splat_limit

# Some exporters write this file and leave the entry "environment" null.
_USUAL_ENVIRONMENT = "environment.sog"
_MAX_LEVELS = 64

# Bytes a splat, and bytes for each of its SH coefficients. A board's GPU shares the memory.
_IN_THE_SCENE = (44, 12)
_IN_A_RENDERER = (144, 6)


class _Run(NamedTuple):
    chunk: str
    start: int
    stop: int


_Leaf = Dict[int, _Run]  # by level; 0 is the finest


class _Part(NamedTuple):
    name: str
    stored: Stored
    runs: list[_Run]


def is_streamed(meta: Any) -> bool:
    return isinstance(meta, dict) and "lodLevels" in meta


def read(meta: dict[str, Any], source: Source, max_degree: int, room: float) -> Stored:
    """The finest level that fits in `room` bytes, or else the coarsest, with the environment."""
    try:
        leaves = _leaves(meta)
        environment_name = meta.get("environment") and _relative_path(meta["environment"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unreadable(
            f"is a streamed SOG with a missing or wrong entry: {error!s:.100}. {CUT_OFF}"
        ) from None
    levels = sorted({level for leaf in leaves for level in leaf})
    if not levels:
        raise Unreadable("holds no splats.")

    @lru_cache(maxsize=None)
    def header(name: str) -> Stored:
        return _read_chunk(source, name)

    if not environment_name and source.optional_beside(_USUAL_ENVIRONMENT):
        environment_name = _USUAL_ENVIRONMENT
    environment = []
    if environment_name:
        environment = [_Run(environment_name, 0, header(environment_name).count)]

    counts = []
    for level in levels:
        runs = [leaf[_nearest_level(leaf, level)] for leaf in leaves]
        count = sum(run.stop - run.start for run in runs + environment)
        counts.append(count)
        # Lazily, so that a level which is too large is not downloaded.
        degrees = chain([0], (min(header(run.chunk).sh_degree or 0, max_degree) for run in runs))
        if count <= spec.MAX_SPLATS and all(_bytes_to_draw(count, d) <= room for d in degrees):
            break
    check_splat_limit(count)

    parts = [_Part(name, header(name), own) for name, own in _by_chunk(runs + environment).items()]
    for part in parts:
        _check_runs(part)
    first, largest = parts[0].stored, max(part.stored.count for part in parts)
    return Stored(
        f"{first.format}, streamed",
        count,
        max(header(run.chunk).sh_degree or 0 for run in runs),  # the environment's is ignored
        lambda degree: _batches(parts, degree),
        representation=first.representation,
        comments=first.comments,
        antialiased=first.antialiased,
        working_bytes=first.working_bytes * min(2, len(parts)) * largest // count,
        reduction=None if level == levels[0] else _describe_level(level, counts),
    )


def _leaves(meta: dict[str, Any]) -> list[_Leaf]:
    chunks = dict(enumerate(map(_relative_path, meta["filenames"])))
    leaves, nodes = [], [meta["tree"]]
    while nodes:
        node = nodes.pop()
        if not node.get("lods"):
            nodes += node.get("children") or []
            continue
        leaf = {}
        for level, entry in node["lods"].items():
            start, count = operator.index(entry["offset"]), operator.index(entry["count"])
            if min(start, count) < 0 or not 0 <= int(level) < _MAX_LEVELS:
                raise ValueError("a level, offset or count is out of range")
            if count:
                leaf[int(level)] = _Run(chunks[entry["file"]], start, start + count)
        if leaf:
            leaves.append(leaf)
    return leaves[::-1]


def _relative_path(name: str) -> str:
    path = re.sub(r"^\./", "", name.replace("\\", "/"))
    if not all(map(sog.FILE_NAME.fullmatch, path.split("/"))) or len(path) > 200:
        raise ValueError(f"{name!r:.50} is not a file in the same folder or below it")
    return path


def _nearest_level(leaf: _Leaf, level: int) -> int:
    """A leaf that lacks the level gives its nearest one, and the finer of two equally near."""
    return min(leaf, key=lambda own: (abs(own - level), own))


def _bytes_to_draw(count: int, degree: int) -> int:
    per_splat, per_coefficient = map(sum, zip(_IN_THE_SCENE, _IN_A_RENDERER))
    return count * (per_splat + per_coefficient * coefficient_count(degree))


def _describe_level(level: int, counts: list[int]) -> str:
    is_past_limit = counts[-2] > spec.MAX_SPLATS
    reason = "is past the limit of splats" if is_past_limit else "would leave too little memory"
    return (
        f"loaded level of detail {level}, with {counts[-1]:,} splats, and not the finest, with "
        f"{counts[0]:,}: a finer level {reason}"
    )


def _read_chunk(source: Source, name: str) -> Stored:
    found = neighbour(source, name)
    try:
        return sog.read_file(io.BytesIO(found.path.read_bytes()), found)
    except Unreadable as error:
        raise Unreadable(f"has a part, {name}, that {error}") from None


def _by_chunk(runs: list[_Run]) -> dict[str, list[_Run]]:
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.chunk].append(run)
    return {name: sorted(own) for name, own in grouped.items()}


def _check_runs(part: _Part) -> None:
    limits = [*(run.start for run in part.runs[1:]), part.stored.count]
    if any(run.stop > limit for run, limit in zip(part.runs, limits)):
        raise Unreadable(
            f"lists rows of {part.name} twice, or more than its {part.stored.count:,}. "
            "The files are not of one export: download or export them again."
        )


def _batches(parts: list[_Part], degree: int) -> Iterator[Batch]:
    """A thread decodes the images of the next chunk while those of this one become splats."""

    def started(part: _Part) -> Iterator[Batch]:
        batches = _listed_rows(part, degree)
        with np.errstate(all="ignore"):  # errstate is per thread; rows that overflow are dropped
            return chain([next(batches)], batches)

    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(started, parts[0])
        for part in parts[1:]:
            current, upcoming = upcoming.result(), pool.submit(started, part)
            yield from current
        yield from upcoming.result()


def _listed_rows(part: _Part, degree: int) -> Iterator[Batch]:
    is_listed = np.zeros(part.stored.count, bool)
    for run in part.runs:
        is_listed[run.start : run.stop] = True
    own_degree = min(degree, part.stored.sh_degree or 0)
    padding = ((0, 0), (0, coefficient_count(degree) - coefficient_count(own_degree)), (0, 0))
    try:
        for batch in part.stored.batches(own_degree):
            wanted, is_listed = np.split(is_listed, [len(batch.means)])
            columns = (values if wanted.all() else values[wanted] for values in batch[:5])
            means, scales, quats, opacities, sh = columns
            sh = sh if own_degree == degree else np.pad(sh, padding)
            yield Batch(means, scales, quats, opacities, sh)
    except Unreadable as error:
        raise Unreadable(f"has a part, {part.name}, that {error}") from None
