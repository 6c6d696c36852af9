from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...errors import SplatError
from .. import options
from ..cameras import find_saved
from ..messages import exit_as_interrupted, one_line, progress, warn
from ..outputs import check_file_output, check_picture_output

if TYPE_CHECKING:
    from ...camera import Camera
    from ...io.footage import Shot

_LONGEST_SIDE = 1280  # larger pictures are shrunk as they are decoded
_VIDEO_SEARCH_INTERVAL = 10
_NAMES_SHOWN = 5


@click.command()
@click.argument("source", metavar="SCENE")
@click.argument("pictures", metavar="IMAGES_OR_VIDEO...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="A TUM trajectory (.txt), or cameras (.json).",
)
@options.calibration
@options.cameras
@options.dataparser
@options.sheet
@options.backend
def locate(
    source: str,
    pictures: tuple[str, ...],
    output: Path,
    calibration: str | None,
    camera_source: str | None,
    dataparser: str | None,
    sheet: str | None,
    backend: str,
) -> None:
    """Finds where in a scene photographs or a video were taken.

    The lens is that of --calibration, or else that of the first of --cameras. The search starts
    from --cameras, or from the cameras saved with the scene, or else from views found for it.
    Pictures that are not found are left out of the output.

    \b
    Examples:
      gsplat-nano locate room.ply drive.mp4 --calibration camera.yaml -o path.txt
      gsplat-nano locate room.ply photos/ --cameras dataset/ -o poses.json --sheet sheet.jpg
    """
    from ...backends.cuda.startup import starting_cuda
    from ...io.cameras import save_cameras
    from ...io.cameras.calibration import load_calibration
    from ...io.cameras.search import cameras_of
    from ...io.cameras.trajectory import save_trajectory
    from ...io.footage import open_footage
    from ...io.images import save_image
    from ...io.scenes import load
    from ...localization import opencv  # noqa: F401  (if it is missing, say so before the work)
    from ...localization.localizer import Localizer
    from ...quality.sheets import MOST_ROWS
    from ...support.arrays import evenly_spaced

    if not (calibration or camera_source):
        raise click.UsageError("Give the camera's lens, with --calibration or --cameras.")
    if output.suffix.lower() not in (".txt", ".json"):
        raise click.UsageError(f"{output}: the name must end in .txt or .json.")
    footage, saved = open_footage(pictures), find_saved(source, camera_source, dataparser, None)
    beside = cameras_of(source)
    inputs = source, camera_source, calibration, dataparser, *map(str, footage.files)
    check_file_output(output, *inputs, beside.address if beside else None)
    check_picture_output(sheet, saved.cameras, *inputs)
    lens = load_calibration(calibration) if calibration else saved.cameras[0]
    with starting_cuda(backend):
        cameras, (scene,) = saved.in_dataset_units(load(source))

    found: list[Camera] = []
    stamps, lost, shown, is_interrupted = [], [], [], False
    in_sheet = set(evenly_spaced(range(footage.count), MOST_ROWS if sheet else 0))
    with progress(footage.count, "picture") as bar, Localizer(
        scene,
        cameras or None,
        backend=backend,
        progress=partial(_show_indexing, bar),
    ) as localizer:
        shots, to_locate = tee(footage.shots(_LONGEST_SIDE))
        interval = _VIDEO_SEARCH_INTERVAL if footage.is_video else 1
        locations = localizer.follow((shot.image for shot in to_locate), lens, False, interval)
        try:
            for index, (shot, location) in enumerate(zip(shots, locations)):
                if location.found:
                    found.append(replace(location.camera, name=shot.name, image_path=None))
                    stamps.append(_timestamp(shot, index))
                else:
                    lost.append(shot.name)
                if index in in_sheet:
                    shown.append((shot.image, location))
                bar.set_postfix(lost=len(lost), refresh=False)
                bar.update()
        except KeyboardInterrupt:
            if not found:
                raise
            is_interrupted = True
        if sheet and shown:
            save_image(localizer.sheet(shown), sheet)

    if not found:
        raise SplatError("No picture was found in the scene. Is the calibration this camera's?")
    if output.suffix.lower() == ".json":
        save_cameras(found, output)
    else:
        save_trajectory(found, output, stamps)
    if lost:
        more = f" and {len(lost) - _NAMES_SHOWN:,} more" * (len(lost) > _NAMES_SHOWN)
        warn(f"Not found: {', '.join(lost[:_NAMES_SHOWN])}{more}.")
    summary = f"{one_line(str(output))}: {len(found):,} of {len(found) + len(lost):,} pictures."
    if is_interrupted:
        exit_as_interrupted(summary)
    click.echo(summary)


def _show_indexing(bar: Any, done: int, count: int) -> None:
    bar.set_postfix_str(f"drawing the map, {done} of {count}", refresh=False)
    bar.update(0)


def _timestamp(shot: Shot, index: int) -> str:
    """A video's own, or a photograph's name if that is a number, as in TUM's and EuRoC's data."""
    if shot.timestamp is not None:
        return f"{shot.timestamp:.6f}"
    stem = Path(shot.name).stem
    if re.fullmatch(r"[0-9]{19}", stem):  # nanoseconds since 1970
        return f"{stem[:-9]}.{stem[-9:]}"
    return stem if re.fullmatch(r"[0-9]+(\.[0-9]+)?", stem) else str(index)
