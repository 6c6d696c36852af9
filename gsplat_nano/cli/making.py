"""What `train`, `simplify` and `compare` share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import SplatError
from .cameras import saved_cameras
from .outputs import refuse_to_overwrite

if TYPE_CHECKING:
    from ..camera import Camera
    from ..formats.sources import SourceLike

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C

splats = click.option(
    "--splats", type=click.IntRange(1), default=50_000, show_default=True, help="At most."
)
scene_output = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="A .ply, .compressed.ply, .splat or .spz file.",
)
sheet = click.option("--sheet", metavar="PICTURE", help="Write the views side by side.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
longest_side = click.option(
    "--longest-side",
    type=click.IntRange(1, 2048),
    default=1280,
    show_default=True,
    help="Larger photographs are shrunk to this many pixels.",
)


def check_scene_output(output: Path, *inputs: SourceLike | None) -> None:
    """For commands that work for minutes before they save."""
    from ..formats.writing import writer_for

    writer_for(output)
    refuse_to_overwrite(output, *inputs)
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise SplatError(f"{output.parent} is not a folder that can be written to.")


def cameras_unless_up(
    source: str, camera_source: str | None, dataparser: str | None, up: tuple[float, ...] | None
) -> list[Camera]:
    """None of the saved cameras if --up is given, since that asks for views to be found."""
    if up and camera_source:
        raise click.UsageError("--up is for finding views. Leave out --cameras.")
    return [] if up else saved_cameras(source, camera_source, dataparser)


def progress_bar(total: int, unit: str) -> Any:
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, leave=False, disable=None, delay=0.5)
