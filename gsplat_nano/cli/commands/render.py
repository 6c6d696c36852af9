from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ...spec import FOV, FOV_RANGE
from .. import options
from ..cameras import FOUND_VIEWS, PANORAMA_WIDTH

if TYPE_CHECKING:
    from ..rendering.job import Job


@click.command()
@click.argument("source", metavar="SCENE")
@click.option(
    "-o",
    "--output",
    required=True,
    help="A .png or .jpg picture; a .mp4, .webm, .webp or .gif video; or a folder/.",
)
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
@click.option(
    "--fov",
    type=click.FloatRange(*FOV_RANGE),
    help=f"Degrees across the longer side of found views, {FOV} by default. Giving it also keeps "
    "an orbit from zooming.",
)
@options.time
@options.near
@options.antialias("On by default for found views.")
@options.width
@options.height
@click.option("--format", "suffix", type=click.Choice(["png", "jpg"]), help="For a folder; png.")
@click.option("--alpha", is_flag=True, help="A transparent background. Not for .jpg or .mp4.")
@click.option("--depth", metavar="OUTPUT", help="A file or a folder/ for depth.")
@click.option("--depth-kind", type=click.Choice(["median", "expected"]), help="Median by default.")
@click.option("--depth-scale", type=float, help="Write 16-bit PNG, with this many levels a unit.")
@click.option("--depth-colors", is_flag=True, help="Write depth as a picture, near being bright.")
@click.option(
    "--path",
    type=click.Choice(["orbit", "sway", "smooth", "still"]),
    help="How the camera moves, in a video or a folder. By default, as suits the scene.",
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
      gsplat-nano render scene.ply --alpha --fov 30 --width 480 --height 480 -o turntable.webp
      gsplat-nano render scene.ply --alpha --path orbit -o frames/
      gsplat-nano render scene.ply --cameras camera_path.json -o tour.mp4
    """
    from ...io.images import PICTURE_SUFFIXES
    from ..rendering.job import Job
    from ..rendering.pictures import render_pictures
    from ..rendering.video import render_video

    job = Job(**given)
    _check_camera_options(job)
    _check_output_options(job)
    is_video = job.has_video_options or job.output_suffix not in PICTURE_SUFFIXES
    (render_video if is_video else render_pictures)(job)


def _check_camera_options(job: Job) -> None:
    for name, value in (("--count", job.count), ("--fov", job.fov)):
        if job.camera_source is not None and value:
            raise click.UsageError(f"{name} is for finding views. Leave out --cameras.")
    if job.fov and (job.panorama or job.calibration is not None):
        lens = "--panorama" if job.panorama else "--calibration"
        raise click.UsageError(f"{lens} has a field of view of its own. Leave out --fov.")
    if job.panorama and job.calibration is not None:
        raise click.UsageError("--panorama is a lens of its own. Leave out --calibration.")
    if job.panorama and job.width and job.height and job.width // 2 != job.height:
        raise click.UsageError("A panorama is twice as wide as it is high. Give only --width.")


def _check_output_options(job: Job) -> None:
    from ...io.images import PICTURE_SUFFIXES, names_folder
    from ...io.video import VIDEO_SUFFIXES

    suffix, is_file = job.output_suffix.replace("jpeg", "jpg"), not names_folder(job.output)
    if suffix not in PICTURE_SUFFIXES + VIDEO_SUFFIXES:
        raise click.UsageError(
            f"{job.output}: the name must end in .png, .jpg, .mp4, .webm, .webp, .gif or /."
        )
    if job.suffix and suffix != f".{job.suffix}":
        raise click.UsageError("--format is for a folder. A file's name gives its format.")
    if job.has_video_options and is_file and suffix in PICTURE_SUFFIXES:
        raise click.UsageError(
            "--path, --seconds and --fps are for video. Give -o a name that ends in "
            f"{'' if job.alpha else '.mp4, '}.webm, .webp, .gif or /."
        )
    if job.alpha and suffix == ".mp4":
        raise click.UsageError(
            "MP4 has no alpha. Give -o a name that ends in .webm, .webp or .gif."
        )
    if job.alpha and suffix == ".jpg":
        raise click.UsageError("JPEG has no alpha. --alpha needs PNG.")
    if job.alpha and any(job.background):
        raise click.UsageError("--alpha leaves the background out. Give no --background.")
