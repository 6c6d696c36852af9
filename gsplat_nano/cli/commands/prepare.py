from __future__ import annotations

from pathlib import Path

import click

from .. import options
from ..messages import progress
from ..outputs import check_file_output, refuse_to_overwrite
from ..scene_cameras import (
    cameras_saved_with,
    own_camera_file,
    save_own_cameras,
    would_find_other_cameras,
)


@click.command()
@click.argument("source", metavar="SCENE")
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.SCENE_FILE,
    help="An .npz, which opens quickest, or a .ply, which other programs open too.",
)
@click.option("--sh-degree", type=click.IntRange(0), help="Keep no higher SH degree than this.")
def prepare(source: str, output: Path, sh_degree: int | None) -> None:
    """Saves a scene with its levels of detail, so that it opens ready for a fixed frame rate.

    A streamed SOG is read at its finest level. The scene is kept in temporary files beside the
    output, so it need not fit in memory.

    \b
    Examples:
      gsplat-nano prepare scene.ply -o scene.npz
      gsplat-nano prepare site/lod-meta.json -o site.lod.ply
    """
    from ...io.scenes.preparing import prepare_file

    check_file_output(output, source)
    if needs_cameras := would_find_other_cameras(output, source):
        refuse_to_overwrite(own_camera_file(output), source)
    with progress(0, "splat") as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        count = prepare_file(source, output, sh_degree, show)
    size = output.stat().st_size
    click.echo(f"Wrote {output}: {count:,} splats with levels of detail, {size / 1e6:,.1f} MB.")
    if needs_cameras and output.is_file():
        save_own_cameras(output, cameras_saved_with(source))
