from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from . import options
from .cameras import dataset_for, saved_cameras
from .messages import progress
from .outputs import check_picture_output
from .pictures import write_picture
from .warm_up import starting_cuda

if TYPE_CHECKING:
    from ..scene import Scene
    from ..training.dataset import Dataset


@click.command()
@click.argument("source", metavar="SCENE")
@click.argument("reference_source", metavar="REFERENCE")
@options.cameras
@options.dataparser
@options.up
@click.option("--views", type=options.COUNT, help="Use only this many cameras, evenly spread.")
@options.width
@options.height
@click.option("--time", type=float, help="The instant of dynamic scenes, from 0 to 1.")
@click.option("--eval", "held_out", is_flag=True, help="Use only every eighth photograph.")
@options.longest_side
@options.sheet
@options.as_json
@options.backend
def compare(
    source: str,
    reference_source: str,
    camera_source: str | None,
    dataparser: str | None,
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
    from ..training.dataset import is_dataset

    check_picture_output(sheet, [], source, reference_source, camera_source)
    reference: Scene | Dataset
    if is_dataset(reference_source):
        if camera_source or up or views or width or height:
            raise click.UsageError("A dataset has its own cameras. Use --eval and --longest-side.")
        reference, cameras = dataset_for(source, reference_source, dataparser, longest_side), None
        known = reference.cameras
        reference = reference.split()[1] if held_out else reference
    else:
        if held_out:
            raise click.UsageError("--eval is for photographs, and REFERENCE is not a dataset.")
        known = saved_cameras(reference_source, camera_source, dataparser, is_finding=bool(up))
        known = known or saved_cameras(source, None, None, is_finding=bool(up))
        with starting_cuda(backend):
            reference = load(reference_source)
            known = known or comparison.found_views(reference, up)
        cameras = [camera.fitted(width, height) for camera in spread(known, views or len(known))]
    check_picture_output(sheet, known)

    with starting_cuda(backend):
        scene = load(source)
    with progress(len(cameras or reference), "view") as bar:
        result = comparison.compare(
            scene, reference, cameras, time=time, backend=backend, progress=bar.update
        )
    if sheet:
        write_picture(result.sheet(), sheet)
    report = result.as_dict()
    click.echo(json.dumps(report, indent=2) if as_json else comparison_table(report))
