"""Works out which cameras a command is to use."""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

import click

from ..errors import SplatError
from .messages import one_line

if TYPE_CHECKING:
    from ..camera import Camera
    from ..io.cameras.reading import CameraFile
    from ..scene import Scene
    from ..views import Viewpoints

FOUND_VIEWS = 8
PANORAMA_WIDTH = 2048


class Saved(NamedTuple):
    """Cameras in the frame of the scene's file."""

    cameras: list[Camera]
    unit: float = 1.0  # how long their dataset's unit is there: nerfstudio scales what it trains on
    lens: Camera | None = None  # from --calibration. `cameras` have it already
    antialias: bool | None = None  # how the viewer showed `cameras`, if it saved them

    def in_dataset_units(self, *scenes: Scene) -> tuple[list[Camera], list[Scene]]:
        """Scales cameras and scenes alike: the same pictures, with depths in dataset units."""
        import numpy as np

        from ..io.cameras.reading import moved

        if abs(self.unit - 1) < 1e-6:
            return self.cameras, list(scenes)
        scaling = np.diag([*[1 / self.unit] * 3, 1])
        cameras = [moved(camera, scaling) for camera in self.cameras]
        return cameras, [scene.transformed(scaling) for scene in scenes]

    def is_antialiased(self, option: bool | None, by_default: bool) -> bool:
        """--antialias or its negative decides, and then a view that was saved from the viewer."""
        return next(each for each in (option, self.antialias, by_default) if each is not None)


def find_saved(
    source: str | None,
    camera_source: str | None,
    dataparser: str | None,
    calibration: str | None,
    is_finding: bool = False,
) -> Saved:
    """Those named, or else any that were saved with the scene. No source means the demo scene."""
    from ..demo import demo_camera
    from ..io.cameras.calibration import load_calibration
    from ..io.cameras.reading import read_cameras
    from ..io.cameras.search import cameras_of, dataparser_of

    lens = None if calibration is None else load_calibration(calibration)
    if source is None:
        if camera_source or dataparser:
            raise click.UsageError("--cameras and --dataparser need the SCENE that they belong to.")
        return Saved(seen_through(lens, [demo_camera()]), lens=lens)
    if camera_source is not None:
        if is_finding:
            raise click.UsageError("--up is for finding views. Leave out --cameras.")
        beside = None if dataparser is not None else dataparser_of(source)
        named = read_cameras(camera_source, dataparser, lens=lens, beside_scene=beside)
        _say_if_export(named, dataparser)
        if named.dataparser:  # scaling a scene needs it, and it must not load while CUDA starts
            import_module("scipy.spatial.transform")
        return Saved(named.cameras, named.unit, lens, named.antialias)
    if dataparser is not None:
        raise click.UsageError("--dataparser moves the poses of --cameras. Give both.")
    if not is_finding and (found := cameras_of(source)):
        click.echo(f"Using the cameras in {one_line(found.name)}.", err=True)
        own = read_cameras(found.address, lens=lens)
        return Saved(own.cameras, lens=lens, antialias=own.antialias)
    return Saved([], lens=lens)


def seen_through(lens: Camera | None, cameras: list[Camera]) -> list[Camera]:
    """The cameras with the lens of --calibration, if that was given."""
    from ..io.cameras.calibration import through_lens

    return [through_lens(lens, camera) for camera in cameras] if lens else cameras


def dataset_for(source: str, folder: str, dataparser: str | None) -> CameraFile:
    """The dataset's cameras, in the scene's frame: a nerfstudio export has one of its own."""
    from ..io.cameras.search import cameras_of, dataparser_of
    from ..io.datasets import find_dataset

    # A scene with cameras of its own is another trainer's, whatever lies beside it.
    beside = None if dataparser is not None or cameras_of(source) else dataparser_of(source)
    found = find_dataset(folder, dataparser, beside)
    _say_if_export(found, dataparser)
    return found


def _say_if_export(found: CameraFile, dataparser: str | None) -> None:
    if found.dataparser and dataparser is None:
        name = one_line(found.dataparser.name)
        click.echo(f"Taking the scene for a nerfstudio export, because of {name}.", err=True)


def check_time(time: float | None, *scenes: Scene) -> None:
    if time is not None and not any(scene.dynamic for scene in scenes):
        raise click.UsageError("--time is for a dynamic scene, and this one is static.")


def viewpoints(
    scene: Scene,
    saved: list[Camera],
    up: tuple[float, ...] | None,
    count: int = FOUND_VIEWS,
    width: int | None = None,
    height: int | None = None,
    lens: Camera | None = None,
    fov: float | None = None,
) -> Viewpoints:
    """The saved cameras, or if there are none, views found for the scene, through `lens`."""
    from ..views import find_viewpoints, viewpoints_of

    if saved:
        return viewpoints_of(scene, saved, up)
    if lens is None:
        return find_viewpoints(scene, count, up, width, height, fov=fov)
    found = find_viewpoints(scene, count, up, lens.width, lens.height)
    return found._replace(cameras=seen_through(lens, found.cameras))


def chosen_indices(cameras: list[Camera], view: str | None) -> list[int]:
    """What --view picks: one camera by name, or else by index. No --view picks all."""
    if view is None:
        return list(range(len(cameras)))
    # Paths are slow to make, and a trajectory has many names. These are all that could fit.
    may_fit = re.compile(r"(?:^|[\\/:])" + re.escape(view.rpartition("/")[2])).search
    names = {
        index: PureWindowsPath(camera.name)
        for index, camera in enumerate(cameras)
        if camera.name and may_fit(camera.name)
    }
    for spelling in (
        lambda name: name.as_posix(),
        lambda name: (name.parent / name.stem).as_posix(),
        lambda name: name.name,
        lambda name: name.stem,
    ):
        matches = [index for index, name in names.items() if name.name and spelling(name) == view]
        if len(matches) > 1:
            shown = ", ".join(map(str, matches[:5])) + ", ..." * (len(matches) > 5)
            raise SplatError(f"--view {view} fits cameras {shown}. Give a whole name, or an index.")
        if matches:
            return matches
    # Among photographs numbered 00001, 00002 and so on, 00010 is a name even if it is missing.
    stems = (PureWindowsPath(camera.name or "").stem for camera in cameras)
    is_padded = len(view) > 1 and view[0] == "0"
    is_name = is_padded and any(stem.isdecimal() and len(stem) == len(view) for stem in stems)
    if view.isdecimal() and not is_name and int(view) < len(cameras):
        return [int(view)]
    raise SplatError(f"--view {view} is neither a name nor an index up to {len(cameras) - 1}.")
