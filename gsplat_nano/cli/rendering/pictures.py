"""`render` to a picture, or to a folder of them."""

from __future__ import annotations

import os
import re
from pathlib import Path, PureWindowsPath

import click

from ...camera import Camera
from ...io.images import PICTURE_SUFFIXES, write_arrays
from ...renderer import Renderer
from ..messages import progress
from ..outputs import check_drawn_outputs
from .job import Job, as_drawn, names_folder, open_scene, time_of
from .layers import depth_layer, draw_layers


def render_pictures(job: Job) -> None:
    is_folder = names_folder(job.output)
    suffix = f".{job.suffix or 'png'}" if is_folder else Path(job.output).suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise click.UsageError(f"{job.output}: the name must end in .png, .jpg, .mp4 or /.")
    if job.path or job.seconds is not None or job.fps:
        raise click.UsageError("--path, --seconds and --fps are for video. Give -o NAME.mp4.")
    if job.alpha and (suffix != ".png" or any(job.background)):
        raise click.UsageError("--alpha needs PNG, and no --background.")
    depth = depth_layer(job)
    scene, found, chosen = open_scene(job, wants_all=is_folder)

    views = [as_drawn(found.cameras[index], job, found) for index in chosen]
    paths = _paths(job.output, suffix, found.cameras, chosen)
    if depth and job.depth:
        depth_paths = _paths(job.depth, depth.suffixes[0], found.cameras, chosen)
        if os.path.realpath(paths[0]) == os.path.realpath(depth_paths[0]):
            raise click.UsageError("Depth would overwrite colour. Give --depth another name.")
        paths = [path for pair in zip(paths, depth_paths) for path in pair]
    check_drawn_outputs(paths, found.cameras, *job.inputs)

    with Renderer(scene, job.backend, job.background, job.near) as renderer:
        shots = ((view, time_of(view, job)) for view in views)
        layers = draw_layers(renderer, shots, job.background, job.alpha, depth)
        write_arrays(progress(len(paths), "file", layers), paths)
    what = f"{len(views)} picture{'s' * (len(views) > 1)} in " if is_folder else ""
    where = " and ".join(str(Path(place)) for place in (job.output, job.depth) if place)
    click.echo(f"Wrote {what}{where}: {len(scene):,} splats, drawn by {renderer.backend}.")


def _paths(output: str, suffix: str, cameras: list[Camera], chosen: list[int]) -> list[Path]:
    if not names_folder(output):
        return [Path(output)]
    return [Path(output, _frame_name(i, len(cameras), cameras[i], suffix)) for i in chosen]


def _frame_name(index: int, count: int, camera: Camera, suffix: str) -> str:
    """The index makes names unique and sorted, and keeps them from being a photograph's name."""
    name = PureWindowsPath(camera.name or "")
    stem = name.name if name.suffix[1:].isdecimal() else name.stem  # a timestamp keeps its fraction
    label = re.sub(r"[^\w-]+", "_", stem, flags=re.ASCII).strip("_")[:100]
    return f"{index:0{max(4, len(str(count - 1)))}d}{'_' if label else ''}{label}{suffix}"
