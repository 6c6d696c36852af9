from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Iterator

import click

from .. import options
from ..messages import one_line

if TYPE_CHECKING:
    from ...camera import Camera
    from ...scene import Scene

_HAZE_OPACITY = 0.1
_CORE_PERCENTILES = (5, 95)
_WORKING_BYTES_PER_SPLAT = 75  # on the GPU, to project and sort it


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("--sh-degree", type=click.IntRange(0), help="Load no higher SH degree than this.")
@options.as_json
def info(source: str, sh_degree: int | None, as_json: bool) -> None:
    """Describes a scene, or lists the members of a zip archive.

    \b
    Examples:
      gsplat-nano info scene.ply
      gsplat-nano info output/garden --json
      gsplat-nano info https://example.org/models.zip
    """
    from ...io.scenes import load
    from ...io.sources import archive_members, is_archive

    if is_archive(source):
        if sh_degree is not None:
            raise click.UsageError("--sh-degree is for a scene. Name one, as in ARCHIVE::MEMBER.")
        members = archive_members(source)
        report: dict[str, Any] = {"members": members}
        lines = [f"{size:>15,}  {name}" for name, size in members.items()]
    else:
        report = _report(load(source, sh_degree))
        lines = [f"{label:<11} {text}" for label, text in _rows(report)]
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(map(one_line, lines)))


def _report(scene: Scene) -> dict[str, Any]:
    import numpy as np

    from ...backends.cuda.records import record_bytes

    by_axis = np.ascontiguousarray(scene.means.T)
    low, high = np.percentile(by_axis, _CORE_PERCENTILES, axis=1).tolist()
    return {
        "count": len(scene),
        "sh_degree": scene.sh_degree,
        "dynamic": scene.dynamic,
        "antialiased": scene.antialiased,
        "dilation": scene.dilation,
        "up": None if scene.up is None else scene.up.tolist(),
        "camera": scene.camera and _camera(scene.camera),
        "extras": {name: values.dtype.name for name, values in scene.extras.items()},
        "extent": {"min": by_axis.min(axis=1).tolist(), "max": by_axis.max(axis=1).tolist()},
        "core_extent": {"min": low, "max": high},
        "haze": float(np.mean(scene.opacities < _HAZE_OPACITY)),
        "memory_bytes": scene.nbytes,
        "gpu_memory_bytes": len(scene) * (record_bytes(scene) + _WORKING_BYTES_PER_SPLAT),
        "provenance": asdict(scene.provenance),
    }


def _camera(camera: Camera) -> dict[str, Any]:
    return {"width": camera.width, "height": camera.height, "position": camera.position.tolist()}


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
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
    yield "Up", _point(report["up"]) if report["up"] else "not stored"
    if camera := report["camera"]:
        yield "Camera", f"{camera['width']}x{camera['height']}, at {_point(camera['position'])}"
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
    return f"{_point(box['min'])} to {_point(box['max'])}"


def _point(values: list[float]) -> str:
    return " ".join(f"{value:.2f}" if abs(value) >= 100 else f"{value:.4g}" for value in values)
