"""What GIF and animated WebP share: each frame is a picture with a delay of whole ticks.

Pillow encodes the frames, but does not write the files: it would hold every frame until the end.
"""

from __future__ import annotations

import math
from itertools import chain, islice
from pathlib import Path
from typing import Iterator, NamedTuple

from ...errors import SplatError
from ...support.arrays import Array


class Limits(NamedTuple):
    side: int  # pixels
    ticks_per_second: int
    shortest_delay: int  # in ticks. Browsers play any shorter one as a tenth of a second
    longest_delay: int


class Animation:
    """The frames that a format with these limits can play, and their delays."""

    def __init__(self, frames: Iterator[Array], path: Path, fps: float, limits: Limits) -> None:
        first = next(frames)
        self.height, self.width = first.shape[:2]
        if max(self.width, self.height) > limits.side:
            raise SplatError(f"{path}: the format holds at most {limits.side:,} pixels a side.")
        if limits.ticks_per_second / fps > limits.longest_delay:
            seconds = limits.longest_delay // limits.ticks_per_second
            raise SplatError(f"{path}: a frame lasts at most {seconds:,} seconds. Raise fps.")
        fastest = limits.ticks_per_second / limits.shortest_delay
        step = math.ceil(fps / fastest)  # so that the motion stays even, and keeps its speed
        self._frames = islice(chain([first], frames), 0, None, step)
        self.ticks_per_frame = step * limits.ticks_per_second / fps
        self.lost = [
            f"over {int(fastest)} frames a second (it has one frame in {step}, {fps / step:g} a "
            "second)"
        ] * (step > 1)

    def __iter__(self) -> Iterator[tuple[Array, int]]:
        """Times are rounded, not delays, so that the errors do not add up."""
        for index, frame in enumerate(self._frames):
            start, end = (int(each * self.ticks_per_frame + 0.5) for each in (index, index + 1))
            yield frame, end - start
