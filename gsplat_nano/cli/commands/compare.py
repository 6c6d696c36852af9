from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from ...errors import SplatError
from .. import options
from ..cameras import check_time, dataset_for, find_saved, seen_through
from ..messages import one_line, progress
from ..outputs import check_picture_output

if TYPE_CHECKING:
    from ...io.datasets import Dataset


@click.command()
@click.argument("source", metavar="SCENE")
@click.argument("reference_source", metavar="REFERENCE")
@options.cameras
@options.calibration
@options.dataparser
@options.up
@click.option("--views", type=options.COUNT, help="Use only this many cameras, evenly spread.")
@options.width
@options.height
@options.time
@options.near
@options.antialias("Off by default.")
@click.option(
    "--eval",
    "held_out",
    is_flag=True,
    help="Use only the dataset's test split, or else every eighth photograph.",
)
@options.longest_side
@options.sheet
@options.as_json
@options.backend
def compare(
    source: str,
    reference_source: str,
    camera_source: str | None,
    calibration: str | None,
    dataparser: str | None,
    up: tuple[float, ...] | None,
    views: int | None,
    width: int | None,
    height: int | None,
    time: float | None,
    near: float | None,
    antialias: bool | None,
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
    from ...backends.cuda.startup import starting_cuda
    from ...board.tables import comparison_table
    from ...io.cameras.search import is_packed_dataset
    from ...io.datasets import is_dataset, read_dataset
    from ...io.images import save_image
    from ...io.scenes import load
    from ...io.sources import Address
    from ...quality import comparison
    from ...scene import Scene
    from ...support.arrays import evenly_spaced

    check_picture_output(sheet, [], source, reference_source, camera_source, calibration)
    reference: Scene | Dataset
    if is_packed_dataset(reference_source):
        raise SplatError(
            f"{Address.parse(reference_source)} is a dataset in an archive. Unpack it, and name "
            "its folder."
        )
    if is_dataset(reference_source):
        if camera_source or calibration or up or views or width or height:
            raise click.UsageError(
                "A dataset has its own cameras. Leave out --cameras, --calibration, --up, --views, "
                "--width and --height: --eval picks its test split, and --longest-side the size."
            )
        found = dataset_for(source, reference_source, dataparser)
        check_picture_output(sheet, found.cameras, reference_source)
        reference, cameras, unit = read_dataset(found, longest_side, held_out), None, found.unit
    else:
        origin = click.get_current_context().get_parameter_source("longest_side")
        if held_out or origin is not ParameterSource.DEFAULT:
            option = "--eval" if held_out else "--longest-side"
            raise click.UsageError(f"{option} is for photographs, and REFERENCE is not a dataset.")
        known, unit, lens, _ = find_saved(
            reference_source, camera_source, dataparser, calibration, is_finding=bool(up)
        )
        known = known or find_saved(source, None, None, calibration, is_finding=bool(up)).cameras
        check_picture_output(sheet, known, camera_source)
        with starting_cuda(backend):
            reference = load(reference_source)
            known = known or seen_through(lens, comparison.found_views(reference, up))
        cameras = [
            camera.fitted(width, height) for camera in evenly_spaced(known, views or len(known))
        ]

    with starting_cuda(backend):
        scene = load(source)
    check_time(time, scene, *([reference] if isinstance(reference, Scene) else []))
    if antialias:
        scene = scene.with_antialiasing()
        reference = reference.with_antialiasing() if isinstance(reference, Scene) else reference
    near = near and near * unit
    with progress(len(cameras or reference), "view") as bar:
        result = comparison.compare(
            scene, reference, cameras, time=time, near=near, backend=backend, progress=bar.update
        )
    if sheet:
        save_image(result.sheet(), sheet)
    report = result.as_dict()
    click.echo(json.dumps(report, indent=2) if as_json else comparison_table(report))
    if result.protocol and not as_json:
        click.echo(f"Held out: {one_line(result.protocol)}.")
