from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...errors import SplatError
from .. import options
from ..outputs import check_scene_output

if TYPE_CHECKING:
    from ...support.arrays import Array


@click.command()
@click.argument("names", metavar="SCENE... [OUTPUT]", nargs=-1, required=True)
@click.option("-o", "--output", type=options.SCENE_FILE, help="OUTPUT. Needed to join scenes.")
@click.option("--sh-degree", type=click.IntRange(0), help="Keep no higher SH degree than this.")
@click.option("--axes", help="Where the stored x, y and z point, such as rub (right, up, back).")
@click.option("--time", type=float, help="Keep one instant of a dynamic scene, from 0 to 1.")
@click.option(
    "--crop",
    type=float,
    nargs=6,
    metavar="X0 Y0 Z0 X1 Y1 Z1",
    help="Keep the splats whose centres are in the box with these corners.",
)
@click.option("--scale", type=click.FloatRange(0, min_open=True), help="Scale about the origin.")
@click.option("--rotate", type=float, nargs=3, metavar="X Y Z", help="Degrees about x, y, then z.")
@click.option("--translate", type=float, nargs=3, metavar="X Y Z", help="Move by this much.")
@click.option("--transform", metavar="MATRIX", help="A 4x4 similarity: 16 numbers, row by row.")
def convert(
    names: tuple[str, ...],
    output: Path | None,
    sh_degree: int | None,
    axes: str | None,
    time: float | None,
    crop: tuple[float, ...] | None,
    scale: float | None,
    rotate: tuple[float, ...] | None,
    translate: tuple[float, ...] | None,
    transform: str | None,
) -> None:
    """Writes a scene as .ply, .compressed.ply, .splat or .spz, or joins several.

    The options apply in the order in which they are listed below.

    \b
    Examples:
      gsplat-nano convert scene.ply scene.spz
      gsplat-nano convert scene.sog small.ply --sh-degree 0 --crop -1 -1 -1 1 1 1
      gsplat-nano convert scene.spz upright.ply --axes rub
      gsplat-nano convert clip.ply instant.ply --time 0.3
      gsplat-nano convert scene.ply metres.ply --scale 0.01 --rotate 90 0 0
      gsplat-nano convert room.ply cup.spz -o both.ply
    """
    from ...io.scenes import load, save
    from ...joining import join
    from ...motion import checked_time

    # Mistakes show before the long read.
    if output is None:
        if len(names) != 2:
            raise click.UsageError(
                "Name one output, as in: convert scene.ply scene.spz, or a.ply b.ply -o both.ply"
            )
        names, output = names[:-1], Path(names[-1])
    check_scene_output(output, *names)
    matrix = _matrix(scale, rotate, translate, transform)
    if time is not None:
        checked_time(time, dynamic=True)

    scenes = [load(source, sh_degree, axes) for source in names]
    if time is not None:
        if not any(scene.dynamic for scene in scenes):
            raise SplatError("--time picks an instant of a dynamic scene, and this one is static.")
        scenes = [scene.at(time) for scene in scenes]
    scene = join(scenes)
    del scenes  # so that each step frees the scene before it
    if crop:
        scene = scene.cropped(crop[:3], crop[3:])
    if matrix is not None:
        scene = scene.transformed(matrix)
    save(scene, output)
    click.echo(f"Wrote {output}: {len(scene):,} splats, {output.stat().st_size / 1e6:,.1f} MB.")


def _matrix(
    scale: float | None,
    rotate: tuple[float, ...] | None,
    translate: tuple[float, ...] | None,
    transform: str | None,
) -> Array | None:
    import numpy as np

    from ...geometry.similarity import Similarity
    from ...geometry.transforms import transform_matrix
    from ...support.arrays import finite_array, finite_number

    if scale is None and not (rotate or translate) and transform is None:
        return None
    matrix = transform_matrix(
        scale=finite_number("--scale", scale or 1),
        rotate=finite_array("--rotate", rotate or (0, 0, 0), (3,), np.float64),
        translate=finite_array("--translate", translate or (0, 0, 0), (3,), np.float64),
    )
    if transform is not None:
        words = transform.translate(str.maketrans(",;[]", "    ")).split()
        matrix = finite_array("--transform", words, (16,), np.float64).reshape(4, 4) @ matrix
    Similarity(matrix)
    return matrix
