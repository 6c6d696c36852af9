"""Times whole frames, as a program that calls `render` would see them."""

from __future__ import annotations

from time import perf_counter
from typing import Sequence

import numpy as np
from tqdm import tqdm

from ..camera import Camera
from ..renderer import Renderer

_WARM_UP_SECONDS = 1.0  # a Jetson's GPU idles at a twelfth of its clock


def view_times(renderer: Renderer, cameras: list[Camera], seconds: float) -> np.ndarray:
    """Each view's median frame time in milliseconds, after a warm-up."""
    warm_up(renderer, cameras, seconds)
    return np.median(time_rounds(renderer, cameras, seconds, "Timing"), axis=0)


def warm_up(renderer: Renderer, cameras: list[Camera], seconds: float) -> None:
    if renderer.backend == "cuda":
        time_rounds(renderer, cameras, min(seconds, _WARM_UP_SECONDS), "Warming up")


def time_rounds(
    renderer: Renderer, cameras: list[Camera], seconds: float, title: str
) -> np.ndarray:
    """Frame times in milliseconds, with a row for each round and a column for each camera."""
    times: list[float] = []
    end = perf_counter() + seconds
    with frames_bar(None, title) as bar:
        while not times or perf_counter() < end:
            for camera in cameras:
                start = perf_counter()
                renderer.render(camera)
                times.append(perf_counter() - start)
                bar.update()
    return 1000 * np.reshape(times, (-1, len(cameras)))


def frames_bar(cameras: Sequence[Camera] | None, title: str) -> tqdm:
    return tqdm(cameras, title, unit=" frames", leave=False, disable=None, delay=0.5)
