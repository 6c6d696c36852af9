"""Times whole frames, from the call of `render` to the picture in host memory."""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass
from time import perf_counter
from typing import Sequence

import numpy as np
from tqdm import tqdm

from ..camera import Camera
from ..errors import SplatError
from ..renderer import Renderer
from . import telemetry
from .jetson import Jetson, find_jetson

MIN_COVERAGE = 0.1  # an emptier view is fast because it shows nothing
_WARM_UP_SECONDS = 1.0  # a Jetson's GPU idles at a twelfth of its clock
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
    stages_ms: dict[str, float]
    peak_process_mb: float | None
    gpu_mb: float
    telemetry: telemetry.Telemetry | None
    views: list[View]


def measure(renderer: Renderer, cameras: Sequence[Camera], seconds: float) -> Measurement:
    """Draws the views in turn, as a moving camera would, in whole rounds for `seconds`."""
    jetson = find_jetson()  # before heat can lower its highest clock
    # The survey also compiles the kernels and grows the buffers.
    views = [_survey(renderer, camera) for camera in _progress(cameras, "Surveying")]
    timed = [index for index, view in enumerate(views) if view.coverage >= MIN_COVERAGE]
    if not timed:
        raise SplatError(
            f"Every view is nearly empty: the scene covers at most "
            f"{max(view.coverage for view in views):.0%} of one, and {MIN_COVERAGE:.0%} is needed "
            "for a time to mean anything. Use cameras that belong to this scene, or none."
        )
    cameras = [cameras[index] for index in timed]

    _warm_up(renderer, cameras, seconds)
    with telemetry.record() as samples:
        ms = _time_rounds(renderer, cameras, seconds, "Timing")
    for index, median in zip(timed, np.median(ms, axis=0)):
        views[index].median_ms = float(median)

    profiled = cameras * min(len(ms), _PROFILED_ROUNDS)
    profiles = [renderer.profile(camera) for camera in _progress(profiled, "Profiling")]
    full_mhz = jetson.gpu_clock.highest if jetson and jetson.gpu_clock else None
    return Measurement(
        backend=renderer.backend,
        device=renderer.device_name,
        jetson=jetson,
        fps=1000 / float(np.median(ms)),
        median_ms=float(np.median(ms)),
        p95_ms=float(np.percentile(ms, 95)),
        frames=ms.size,
        stages_ms={name: float(np.median([p[name] for p in profiles])) for name in profiles[0]},
        peak_process_mb=_peak_process_mb(),
        gpu_mb=renderer.gpu_bytes / 1e6,
        telemetry=telemetry.summarise(samples, full_mhz) if samples else None,
        views=views,
    )


def view_times(renderer: Renderer, cameras: list[Camera], seconds: float) -> np.ndarray:
    """Each view's median milliseconds, and no more."""
    _warm_up(renderer, cameras, seconds)
    return np.median(_time_rounds(renderer, cameras, seconds, "Timing"), axis=0)


def _warm_up(renderer: Renderer, cameras: list[Camera], seconds: float) -> None:
    if renderer.backend == "cuda":
        _time_rounds(renderer, cameras, min(seconds, _WARM_UP_SECONDS), "Warming up")


def _survey(renderer: Renderer, camera: Camera) -> View:
    renderer.render(camera)
    assert renderer.stats is not None
    return View(camera.name, camera.width, camera.height, **asdict(renderer.stats))


def _time_rounds(
    renderer: Renderer, cameras: list[Camera], seconds: float, title: str
) -> np.ndarray:
    """Milliseconds, a row a round and a column a camera."""
    times: list[float] = []
    end = perf_counter() + seconds
    with _progress(None, title) as bar:
        while not times or perf_counter() < end:
            for camera in cameras:
                start = perf_counter()
                renderer.render(camera)
                times.append(perf_counter() - start)
                bar.update()
    return 1000 * np.reshape(times, (-1, len(cameras)))


def _progress(cameras: Sequence[Camera] | None, title: str) -> tqdm:
    return tqdm(cameras, title, unit=" frames", leave=False, disable=None, delay=0.5)


def _peak_process_mb() -> float | None:
    if sys.platform != "linux":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
