"""What `render` draws for each view: colour, with or without alpha, and depth."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Callable, Iterable, Iterator

import click

from ...camera import Camera
from ...io.colormaps import depth_colors
from ...io.images import PICTURE_SUFFIXES, depth_levels, names_folder, warn_if_out_of_range
from ...renderer import Renderer
from ...support.arrays import Array, positive_number
from ..messages import warn
from .job import Job

_EMPTY_SHARE = 0.01  # a picture with fewer pixels off the background shows almost nothing
_SAMPLED_ROWS = 48  # enough to judge that by


@dataclass
class Depth:
    """Turns depths into what their files hold: floats, 16-bit levels or colours."""

    kind: str
    scale: float | None
    is_colored: bool
    _farthest: float = 0

    def __post_init__(self) -> None:
        if self.scale is not None:
            positive_number("--depth-scale", self.scale)
            if self.is_colored:
                raise click.UsageError("Give --depth-scale or --depth-colors, not both.")

    @property
    def suffixes(self) -> tuple[str, ...]:
        if self.is_colored:
            return PICTURE_SUFFIXES
        return (".png",) if self.scale else (".npy",)

    def encode(self, depth: Array) -> Array:
        if self.is_colored:
            return depth_colors(depth)[0]
        if self.scale is None:
            return depth
        self._farthest = max(self._farthest, float(depth.max()))
        return depth_levels(depth, self.scale)

    def warn_of_losses(self) -> None:
        if self.scale:
            warn_if_out_of_range(self._farthest, self.scale, "--depth-scale")


def depth_layer(job: Job) -> Depth | None:
    if not job.depth:
        if job.depth_kind or job.depth_scale is not None or job.depth_colors:
            raise click.UsageError("Say where the depth goes, as in --depth depth.png.")
        return None
    depth = Depth(job.depth_kind or "median", job.depth_scale, job.depth_colors)
    if names_folder(job.depth) != names_folder(job.output):
        raise click.UsageError("-o and --depth must both be files, or both be folders.")
    if not names_folder(job.depth) and Path(job.depth).suffix.lower() not in depth.suffixes:
        raise click.UsageError(
            f"--depth {job.depth}: give a .npy file; a .png with --depth-scale, for 16 bits; "
            "or a .png or .jpg with --depth-colors."
        )
    return depth


def layer_paths(
    job: Job, depth: Depth | None, paths_in: Callable[[str, str], list[Path]]
) -> list[Path]:
    """In the order of `draw_layers`. `paths_in` lists an output's files that have a suffix."""
    paths = paths_in(job.output, job.output_suffix)
    if not (depth and job.depth):
        return paths
    depth_paths = paths_in(job.depth, depth.suffixes[0])
    if os.path.realpath(paths[0]) == os.path.realpath(depth_paths[0]):
        raise click.UsageError("Depth would overwrite colour. Give --depth another name.")
    return [path for pair in zip(paths, depth_paths) for path in pair]


def draw_layers(
    renderer: Renderer,
    shots: Iterable[tuple[Camera, float]],
    background: tuple[float, ...],
    alpha: bool = False,
    depth: Depth | None = None,
) -> Iterator[Array]:
    """The picture for each camera and time, followed by its depth if that is wanted."""
    levels = [255 * channel for channel in background]
    if alpha or depth:
        frames = (_layers(renderer, camera, time, alpha, depth) for camera, time in shots)
    else:
        left, right = tee(shots)
        images = renderer.render_many((shot[0] for shot in left), (shot[1] for shot in right))
        frames = ([image] for image in images)
    empty = total = 0
    for layers in frames:
        total += 1
        step = min(layers[0].shape[:2]) // _SAMPLED_ROWS + 1
        sample = layers[0][::step, ::step]
        shown = sample[..., 3] > 2 if alpha else (abs(sample - levels) > 2).any(axis=2)
        empty += bool(shown.mean() < _EMPTY_SHARE)
        yield from layers
    if depth:
        depth.warn_of_losses()
    if empty:
        warn(
            f"{empty} of {total} pictures show almost nothing. Likely causes: the cameras "
            "belong to another scene; the scene was moved or converted to other axes after "
            "training; it is a nerfstudio export, which needs --dataparser; or its splats are "
            "mere points, which need --no-antialias."
        )


def _layers(
    renderer: Renderer, view: Camera, time: float, alpha: bool, depth: Depth | None
) -> list[Array]:
    if depth is None:
        return [renderer.render_rgba(view, time)]
    frame = renderer.render_rgbd(view, time, depth.kind)
    return [renderer.render_rgba(view, time) if alpha else frame.rgb, depth.encode(frame.depth)]
