"""What every format's reader returns: the header's values, and the splats in batches."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Callable, Iterator, Mapping, NamedTuple

import numpy as np

from ... import spec
from ...camera import Camera
from ...motion import Motion
from ...support.arrays import Array
from .comments import Tags

CUT_OFF = "It is cut off or damaged: download or export it again."

# A scene that can open at less detail may take this share of the free memory, with its renderer.
# The rest is for CUDA itself, the frames, and the caller's own work.
SHARE_OF_MEMORY = 0.5

# Real captures take 8 bytes a splat or more in the tightest format.
_MAX_SPLATS_PER_BYTE = 4
_ALWAYS_PLAUSIBLE_COUNT = 500_000


class Unreadable(Exception):
    """Why a file cannot be loaded, worded to follow the file's name."""


class UnusableLevels(Exception):
    """Why the splats must open without their levels of detail, worded to follow "since"."""


class Batch(NamedTuple):
    """Activated values, not yet checked."""

    means: Array
    scales: Array
    quats: Array  # of any length
    opacities: Array
    appearance: Array  # (N, 3) RGB, or (N, coefficients, 3) SH
    blank: Array | None = None  # the rows whose stored bytes are all zero
    motion: Motion | None = None
    extras: Mapping[str, Array] | None = None  # a column that is left out is zero in these rows
    padding: Array | None = None  # the rows that stand for no splat
    is_final: bool = False  # these were a Scene's own values, and are not to be adjusted again


class Tree(NamedTuple):
    """The arrays of a Hierarchy that are not its inner nodes' splats."""

    errors: Array
    radii: Array
    first_child: Array
    children: Array


class Levels(NamedTuple):
    """A prepared file's levels of detail, not yet read."""

    inner_count: int
    inner_batches: Callable[[int], Iterator[Batch]]
    read_tree: Callable[[], Tree]
    # The splats, the inner nodes and the tree, each mapped whole. None if they cannot be.
    mapped: Callable[[], tuple[Batch, Batch, Tree] | None] = lambda: None


@dataclass(frozen=True)
class Stored:
    """A file whose header has been read and whose body has not."""

    format: str
    count: int
    sh_degree: int | None  # None for plain RGB
    batches: Callable[[int], Iterator[Batch]]  # takes the SH degree to decode
    representation: str = "3dgs"
    comments: tuple[str, ...] = ()
    antialiased: bool = False
    axes: str | None = None
    turned_from: str | None = None  # the stored axes, if the batches are already in a PLY's
    camera: Camera | None = None
    color_space: str | None = None  # None for sRGB
    extra_bytes: int = 0  # what the batches' extras take for each splat
    position_type: type = np.float32
    working_bytes: int = 0  # what decoding holds for each splat, beside the scene
    reduction: str | None = None  # says why a coarser level of detail was chosen
    left_out: tuple[str, ...] = ()  # what else the file holds, worded to follow "dropped"
    tags: Tags | None = None  # if they are not in `comments`
    origin: Array | None = None  # if the batches' means are already relative to one
    levels: Levels | None = None


def check_count(count: int, file_size: int) -> None:
    if count <= 0:
        raise Unreadable("holds no splats.")
    if count > max(_ALWAYS_PLAUSIBLE_COUNT, _MAX_SPLATS_PER_BYTE * file_size):
        raise Unreadable(f"declares {count:,} splats in only {file_size:,} bytes. {CUT_OFF}")
    check_splat_limit(count)


def check_splat_limit(count: int) -> None:
    if count > spec.MAX_SPLATS:
        raise Unreadable(
            f"holds {count:,} splats, and the limit is {spec.MAX_SPLATS:,}. Export it in parts."
        )


@contextmanager
def damaged_if(*errors: type[Exception]) -> Iterator[None]:
    """Turns what a decoding library raises into a refusal."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except errors as error:
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise Unreadable(f"cannot be decoded ({cause}). {CUT_OFF}") from None


def read_records(stream: IO[bytes], dtype: np.dtype, count: int) -> Array:
    data = stream.read(count * dtype.itemsize)
    if len(data) < count * dtype.itemsize:
        raise Unreadable(f"ends before its last splat. {CUT_OFF}")
    return np.frombuffer(data, dtype)


def blank_rows(records: Array) -> Array:
    """Which records are all zero bytes: space that a writer reserved and never filled."""
    raw = records.view(np.uint8).reshape(len(records), -1)
    blank = raw[:, 3] == 0  # the first float's exponent, which rules out nearly every row
    blank[blank] = ~raw[blank].any(axis=1)
    return blank
