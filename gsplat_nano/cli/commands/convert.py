from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...errors import SplatError
from .. import options
from ..messages import warn
from ..outputs import check_scene_output, refuse_to_overwrite
from ..scene_cameras import (
    cameras_saved_with,
    own_camera_file,
    save_own_cameras,
    would_find_other_cameras,
)

if TYPE_CHECKING:
    from ...camera import Camera
    from ...support.arrays import Array


class _ListsFormats(click.Command):
    """The writers' table is read only for this command's own help, since it imports numpy."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from ...io.scenes.writing import WRITERS

        with formatter.section("Output formats"):
            formatter.write_text(", ".join(WRITERS))


@click.command(cls=_ListsFormats)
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
@click.option("--clean", is_flag=True, help="Remove floaters, and splats that no view can see.")
@click.option("--upright", is_flag=True, help="Turn the scene so that viewers show it upright.")
@options.up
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
    clean: bool,
    upright: bool,
    up: tuple[float, ...] | None,
    scale: float | None,
    rotate: tuple[float, ...] | None,
    translate: tuple[float, ...] | None,
    transform: str | None,
) -> None:
    """Writes a scene in another format, cleans or moves it, or joins several.

    The options apply in the order in which they are listed below. Cameras that were saved with
    the scene move with it, to a file beside the output.

    \b
    Examples:
      gsplat-nano convert scene.ply scene.spz
      gsplat-nano convert scan.ply scan.sog --clean --upright
      gsplat-nano convert scene.sog small.ply --sh-degree 0 --crop -1 -1 -1 1 1 1
      gsplat-nano convert scene.spz scene.ply --axes rub
      gsplat-nano convert clip.ply instant.ply --time 0.3
      gsplat-nano convert scene.ply metres.ply --scale 0.01 --rotate 90 0 0
      gsplat-nano convert room.ply cup.spz -o both.ply
    """
    from ...io.scenes import load, save
    from ...joining import join
    from ...motion import checked_time
    from ...summary import point_text
    from ...views import upright as turning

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
    if up and not upright:
        raise click.UsageError("--up says which way is up for --upright. Give both.")
    if up:
        turning.upright_matrix(up)

    needs_cameras = upright or matrix is not None or would_find_other_cameras(output, names[0])
    can_follow = needs_cameras and len(names) == 1 and axes is None
    cameras = cameras_saved_with(names[0]) if can_follow else []
    if needs_cameras:
        refuse_to_overwrite(own_camera_file(output), *names)

    scenes = [load(source, sh_degree, axes) for source in names]
    if time is not None:
        if not any(scene.dynamic for scene in scenes):
            raise SplatError("--time picks an instant of a dynamic scene, and this one is static.")
        scenes = [scene.at(time) for scene in scenes]
    scene, had_levels = join(scenes), any(each.hierarchy for each in scenes)
    del scenes  # so that each step frees the scene before it
    # Before anything is removed: a crop may take the floor, and `info` shows this estimate.
    up_now = (up or turning.up_of(scene, cameras)) if upright else None
    if crop:
        scene = scene.cropped(crop[:3], crop[3:])
    if clean:
        from ...shrink import cleaning  # its part of scipy takes long to import

        scene = cleaning.clean(scene)
        click.echo(f"{scene.provenance.steps[-1].capitalize()}.")
    if up_now is not None:
        scene = turning.upright(scene, up_now)
        cameras = _moved(cameras, turning.upright_matrix(up_now))
        click.echo(f"Turned upright. Up was {point_text(up_now)}.")
    if matrix is not None:
        scene, cameras = scene.transformed(matrix), _moved(cameras, matrix)
    save(scene, output)
    click.echo(f"Wrote {output}: {len(scene):,} splats, {output.stat().st_size / 1e6:,.1f} MB.")
    if had_levels and scene.hierarchy is None:
        warn(
            f"{output} has no levels of detail, since cropping, cleaning and joining drop them. "
            "`prepare` makes them again, in an .npz or a plain .ply."
        )
    if needs_cameras and output.is_file():
        save_own_cameras(output, cameras)


def _moved(cameras: list[Camera], matrix: Array) -> list[Camera]:
    from ...io.cameras.reading import moved

    return [moved(camera, matrix) for camera in cameras]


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
