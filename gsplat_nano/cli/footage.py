"""What `poses` and `train` share: finding poses, with a progress bar for each stage."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..spec import POSED_FRAMES
from . import options
from .messages import one_line, progress

if TYPE_CHECKING:
    from ..training.poses import EstimatedPoses

frames_option = click.option(
    "--frames",
    type=options.COUNT,
    help=f"Find poses for at most this many pictures. {POSED_FRAMES} by default.",
)


def find_poses(source: Path, folder: Path, frames: int | None) -> EstimatedPoses:
    from ..training.poses import estimate_poses

    bars: dict[str, Any] = {}
    with ExitStack() as current_bar:

        def show(stage: str, done: int, total: int) -> None:
            if stage not in bars:
                current_bar.close()
                bars[stage] = current_bar.enter_context(progress(total, "it"))
                bars[stage].set_description_str(stage)
            bars[stage].total = total
            bars[stage].update(done - bars[stage].n)

        return estimate_poses(source, folder, frames=frames, progress=show)


def summary_of(poses: EstimatedPoses) -> str:
    return one_line(
        f"{'Reusing' if poses.is_reused else 'Wrote'} {poses.folder}: {len(poses):,} of "
        f"{len(poses) + len(poses.unplaced):,} pictures placed, with a mean reprojection error of "
        f"{poses.reprojection_error:.2f} pixels."
    )
