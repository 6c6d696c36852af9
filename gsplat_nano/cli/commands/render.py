from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from .. import options
from ..cameras import FOUND_VIEWS, PANORAMA_WIDTH


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("-o", "--output", required=True, help="A .png, .jpg or .mp4 file, or a folder/.")
@options.cameras
@options.calibration
@click.option("--view", help="One camera's name or index. By default the first; all for a folder.")
@click.option(
    "--panorama",
    is_flag=True,
    help=f"See all round from each camera's place. {PANORAMA_WIDTH} pixels wide by default.",
)
@options.dataparser
@options.up
@click.option("--count", type=options.COUNT, help=f"Views to find. By default {FOUND_VIEWS}.")
@options.time
@options.near
@options.antialias("On by default for found views.")
@options.width
@options.height
@click.option("--format", "suffix", type=click.Choice(["png", "jpg"]), help="For a folder; png.")
@click.option("--alpha", is_flag=True, help="Write RGBA PNG, with no background.")
@click.option("--depth", metavar="OUTPUT", help="A file or a folder/ for depth.")
@click.option("--depth-kind", type=click.Choice(["median", "expected"]), help="Median by default.")
@click.option("--depth-scale", type=float, help="Write 16-bit PNG, with this many levels a unit.")
@click.option("--depth-colors", is_flag=True, help="Write depth as a picture, near being bright.")
@click.option(
    "--path",
    type=click.Choice(["orbit", "sway", "smooth", "still"]),
    help="How a video's camera moves. By default, as suits the scene.",
)
@click.option("--seconds", type=float, help="A video's length. By default, as suits the path.")
@click.option(
    "--fps", type=click.FloatRange(1, 240), help=f"{options.FPS}, or a camera path's own."
)
@options.background
@options.backend
def render(**given: Any) -> None:
    """Draws a scene to a picture, a folder of them, or a video.

    SCENE is a file, a trainer's output folder, a URL, or archive.zip::member. Without --cameras it
    is seen from the cameras that its trainer saved, or else from views found for it.

    \b
    Examples:
      gsplat-nano render scene.ply -o out.png
      gsplat-nano render scene.ply --up z --count 12 -o views/
      gsplat-nano render scene.ply --cameras cameras.json --view 3 -o out.png
      gsplat-nano render scene.ply --cameras groundtruth.txt --calibration camera.yaml -o frames/
      gsplat-nano render scene.ply --panorama -o panorama.jpg
      gsplat-nano render scene.ply --alpha -o cutout.png --depth depth.npy
      gsplat-nano render output/garden -o rgb/ --depth depth/ --depth-scale 1000
      gsplat-nano render scene.ply -o orbit.mp4
      gsplat-nano render scene.ply --cameras camera_path.json -o tour.mp4
    """
    from ..rendering.job import Job, names_folder
    from ..rendering.pictures import render_pictures
    from ..rendering.video import render_video

    job = Job(**given)
    if job.camera_source is not None and job.count:
        raise click.UsageError("--count is for finding views. Leave out --cameras.")
    if job.panorama and job.calibration is not None:
        raise click.UsageError("--panorama is a lens of its own. Leave out --calibration.")
    if job.panorama and job.width and job.height and job.width // 2 != job.height:
        raise click.UsageError("A panorama is twice as wide as it is high. Give only --width.")
    own_suffix = Path(job.output).suffix.lower().replace("jpeg", "jpg")
    if job.suffix and not names_folder(job.output) and own_suffix != f".{job.suffix}":
        raise click.UsageError("--format is for a folder. A file's name gives its format.")
    is_video = own_suffix == ".mp4" and not names_folder(job.output)
    (render_video if is_video else render_pictures)(job)
