"""Checks what callers ask for, and hands it to a back end."""

from __future__ import annotations

import operator
import shutil
import warnings
from collections import deque
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple, NoReturn, Sequence

import numpy as np

from .backends.arguments import each_frame, object_poses, output_names, with_batch
from .backends.cuda.backend import CudaBackend
from .backends.draws import SceneObject
from .backends.paced import PacedBackend
from .backends.reference import ReferenceBackend
from .backends.reference.probe import Probe, probe
from .backends.request import CLOSED, Backend, CuttingBackend, FrameStats, Request
from .backends.settings import Settings
from .camera import Camera
from .errors import CudaUnavailableError, SplatError, SplatWarning
from .motion import checked_time
from .scene import Scene, scene_list
from .spec import TILE
from .support.arrays import Array, ArrayLike, positive_number
from .support.ipython import is_ipython_running


class _FixedSetting(SplatError, AttributeError):
    """Both what the library promises and what Python's attributes raise."""


class _ConstructorArgument:
    """Refuses an assignment, which would otherwise do nothing."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, renderer: object, owner: type) -> NoReturn:
        raise _FixedSetting(f"{self._name} is an argument of Renderer(), not an attribute.")

    def __set__(self, renderer: object, value: object) -> NoReturn:
        raise _FixedSetting(
            f"A Renderer's {self._name} is fixed when it is made. Make a new one to change it."
        )


class RGBD(NamedTuple):
    rgb: Array  # (height, width, 3), uint8
    depth: Array  # (height, width), float32, in scene units; 0 where there is none
    alpha: Array  # (height, width), float32

    def _repr_html_(self) -> str:
        from .io.display import frame_html

        return frame_html(self._asdict())


class Views(NamedTuple):
    """A batch of pictures. What was not asked for is None."""

    rgb: Array | None = None  # (views, height, width, 3), uint8
    depth: Array | None = None  # (views, height, width), float32: median depth, 0 for none
    alpha: Array | None = None  # (views, height, width), float32
    ids: Array | None = None  # (views, height, width), int32: the object's place in the list, or -1

    def _repr_html_(self) -> str:
        from .io.display import batch_html

        return batch_html(self._asdict())


class Renderer:
    """Draws a scene, or a list of scenes as objects that can move.

    Threads may share it. Closing it, or leaving `with`, frees GPU memory.

    `backend` is "auto", "cuda" or "numpy". `background` is RGB in 0..1. `near`, `antialiased`
    and `dilation` follow the scene by default. `stream` is the CuPy stream to draw on, and
    `memory_budget` the most bytes of GPU memory to hold.

    With `fps`, each frame is the best picture that can be drawn in its time, and depends on the
    frames before it. Scenes are then prepared if they were not, and antialiased by default.

    Every call that draws takes `poses`: (objects, 4, 4) object-to-world similarities.
    """

    scene, background, near, antialiased, dilation, stream, memory_budget = (
        _ConstructorArgument() for _ in range(7)
    )

    def __init__(
        self,
        scene: Scene | Sequence[Scene],
        backend: str = "auto",
        background: ArrayLike = (0, 0, 0),
        near: float | None = None,
        antialiased: bool | None = None,
        dilation: float | None = None,
        stream: Any = None,
        memory_budget: int | None = None,
        fps: float | None = None,
    ) -> None:
        scenes = scene_list(scene)
        if memory_budget is not None:
            memory_budget = int(positive_number("memory_budget", memory_budget))
        if fps is not None:
            fps, scenes = positive_number("fps", fps), _for_a_rate(scenes, antialiased)
        self._objects = [SceneObject.of(each, antialiased, dilation, near) for each in scenes]
        self._is_dynamic = any(each.dynamic for each in scenes)
        self._settings = Settings.for_scenes(scenes, background, near)
        if fps is not None:
            self._objects = [
                each._replace(hierarchy=each.scene.hierarchy) for each in self._objects
            ]
        opened = _open_backend(backend, self._objects, self._settings, stream, memory_budget)
        self._backend: Backend = opened if fps is None else PacedBackend(opened, self._objects, fps)
        self._is_closed = False
        self._shows_pictures = is_ipython_running()
        self._last: Request | None = None
        self._stats: tuple[Request, FrameStats] | None = None

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def device_name(self) -> str | None:
        """The GPU's name, or None on numpy."""
        return self._backend.device_name

    @property
    def fps(self) -> float | None:
        """The rate that it holds, if it was made with one. It can then be changed."""
        return self._backend.pacer.fps if isinstance(self._backend, PacedBackend) else None

    @fps.setter
    def fps(self, fps: float) -> None:
        if not isinstance(self._backend, PacedBackend):
            raise _FixedSetting("This Renderer was made without fps. Make a new one with it.")
        self._backend.pacer.change_rate(positive_number("fps", fps))

    @property
    def gpu_bytes(self) -> int:
        """The GPU memory held for the scene and for drawing it, apart from the results."""
        return self._backend.gpu_bytes

    @property
    def stats(self) -> FrameStats | None:
        """The last frame's visible splats, pairs and coverage. On a GPU, asking costs a frame."""
        last, known = self._last, self._stats
        if last is None:
            return None
        if known is None or known[0] is not last:
            known = self._stats = last, self._backend.stats(last)
        return known[1]

    def render(
        self,
        cam: Camera,
        time: float | None = None,
        dtype: Any = np.uint8,
        on_gpu: bool = False,
        poses: ArrayLike = None,
    ) -> Array:
        """An RGB image, (height, width, 3): uint8, or float32 in 0..1. CuPy's if `on_gpu`."""
        color = dtype if dtype is np.uint8 else _color_type(dtype)
        return self._draw(self._request(cam, time, poses, color), on_gpu)[0]

    def render_rgbd(
        self,
        cam: Camera,
        time: float | None = None,
        depth: str = "median",
        on_gpu: bool = False,
        poses: ArrayLike = None,
    ) -> RGBD:
        """Colour, "median" or "expected" depth, and alpha, in one pass."""
        if depth not in ("median", "expected"):
            raise SplatError(f'depth must be "median" or "expected", not {depth!r}.')
        return RGBD(*self._draw(self._request(cam, time, poses, np.uint8, depth), on_gpu))

    def render_rgba(self, cam: Camera, time: float | None = None, poses: ArrayLike = None) -> Array:
        """A uint8 image with no background, (height, width, 4). Its alpha is not premultiplied."""
        from .io.images import to_rgba

        # As floats, since 8 bits divided by a small alpha are noisy.
        request = self._request(cam, time, poses, np.float32)._replace(alpha=True)
        rgb, alpha = self._draw(request, on_gpu=False)
        image = to_rgba(rgb, alpha, self._settings.background)
        return _displayable(image) if self._shows_pictures else image

    def render_many(
        self, cams: Iterable[Camera], times: Iterable[float] | None = None, poses: ArrayLike = None
    ) -> Iterator[Array]:
        """A uint8 image for each camera. A GPU draws one ahead, while the last is copied out.

        `poses` is one set for all frames, or (frames, objects, 4, 4).
        """
        drawn: deque[Request] = deque()

        def requests() -> Iterator[Request]:
            for frame in each_frame(cams, times, poses):
                drawn.append(self._request(*frame))
                yield drawn[-1]

        for (image,) in self._backend.draw_many(requests()):
            self._last = drawn.popleft()
            yield _displayable(image) if self._shows_pictures else image

    def render_batch(
        self,
        cam: Camera,
        camera_to_world: ArrayLike,
        poses: ArrayLike = None,
        time: ArrayLike = None,
        outputs: Sequence[str] = ("rgb", "depth"),
        on_gpu: bool = False,
    ) -> Views:
        """What `cam`'s lens sees from each of (views, 4, 4) poses, drawn together.

        `poses` may be (views, objects, 4, 4), and `time` (views,). All three may be GPU arrays.
        `outputs` names any of "rgb", "depth", "alpha" and "ids".
        """
        wanted = output_names(outputs, Views._fields)
        request = self._request(cam, None, None, np.uint8 if "rgb" in wanted else None)
        request = request._replace(
            depth="median" if "depth" in wanted else None,
            alpha="alpha" in wanted,
            ids="ids" in wanted,
        )
        request = with_batch(
            request, camera_to_world, poses, time, len(self._objects), self._is_dynamic
        )
        arrays = self._backend.draw(request, on_gpu)
        return Views(**{name: array for (name, *_), array in zip(request.outputs(), arrays)})

    def render_overlap(
        self, cam: Camera, time: float | None = None, poses: ArrayLike = None
    ) -> Array:
        """For each pixel, how many splats' bounding boxes reach its 8x8 tile, as int32."""
        corners = self._backend.box_corners(self._request(cam, time, poses))
        by_tile = corners.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
        return by_tile[np.ix_(np.arange(cam.height) // TILE, np.arange(cam.width) // TILE)]

    def probe(
        self, cam: Camera, x: int, y: int, time: float | None = None, poses: ArrayLike = None
    ) -> Probe:
        """The splats behind the pixel in column `x` and row `y`, and each one's share of it."""
        request = self._request(cam, time, poses)
        x, y = _pixel_index("x", x, cam.width), _pixel_index("y", y, cam.height)
        rows = self._backend.splats_near(request, x, y)
        return probe(self._objects, rows, request, self._settings, x, y)

    def profile(
        self, cam: Camera, time: float | None = None, poses: ArrayLike = None
    ) -> dict[str, float]:
        """Draws a frame, and gives the milliseconds spent in each stage."""
        return self._backend.profile(self._request(cam, time, poses))

    def close(self) -> None:
        self._is_closed = True
        self._backend.close()

    def __enter__(self) -> Renderer:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _request(
        self,
        cam: Camera,
        time: float | None,
        poses: ArrayLike,
        color: type | None = np.uint8,
        depth: str | None = None,
    ) -> Request:
        if self._is_closed:
            raise SplatError(CLOSED)
        if not isinstance(cam, Camera):
            raise SplatError(f"cam must be a Camera, not {type(cam).__name__}.")
        time = (cam.time or 0.0) if time is None else checked_time(time, self._is_dynamic)
        if poses is not None:
            poses = object_poses(poses, len(self._objects))
        return Request(cam, time, poses, color, depth, depth is not None)

    def _draw(self, request: Request, on_gpu: bool) -> list[Array]:
        arrays = self._backend.draw(request, on_gpu)
        self._last = request
        if self._shows_pictures and not on_gpu:
            return [_displayable(arrays[0]), *arrays[1:]]
        return arrays


def _displayable(image: Array) -> Array:
    from .io.display import Picture

    return image.view(Picture)


def _for_a_rate(scenes: list[Scene], antialiased: bool | None) -> list[Scene]:
    """There is no trainer's picture to match, so by default they get the best filter."""
    from .merging.tree import prepare

    def made_ready(scene: Scene) -> Scene:
        scene = scene if scene.dynamic else prepare(scene)
        return scene.with_antialiasing() if antialiased is None or antialiased else scene

    ready = {scene: made_ready(scene) for scene in dict.fromkeys(scenes)}
    return [ready[scene] for scene in scenes]


def _open_backend(
    name: str,
    objects: list[SceneObject],
    settings: Settings,
    stream: Any,
    memory_budget: int | None,
) -> CuttingBackend:
    if name not in ("auto", "cuda", "numpy"):
        raise SplatError(f'backend must be "auto", "cuda" or "numpy", not {name!r}.')
    if name != "numpy":
        try:
            return CudaBackend(objects, settings, stream, memory_budget)
        except CudaUnavailableError as error:
            if name == "cuda":
                raise
            if has_nvidia_gpu():
                _warn_once(f"Drawing on the CPU, which is slow. {error}")
    return ReferenceBackend(objects, settings)


def has_nvidia_gpu() -> bool:
    is_desktop, is_jetson = Path("/dev/nvidiactl").exists(), Path("/etc/nv_tegra_release").exists()
    return is_desktop or is_jetson or shutil.which("nvidia-smi") is not None


@lru_cache(maxsize=None)
def _warn_once(message: str) -> None:
    warnings.warn(message, SplatWarning, stacklevel=4)


def _color_type(dtype: Any) -> type:
    for color in (np.uint8, np.float32):
        with suppress(TypeError):  # not a dtype at all
            if np.dtype(dtype) == color:
                return color
    raise SplatError(f"dtype must be np.uint8 or np.float32, not {dtype!r}.")


def _pixel_index(name: str, value: Any, size: int) -> int:
    with suppress(TypeError):
        if 0 <= operator.index(value) < size:
            return int(value)
    raise SplatError(f"{name} must be a whole number from 0 to {size - 1}, not {value!r}.")
