"""Times whole frames, from the call of `render` to the picture in host memory."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Callable, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..quality.timing import frames_bar, time_rounds, warm_up
from ..renderer import Renderer
from . import telemetry
from .jetson import Jetson, find_jetson

MIN_COVERAGE = 0.1  # an emptier view would overstate the frame rate
_PROFILED_ROUNDS = 5


@dataclass
class View:
    name: str | None
    width: int
    height: int
    visible: int
    pairs: int
    coverage: float
    median_ms: float | None = None  # None for a view left out as nearly empty


@dataclass(frozen=True)
class Measurement:
    backend: str
    device: str | None
    jetson: Jetson | None
    fps: float
    median_ms: float
    p95_ms: float
    frames: int
    in_time: float | None  # the share of them, if the renderer holds a rate
    stages_ms: dict[str, float]
    peak_process_mb: float | None
    gpu_mb: float
    telemetry: telemetry.Telemetry | None
    views: list[View]


def measure(
    renderer: Renderer,
    cameras: Sequence[Camera],
    seconds: float,
    walk_to: Callable[[Camera], list[Camera]] = lambda camera: [camera],
) -> Measurement:
    """Draws the views in turn for `seconds`. Each round is finished.

    `walk_to` gives the frames that stand for a view, and as many for each.
    """
    jetson = find_jetson()  # read first, because throttling can lower the highest clock
    # The survey also compiles the kernels and grows the buffers.
    views = [_survey(renderer, camera) for camera in frames_bar(cameras, "Surveying")]
    timed = [index for index, view in enumerate(views) if view.coverage >= MIN_COVERAGE]
    if not timed:
        raise SplatError(
            f"Every view is nearly empty: the scene covers at most "
            f"{max(view.coverage for view in views):.0%} of one, and {MIN_COVERAGE:.0%} is needed "
            "for a time to mean anything. Use cameras that belong to this scene, or none."
        )
    cameras = [cameras[index] for index in timed]
    frames = [frame for camera in cameras for frame in walk_to(camera)]

    warm_up(renderer, frames, seconds)
    with telemetry.record() as samples:
        ms = time_rounds(renderer, frames, seconds, "Timing")
    by_view = ms.reshape(len(ms), len(cameras), -1)
    for index, median in zip(timed, np.median(by_view, axis=(0, 2))):
        views[index].median_ms = float(median)

    profiled = (frames * min(len(ms), _PROFILED_ROUNDS))[: _PROFILED_ROUNDS * len(cameras)]
    profiles = [renderer.profile(camera) for camera in frames_bar(profiled, "Profiling")]
    full_mhz = jetson.gpu_clock.highest if jetson and jetson.gpu_clock else None
    return Measurement(
        backend=renderer.backend,
        device=renderer.device_name,
        jetson=jetson,
        fps=1000 / float(np.median(ms)),
        median_ms=float(np.median(ms)),
        p95_ms=float(np.percentile(ms, 95)),
        frames=ms.size,
        in_time=renderer.fps and float(np.mean(ms <= 1000 / renderer.fps)),
        stages_ms={name: float(np.median([p[name] for p in profiles])) for name in profiles[0]},
        peak_process_mb=_peak_process_mb(),
        gpu_mb=renderer.gpu_bytes / 1e6,
        telemetry=telemetry.summarise(samples, full_mhz) if samples else None,
        views=views,
    )


def _survey(renderer: Renderer, camera: Camera) -> View:
    renderer.render(camera)
    stats = renderer.stats
    assert stats is not None
    return View(
        camera.name, camera.width, camera.height, stats.visible, stats.pairs, stats.coverage
    )


def _peak_process_mb() -> float | None:
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
