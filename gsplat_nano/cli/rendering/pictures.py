"""`render` to a picture, or to a folder of them."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path, PureWindowsPath

import click

from ...camera import Camera
from ...io.images import names_folder, write_arrays
from ...renderer import Renderer
from ..messages import progress
from ..outputs import check_drawn_outputs
from .job import Job, as_drawn, open_scene, time_of
from .layers import depth_layer, draw_layers, layer_paths


def render_pictures(job: Job) -> None:
    is_folder = names_folder(job.output)
    depth = depth_layer(job)
    scene, found, chosen = open_scene(job, wants_all=is_folder)

    views = [as_drawn(found.cameras[index], job, found) for index in chosen]
    paths = layer_paths(job, depth, partial(_paths, found.cameras, chosen))
    check_drawn_outputs(paths, found.cameras, *job.inputs)

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        shots = ((view, time_of(view, job)) for view in views)
        layers = draw_layers(renderer, shots, job.background, job.alpha, depth)
        write_arrays(progress(len(paths), "file", layers), paths)
    what = f"{len(views)} picture{'s' * (len(views) > 1)} in " if is_folder else ""
    click.echo(
        f"Wrote {what}{job.destination}: {len(scene):,} splats, drawn by {renderer.backend}."
    )


def _paths(cameras: list[Camera], chosen: list[int], output: str, suffix: str) -> list[Path]:
    if not names_folder(output):
        return [Path(output)]
    return [Path(output, _frame_name(i, len(cameras), cameras[i], suffix)) for i in chosen]


def _frame_name(index: int, count: int, camera: Camera, suffix: str) -> str:
    """The index makes names unique and sorted, and keeps them from being a photograph's name."""
    name = PureWindowsPath(camera.name or "")
    stem = name.name if name.suffix[1:].isdecimal() else name.stem  # a timestamp keeps its fraction
    label = re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_")[:100]
    return f"{index:0{max(4, len(str(count - 1)))}d}{'_' if label else ''}{label}{suffix}"
