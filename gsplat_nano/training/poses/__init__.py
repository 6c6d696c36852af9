"""Makes a COLMAP dataset from a video or photographs.

pictures.py writes the frames that keyframes.py picks, sfm.py places them, advice.py explains those
that it could not place, masks.py adds their masks, and folder.py keeps the result for next time.
"""

from __future__ import annotations

import os
import shlex
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...camera import Camera
from ...errors import SplatError, SplatWarning
from ...io.cameras.reading import read_cameras
from ...io.datasets import MIN_VIEWS
from ...io.footage import Footage, FootageLike, open_footage
from ...spec import POSED_FRAMES
from ...support.arrays import whole_number
from . import advice
from .folder import check_folder, fingerprint, finished_record, put_in_place, workspace
from .masks import update_masks
from .pictures import StageProgress, write_pictures
from .sfm import PICTURES, place, require_pycolmap

_MAX_FRAMES = 2000  # their times must fit one argument of ffmpeg


@dataclass(frozen=True, repr=False)
class EstimatedPoses:
    """It also serves as the folder's path, for `train` and `load_dataset`."""

    folder: Path
    cameras: list[Camera]  # of the pictures that were placed
    unplaced: dict[str, str]  # the likely cause, by the picture's name
    reprojection_error: float  # the mean, in pixels
    is_reused: bool  # an earlier call had made the dataset

    def __fspath__(self) -> str:
        return str(self.folder)

    def __len__(self) -> int:
        return len(self.cameras)

    def __repr__(self) -> str:
        count = f"{len(self):,} of {len(self) + len(self.unplaced):,}"
        return f"<EstimatedPoses: {count} pictures placed, in {self.folder}>"


def estimate_poses(
    source: FootageLike,
    folder: str | os.PathLike[str],
    *,
    frames: int | None = None,
    progress: StageProgress | None = None,
) -> EstimatedPoses:
    """Makes `folder` a COLMAP dataset of a video or of photographs, unless it already is that.

    At most `frames` pictures are used: 300 by default, or as many as a kept dataset has.
    `progress` is called with a stage's name, what is done, and the total (0 until it is known).
    Needs pycolmap, and no GPU. Warns of the pictures that could not be placed.
    """
    if not isinstance(folder, (str, os.PathLike)):
        raise SplatError(f"folder must be a path, not a {type(folder).__name__}.")
    if frames is not None and not MIN_VIEWS <= whole_number("frames", frames) <= _MAX_FRAMES:
        raise SplatError(f"frames must be from {MIN_VIEWS} to {_MAX_FRAMES:,}, not {frames:,}.")
    folder, footage = Path(folder).expanduser(), open_footage(source)
    content = fingerprint(footage)
    record = finished_record(folder, content, frames)
    is_reused = record is not None
    if record is None:
        name = os.fspath(source) if isinstance(source, (str, os.PathLike)) else "photographs"
        record = {"source": content, "frames": int(frames or POSED_FRAMES)}
        _make_dataset(footage, name, folder, record, progress or (lambda *_: None))
    return _poses_in(folder, footage, record, is_reused)


def kept_poses(source: Path, folder: Path, frames: int | None = None) -> EstimatedPoses:
    """For going on from a scene: poses that are found again come in other coordinates."""
    footage = open_footage(source)
    if not (record := finished_record(folder, fingerprint(footage), frames)):
        raise SplatError(
            f"{folder} does not hold the poses of {source} as it is now, and new poses would not "
            "fit the scene to start from. Give the dataset that the scene was trained on."
        )
    return _poses_in(folder, footage, record, is_reused=True)


def _poses_in(
    folder: Path, footage: Footage, record: dict[str, Any], is_reused: bool
) -> EstimatedPoses:
    for warning in record["warnings"]:
        warnings.warn(warning, SplatWarning, stacklevel=3)
    cameras = read_cameras(folder.absolute(), as_dataset=True).cameras
    update_masks(footage, cameras, folder)
    return EstimatedPoses(folder, cameras, record["unplaced"], record["error"], is_reused)


def _make_dataset(
    footage: Footage, name: str, folder: Path, record: dict[str, Any], progress: StageProgress
) -> None:
    """Adds the outcome to `record`."""
    if not footage.is_video and footage.count < MIN_VIEWS:
        raise SplatError(
            f"{name}: poses need a video, or at least {MIN_VIEWS} photographs, not "
            f"{footage.count}. Dozens are usual."
        )
    check_folder(folder, footage)
    require_pycolmap(shlex.quote(Path(name).name))
    with workspace(folder) as work:
        pictures = write_pictures(footage, record["frames"], work / PICTURES, progress)
        if len(pictures) < MIN_VIEWS:
            raise SplatError(f"{name}: the view hardly changes. {advice.FROM_ONE_SPOT}")
        placement = place(pictures, work, progress)
        unplaced = advice.causes(pictures, placement)
        kind = "frames" if footage.is_video else "photographs"
        failure = f"{len(unplaced):,} of {len(pictures):,} {kind} could not be placed"
        if len(placement.placed) < MIN_VIEWS and placement.is_well_matched:
            raise SplatError(f"{name}: {failure}. {advice.FROM_ONE_SPOT}")
        notes = [f"{failure}: {advice.explanation(pictures, unplaced)}"] if unplaced else []
        if len(placement.placed) < MIN_VIEWS:
            raise SplatError(f"{name}: {notes[0]}")
        if not placement.is_sound:
            notes.append(advice.UNSOUND)

        (work / "images").mkdir()
        for picture in pictures:
            if picture.name not in unplaced:
                (work / PICTURES / picture.file).rename(work / "images" / picture.name)
        record.update(unplaced=unplaced, warnings=notes, error=placement.reprojection_error)
        check_folder(folder, footage)  # again, since minutes have passed
        put_in_place(work, folder, record)
