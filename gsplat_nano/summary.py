"""The facts about a scene that `Scene.summary` and the `info` command give."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from .backends.footprint import exact_bytes
from .camera import Camera
from .errors import SplatError
from .io.scenes.prepared import node_gpu_bytes
from .scene import Scene
from .support.paging import paged_slices
from .views.upright import up_of

_HAZE_OPACITY = 0.1
_CORE_PERCENTILES = (5, 95)


def summarise(scene: Scene, cameras: Sequence[Camera] = ()) -> dict[str, Any]:
    """The `cameras` that were saved with the scene improve the estimate of up."""
    least, low, high, most = map(list, zip(*(_spread(scene, axis) for axis in range(3))))
    opacities = (scene.opacities[rows] for rows in paged_slices(scene.opacities))
    hazy = sum(int(np.count_nonzero(each < _HAZE_OPACITY)) for each in opacities)
    return {
        "count": len(scene),
        "sh_degree": scene.sh_degree,
        "dynamic": scene.dynamic,
        "antialiased": scene.antialiased,
        "dilation": scene.dilation,
        "up": None if scene.up is None else scene.up.tolist(),
        "estimated_up": _estimated_up(scene, cameras),
        "camera": scene.camera and _camera(scene.camera),
        "extras": {name: values.dtype.name for name, values in scene.extras.items()},
        "extent": {"min": least, "max": most},
        "core_extent": {"min": low, "max": high},
        "haze": hazy / max(len(scene), 1),
        "memory_bytes": scene.nbytes,
        "gpu_memory_bytes": exact_bytes(scene, "cuda"),
        "hierarchy": _hierarchy(scene),
        "provenance": asdict(scene.provenance),
    }


def _spread(scene: Scene, axis: int) -> list[float]:
    """The centres' least value, their core's two ends, and their greatest."""
    values = np.zeros(max(len(scene), 1), np.float32)
    for rows in paged_slices(scene.local_means):
        values[rows] = scene.local_means[rows, axis]
    ends = np.percentile(values, (0, *_CORE_PERCENTILES, 100), overwrite_input=True)
    return (scene.origin[axis] + ends.astype(np.float64)).tolist()


def _estimated_up(scene: Scene, cameras: Sequence[Camera]) -> list[float] | None:
    """None if the scene has an up of its own, or shows nothing."""
    if scene.up is None:
        with suppress(SplatError):
            return up_of(scene, cameras).tolist()
    return None


def _hierarchy(scene: Scene) -> dict[str, int] | None:
    if (hierarchy := scene.hierarchy) is None:
        return None
    return {
        "inner_nodes": len(hierarchy.errors),
        "height": hierarchy.height,
        "gpu_memory_bytes": len(hierarchy.children) * node_gpu_bytes(scene.sh_degree),
    }


def _camera(camera: Camera) -> dict[str, Any]:
    return {"width": camera.width, "height": camera.height, "position": camera.position.tolist()}


def summary_rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A label and a text for each fact about a scene that was loaded from a file."""
    provenance = report["provenance"]
    yield "Source", provenance["source"]
    yield "Format", f"{provenance['format']}, {provenance['representation']}"
    yield "Splats", f"{report['count']:,}{', moving over time 0 to 1' * report['dynamic']}"
    yield "SH degree", str(report["sh_degree"])
    yield "Filter", f"{'antialiased, ' * report['antialiased']}dilation {report['dilation']}"
    yield "Extent", _box(report["extent"])
    yield "Core", _box(report["core_extent"]) + " (percentiles {} to {})".format(*_CORE_PERCENTILES)
    yield "Haze", f"{report['haze']:.0%} of the splats have opacity below {_HAZE_OPACITY}"
    yield "Memory", f"{report['memory_bytes'] / 1e6:,.1f} MB once loaded"
    yield "GPU memory", f"about {report['gpu_memory_bytes'] / 1e6:,.1f} MB, plus CUDA's own"
    if levels := report["hierarchy"]:
        yield (
            "Detail",
            f"{levels['height']} levels, with {levels['inner_nodes']:,} merged splats; "
            f"{levels['gpu_memory_bytes'] / 1e6:,.1f} MB on the GPU at a fixed frame rate",
        )
    if estimate := report["estimated_up"]:
        yield "Up", f"not stored; estimated as {point_text(estimate)}"
    else:
        yield "Up", point_text(report["up"]) if report["up"] else "not stored"
    if camera := report["camera"]:
        yield "Camera", f"{camera['width']}x{camera['height']}, at {point_text(camera['position'])}"
    if report["extras"]:
        yield "Extras", ", ".join(f"{name} ({kind})" for name, kind in report["extras"].items())
    if provenance["format"].startswith("SPZ") and not any("axes" in s for s in provenance["steps"]):
        yield "Axes", "as stored; SPZ writers disagree. If it is upside down, convert --axes rub"
    if provenance["original"]:
        yield "Original", provenance["original"]
    yield from (("Dropped", f"{n:,} with {reason}") for reason, n in provenance["dropped"].items())
    yield from (("Step", step) for step in provenance["steps"])
    yield from (("Comment", comment) for comment in provenance["comments"])


def _box(box: dict[str, list[float]]) -> str:
    return f"{point_text(box['min'])} to {point_text(box['max'])}"


def point_text(values: Iterable[float]) -> str:
    return " ".join(f"{value:.2f}" if abs(value) >= 100 else f"{value:.4g}" for value in values)
