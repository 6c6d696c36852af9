from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from . import making, options
from .outputs import refuse_to_overwrite
from .pictures import picture_path, write_picture

if TYPE_CHECKING:
    from ..scene import Scene
    from ..training.dataset import Dataset


@click.command()
@click.argument("source", metavar="SCENE")
@click.argument("reference_source", metavar="REFERENCE")
@options.cameras
@options.up
@click.option("--views", type=click.IntRange(1), help="Use only this many cameras, evenly spread.")
@options.width
@options.height
@click.option("--time", type=float, help="The instant of dynamic scenes, from 0 to 1.")
@click.option("--eval", "held_out", is_flag=True, help="Use only every eighth photograph.")
@making.longest_side
@making.sheet
@making.as_json
@options.backend
def compare(
    source: str,
    reference_source: str,
    camera_source: str | None,
    up: tuple[float, ...] | None,
    views: int | None,
    width: int | None,
    height: int | None,
    time: float | None,
    held_out: bool,
    longest_side: int,
    sheet: str | None,
    as_json: bool,
    backend: str,
) -> None:
    """Scores a scene against another, or against photographs.

    REFERENCE is a scene, or a COLMAP or nerfstudio folder. Two scenes are seen from --cameras, or
    from the cameras saved with either, or else from views found for REFERENCE.

    \b
    Examples:
      gsplat-nano compare small.ply scene.ply --sheet sheet.jpg
      gsplat-nano compare small.ply scene.ply --cameras cameras.json --views 16 --json
      gsplat-nano compare scene.ply dataset/ --eval
    """
    from .. import comparison
    from ..arrays import spread
    from ..board.tables import comparison_table
    from ..formats import load
    from ..training.dataset import is_dataset, load_dataset

    picture = picture_path(sheet) if sheet else None
    if picture:
        refuse_to_overwrite(picture, source, reference_source, camera_source)
    reference: Scene | Dataset
    if is_dataset(reference_source):
        if camera_source or up or views or width or height:
            raise click.UsageError("A dataset has its own cameras. Use --eval and --longest-side.")
        reference, cameras = load_dataset(reference_source, longest_side), None
        known = reference.cameras
        reference = reference.split()[1] if held_out else reference
    else:
        if held_out:
            raise click.UsageError("--eval picks photographs, and REFERENCE is not a dataset.")
        known = making.cameras_unless_up(reference_source, camera_source, None, up)
        known = known or making.cameras_unless_up(source, None, None, up)
        reference = load(reference_source)
        known = known or comparison.found_views(reference, up)
        cameras = [camera.fitted(width, height) for camera in spread(known, views or len(known))]
    if picture:
        refuse_to_overwrite(picture, *(camera.image_path for camera in known))

    with making.progress_bar(len(cameras or reference), "view") as bar:
        result = comparison.compare(
            load(source), reference, cameras, time=time, backend=backend, progress=bar.update
        )
    if picture:
        write_picture(result.sheet(), picture)
    report = result.as_dict()
    click.echo(json.dumps(report, indent=2) if as_json else comparison_table(report))
