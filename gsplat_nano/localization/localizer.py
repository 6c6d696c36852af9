"""The public face of localisation: checks arguments, and puts tracking and search in order."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator

import numpy as np

from ..camera import Camera, camera_list, with_stored_pose
from ..errors import SplatError
from ..geometry.poses import inverse_pose
from ..io.images import checked_picture
from ..io.photographs import has_shape, shape_error
from ..quality.sheets import MOST_ROWS, sheet_of, sheet_row
from ..renderer import Renderer
from ..scene import Scene, check_scene
from ..support.arrays import Array, ArrayLike, evenly_spaced, whole_number
from .tracking import Fit, Tracker, best_of

if TYPE_CHECKING:
    from .proposals import MapView
    from .search import Search

_SHORTEST_SIDE = 48


@dataclass(frozen=True)
class Location:
    found: bool
    camera: Camera  # the one that was given; if `found`, at the pose that was found
    score: float  # how well the map correlates with the picture, from 0 to 1

    def __bool__(self) -> bool:
        return self.found


class Localizer:
    """Finds a camera's pose in a scene, from a picture that it took.

    `cameras` says where the camera may be, for a search with no guess. By default views are found.
    The first such search draws them, and tells `progress` how many are done, and of how many.
    `backend` and `stream` are the Renderer's. Closing it, or leaving `with`, frees GPU memory.
    """

    def __init__(
        self,
        scene: Scene,
        cameras: Iterable[Camera] | None = None,
        *,
        backend: str = "auto",
        stream: Any = None,
        progress: Callable[[int, int], object] | None = None,
    ) -> None:
        check_scene(scene)
        self._scene, self._progress = scene, progress
        self._cameras = None if cameras is None else camera_list(cameras)
        # A camera averages the light over each pixel, which the trainer's filter does not.
        self.renderer = Renderer(scene.with_antialiasing(), backend, stream=stream)
        self._tracker = Tracker(self.renderer, scene, stream)
        self._index: tuple[float | None, list[MapView]] | None = None  # with its time
        self._lock = threading.Lock()  # the tracker holds one photograph

    def track(self, image: ArrayLike, camera: Camera) -> Location:
        """From a pose that is within a few degrees, and a few percent of the view's depth."""
        with self._lock:
            self._load(image, camera)
            return _location(camera, self._tracker.refine(camera.world_to_camera))

    def locate(self, image: ArrayLike, camera: Camera, guess: bool = True) -> Location:
        """`camera` gives the lens and, if `guess`, a rough pose to search near."""
        with self._lock:
            search = self._search(*self._load(image, camera))
            pose = camera.camera_to_world
            fits = (
                chain(search.at(pose), search.around(pose, self._scene))
                if guess
                else self._anywhere(search)
            )
            return _location(camera, best_of(fits))

    def follow(
        self,
        images: Iterable[ArrayLike],
        camera: Camera,
        guess: bool = True,
        search_interval: int = 1,
    ) -> Iterator[Location]:
        """A location for each picture of a video. It tracks, and searches when it is lost.

        If `guess`, `camera` is near the first picture's pose. While it stays lost, only one
        picture in each `search_interval` is searched for, since a search that fails is slow.
        """
        search_interval, lost = whole_number("search_interval", search_interval), 0
        velocity = None  # from the pose before the last to the last, if both were tracked
        for image in images:
            with self._lock:
                loaded, last = self._load(image, camera), camera.world_to_camera
                start = last if velocity is None else velocity @ last
                fits: Iterable[Fit] = [self._tracker.refine(start)] if guess else []
                is_tracked = (fit := best_of(fits)).is_found
                if not is_tracked and lost % search_interval == 0:
                    search = self._search(*loaded)
                    near = search.at(camera.camera_to_world) if guess else []
                    fit = best_of(chain(fits, near, self._anywhere(search)))
            velocity = fit.world_to_camera @ inverse_pose(last) if is_tracked and not lost else None
            lost, guess = 0 if fit.is_found else lost + 1, guess or fit.is_found
            location = _location(camera, fit)
            camera = location.camera
            yield location

    def sheet(self, located: Iterable[tuple[ArrayLike, Location]]) -> Array:
        """A row for each of up to 16 images: itself, the map from its pose, and the difference.

        The map's side is black where the pose was not found.
        """
        rows = []
        for image, location in evenly_spaced(list(located), MOST_ROWS):
            photograph, camera = _checked(image, location.camera)
            photograph = np.broadcast_to(photograph, (camera.height, camera.width, 3))
            drawing = self.renderer.render(camera) if location else np.zeros_like(photograph)
            rows.append(sheet_row(photograph, drawing))
        if not rows:
            raise SplatError("A sheet needs one pair of an image and its Location, or more.")
        return sheet_of(rows)

    def close(self) -> None:
        with self._lock:
            self._index = None
            self._tracker.close()
            self.renderer.close()

    def __enter__(self) -> Localizer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _load(self, image: ArrayLike, camera: Camera) -> tuple[Array, Camera]:
        photograph, camera = _checked(image, camera)
        self._tracker.load(photograph, camera)
        return photograph, camera

    def _search(self, photograph: Array, camera: Camera) -> Search:
        from .search import Search  # which needs OpenCV

        return Search(self.renderer, self._tracker, photograph, camera)

    def _anywhere(self, search: Search) -> Iterator[Fit]:
        from .index import draw_index

        if search.is_worth_widening:
            time = search.time if self._scene.dynamic else None
            if self._index is None or self._index[0] != time:
                views = draw_index(self.renderer, self._scene, self._cameras, time, self._progress)
                self._index = time, views
            yield from search.among(self._index[1])


def _checked(image: ArrayLike, camera: Camera) -> tuple[Array, Camera]:
    """The image as uint8 (height, width, 1 or 3), and the camera at its size."""
    if not isinstance(camera, Camera):
        raise SplatError(f"camera must be a Camera, not {type(camera).__name__}.")
    pixels = checked_picture("image", image)
    height, width = pixels.shape[:2]
    if (width, height) != (camera.width, camera.height):
        if not has_shape((width, height), camera):
            raise shape_error("The image", (width, height), camera)
        camera = camera.resized(width, height)
    if min(width, height) < _SHORTEST_SIDE:
        raise SplatError(f"image must be {_SHORTEST_SIDE} pixels a side or more.")
    return pixels.reshape(height, width, -1)[..., :3], camera


def _location(camera: Camera, fit: Fit) -> Location:
    posed = with_stored_pose(camera, fit.world_to_camera) if fit.is_found else camera
    return Location(fit.is_found, posed, fit.score)
