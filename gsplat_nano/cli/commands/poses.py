from __future__ import annotations

import json
from pathlib import Path

import click

from .. import options
from ..footage import find_poses, frames_option, summary_of


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="The dataset. SOURCE.dataset by default, where `train` looks for it.",
)
@frames_option
@options.as_json
def poses(source: Path, output: Path | None, frames: int | None, as_json: bool) -> None:
    """Makes a COLMAP dataset from a video or a folder of photographs. Needs no GPU.

    `train` does this itself. Use `poses` to check a capture, or on a PC for a Jetson, where
    pycolmap cannot be installed.

    \b
    Examples:
      gsplat-nano poses walk.mp4
      gsplat-nano poses photographs/ -o dataset/
    """
    from ...training.poses.folder import default_folder

    found = find_poses(source, output or default_folder(source), frames)
    if not as_json:
        click.echo(summary_of(found))
        return
    report = {
        "dataset": str(found.folder),
        "placed": len(found),
        "unplaced": found.unplaced,
        "reprojection_error": found.reprojection_error,
        "reused": found.is_reused,
    }
    click.echo(json.dumps(report, indent=2))
