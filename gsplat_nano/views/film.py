"""Plans a video: a camera and a time for each frame."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from ..camera import Camera, camera_list
from ..errors import SplatError
from ..scene import Scene, check_scene
from ..support.arrays import Array, ArrayLike, evenly_spaced, whole_number
from . import Viewpoints, find_viewpoints, paths, viewpoints_of
from .backdrop import WIDEST_NEAR_BACKDROP, find_backdrop
from .geometry import frame_with_up, off_centre, share_in_view
from .outline import outline, splat_tips
from .photograph import pivot_distance
from .samples import Sampler

SECONDS = 6
_KINDS = ("orbit", "sway", "smooth", "still")
_TOURED_VIEWS = 8
_RADIANS_A_SECOND = 0.5  # of the picture, along a smooth path
_SMOOTH_SECONDS = 2, 120
_MAX_FRAMES = 1_000_000
# A trajectory may have hundreds of poses a second, and a spline through them all is slow to fit.
_MOST_STOPS = 5000
_SAMPLES = 20_000
_WHOLE = 0.98  # a camera that shows this much of the subject is meant to show all of it


class Film(NamedTuple):
    move: paths.Move
    frames: int
    is_loop: bool = False  # it ends where it starts, so the last frame stops one step short

    def shots(self, time: float | None) -> Iterator[tuple[Camera, float]]:
        """Each frame's camera and time. Without a fixed `time`, it runs from 0 to 1."""
        for index in range(self.frames):
            share = index / max(self.frames - 1, 1)
            camera = self.move(index / self.frames if self.is_loop else share)
            yield camera, share if time is None else time


def camera_path(
    scene: Scene,
    frames: int,
    kind: str | None = None,
    cameras: Iterable[Camera] | None = None,
    *,
    up: ArrayLike = None,
    width: int | None = None,
    height: int | None = None,
    fov: float | None = None,
) -> list[Camera]:
    """A camera for each frame of a video. For a dynamic scene, their times run from 0 to 1.

    `kind` is "orbit", "sway" or "still", from the first of `cameras`, or "smooth", through them
    all. Without `cameras`, views are found. By default it is "smooth" for several cameras, and
    otherwise what suits the scene. `fov` is as in `find_cameras`. With it, a path keeps its subject
    whole by standing further back, and not by zooming.
    """
    check_scene(scene)
    if (frames := whole_number("frames", frames)) > _MAX_FRAMES:
        raise SplatError(f"frames must be at most {_MAX_FRAMES:,}, not {frames:,}.")
    if not (kind is None or (isinstance(kind, str) and kind in _KINDS)):
        raise SplatError(f"kind must be one of {', '.join(_KINDS)}, not {kind!r}.")
    if cameras is None:
        count = _TOURED_VIEWS if kind == "smooth" else 1
        views = find_viewpoints(scene, count, up, width, height, fov=fov)
    elif fov is not None:
        raise SplatError("fov is for finding views. Leave out `cameras`.")
    else:
        views = viewpoints_of(scene, camera_list(cameras), up)
    views = views._replace(cameras=[each.fitted(width, height) for each in stops_of(views.cameras)])
    kind = kind or ("smooth" if len(views.cameras) > 1 else None)
    shots = plan_film(scene, views, kind, seconds=frames, fps=1).shots(None)
    return [replace(camera, time=time) if scene.dynamic else camera for camera, time in shots]


def stops_of(cameras: list[Camera]) -> list[Camera]:
    """Those that a smooth path passes through. The first and the last are among them."""
    return [*evenly_spaced(cameras[:-1], _MOST_STOPS - 1), cameras[-1]]


def frame_by_frame(cameras: list[Camera]) -> Film:
    return Film(lambda share: cameras[round(share * (len(cameras) - 1))], len(cameras))


def plan_film(
    scene: Scene, views: Viewpoints, path: str | None, seconds: float | None, fps: float
) -> Film:
    """`path` is "orbit", "sway", "smooth", "still", or None for the one that suits the scene."""
    start = views.cameras[0]
    distance = paths.focus_distance(scene, start, views.up)
    if path is None:
        path = "still" if scene.dynamic else "orbit" if views.is_around else "sway"
    if path == "smooth":
        move, length = _tour(scene, views, distance)
        shortest, longest = _SMOOTH_SECONDS
        seconds = seconds or min(max(length / _RADIANS_A_SECOND, shortest), longest)
    elif path == "orbit":
        move = _orbit(scene, views, distance)
    elif path == "sway" and views.is_photograph:
        move = paths.parallax(start, pivot_distance(scene, start, views.up), views.up)
    elif path == "sway":
        move = paths.sway(start, distance, views.up)
    else:
        move = paths.still(start)
    frames = (seconds or SECONDS) * fps
    if frames > _MAX_FRAMES:
        raise SplatError(f"The seconds times the fps is over the limit of {_MAX_FRAMES:,} frames.")
    return Film(move, max(1, round(frames)), is_loop=path in ("orbit", "sway"))


def _orbit(scene: Scene, views: Viewpoints, distance: float) -> paths.Move:
    """About the subject, if the first view shows all of it; or else about what that view faces."""
    start, subject = views.cameras[0], views.subject
    if subject is None and scene.at(0).opacities.any():
        sampler = Sampler(scene.at(0))
        samples = sampler.samples(_SAMPLES)
        if share_in_view(start, sampler.in_world(samples.positions)) > _WHOLE:
            subject = sampler.in_world(outline(splat_tips(samples)))
    if subject is None:
        return paths.orbit(start, distance, views.up)
    move = paths.circle(start, _middle(subject, views.up), views.up)
    return _framed(move, subject[off_centre(start, subject) < 1], scene, views)


def _tour(scene: Scene, views: Viewpoints, distance: float) -> tuple[paths.Move, float]:
    start = views.cameras[0]
    cameras = [camera.fitted(start.width, start.height) for camera in views.cameras]
    if views.subject is None:
        return paths.through(cameras, distance)
    # Found views come best first, and the straight way between two may lead through the subject.
    cameras = paths.round_about(cameras, _middle(views.subject, views.up), views.up)
    move, length = paths.through(cameras, distance)
    return _framed(move, views.subject, scene, views), length


def _framed(move: paths.Move, points: Array, scene: Scene, views: Viewpoints) -> paths.Move:
    """Keeps the points in view, by stepping back or zooming out. Near a dome it may crop."""
    start, backdrop = views.cameras[0], find_backdrop(scene.at(0))
    if views.holds_fov:
        further = paths.stepped_back(move, points)
        places = (camera.position - scene.origin for camera in paths.checked_cameras(further))
        if not backdrop.contains(np.array(list(places))).any():
            return further
    most_zoom = np.inf
    if backdrop.is_near(start.position - scene.origin):
        least_focal = min(start.fx / start.width, start.fy / start.height)
        most_zoom = 2 * WIDEST_NEAR_BACKDROP * least_focal
    return paths.keeping_in_frame(move, points, most_zoom)


def _middle(points: Array, up: Array) -> Array:
    rotation = frame_with_up(up)
    return np.percentile(points @ rotation.T, [0, 100], axis=0).mean(axis=0) @ rotation
