from __future__ import annotations

import re
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import click

from ...errors import SplatError
from .. import options
from ..cameras import find_saved
from ..messages import exit_as_interrupted, one_line, progress, warn
from ..outputs import check_file_output, check_picture_output

if TYPE_CHECKING:
    from ...camera import Camera
    from ...io.footage import Footage, Shot
    from ...localization.localizer import Localizer, Location
    from ...support.arrays import Array

_LONGEST_SIDE = 1280  # larger pictures are shrunk as they are decoded
_VIDEO_SEARCH_INTERVAL = 10
_NAMES_SHOWN = 5
_LENS_TOLERANCE = 1.02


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

    The lens is that of --calibration, or else the one that --cameras share. The search starts
    from --cameras, or from the cameras saved with the scene, or else from views found for it.
    Pictures that are not found are left out of the output.

    \b
    Examples:
      gsplat-nano locate room.ply drive.mp4 --calibration camera.yaml -o path.txt
      gsplat-nano locate room.ply photos/ --cameras dataset/ -o poses.json --sheet sheet.jpg
    """
    from ...backends.cuda.startup import starting_cuda
    from ...io.cameras import save_cameras
    from ...io.cameras.reading import moved, scene_to_capture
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
    footage = open_footage(pictures)
    saved, beside = find_saved(source, camera_source, dataparser, calibration), cameras_of(source)
    inputs = source, camera_source, calibration, dataparser, *map(str, footage.files)
    check_file_output(output, *inputs, beside.address if beside else None)
    check_picture_output(sheet, saved.cameras, *inputs)
    lens = saved.lens or _shared_lens(saved.cameras)
    to_capture = scene_to_capture(source, dataparser)  # the frame in which trajectories are read
    with starting_cuda(backend):
        scene = load(source)

    found: list[Camera] = []
    stamps, lost, shown, stop = [], [], [], None
    in_sheet = set(evenly_spaced(range(footage.count), MOST_ROWS if sheet else 0))
    with progress(footage.count, "picture") as bar, Localizer(
        scene, saved.cameras or None, backend=backend, progress=partial(_show_indexing, bar)
    ) as localizer:
        try:
            for index, shot, location in _located(localizer, footage, lens):
                if location:
                    found.append(replace(location.camera, name=shot.name, image_path=None))
                    stamps.append(_timestamp(shot, index))
                else:
                    lost.append(shot.name)
                if index in in_sheet:
                    shown.append((shot.image, location))
                bar.set_postfix(lost=len(lost), refresh=False)
                bar.update()
        except (KeyboardInterrupt, SplatError) as error:  # the work so far is kept
            if not found:
                raise
            stop = error
        if sheet and shown:
            save_image(localizer.sheet(shown), sheet)

    if not found:
        raise SplatError("No picture was found in the scene. Is the calibration this camera's?")
    if output.suffix.lower() == ".json":
        save_cameras(found, output)
    else:
        save_trajectory([moved(camera, to_capture) for camera in found], output, stamps)
    if lost:
        more = f" and {len(lost) - _NAMES_SHOWN:,} more" * (len(lost) > _NAMES_SHOWN)
        warn(f"Not found: {', '.join(lost[:_NAMES_SHOWN])}{more}.")
    summary = f"{one_line(str(output))}: {len(found):,} of {len(found) + len(lost):,} pictures."
    if isinstance(stop, SplatError):
        raise SplatError(f"{stop} The poses before it are kept. {summary}")
    if stop:
        exit_as_interrupted(summary)
    click.echo(summary)


def _shared_lens(cameras: list[Camera]) -> Camera:
    """A wrong focal length gives a wrong pose that scores well."""
    fields = [camera.fx / max(camera.width, camera.height) for camera in cameras]
    if max(fields) > _LENS_TOLERANCE * min(fields) or len({each.lens for each in cameras}) > 1:
        raise SplatError("The cameras of --cameras have different lenses. Give --calibration.")
    return cameras[0]


def _located(
    localizer: Localizer, footage: Footage, lens: Camera
) -> Iterator[tuple[int, Shot, Location]]:
    """Each shot with its index, but for photographs of another shape than the lens's."""
    from ...io.photographs import has_shape

    waiting: deque[tuple[int, Shot]] = deque()

    def images() -> Iterator[Array]:
        for index, shot in enumerate(footage.shots(_LONGEST_SIDE)):
            if len(footage.files) == 1 or has_shape(shot.image.shape[1::-1], lens):
                waiting.append((index, shot))
                yield shot.image
            else:
                warn(f"Skipped {shot.name}. Was it cropped or turned after calibration?")

    interval = _VIDEO_SEARCH_INTERVAL if footage.is_video else 1
    for location in localizer.follow(images(), lens, False, interval):
        yield *waiting.popleft(), location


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
