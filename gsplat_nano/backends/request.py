"""What a back end is asked to draw, and what it must offer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Iterator, NamedTuple, Protocol

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..spec import TILE
from ..support.arrays import Array
from .cuts import Choice

CLOSED = "This Renderer is closed. Make a new one."


class Batch(NamedTuple):
    """Many views through one lens.

    Its poses, and its request's, may be on the GPU. Their shapes are checked, but their values are
    left to `arguments.check_poses`, which can then run while the GPU draws.
    """

    camera_to_world: Array  # (views, 4, 4), float64
    times: Array  # (views,), float64


class Request(NamedTuple):
    """One frame, or a batch of them. It comes back as the arrays that `outputs` lists."""

    camera: Camera  # for a batch, only its lens counts
    time: float
    poses: Array | None = None  # object to world: (objects, 4, 4), or that for each view of a batch
    color: type | None = np.uint8  # or np.float32
    depth: str | None = None  # "median" or "expected"
    alpha: bool = False
    ids: bool = False  # not with expected depth
    batch: Batch | None = None
    enlarged_to: tuple[int, int] | None = None  # the outputs' width and height, if not the camera's

    @property
    def traced_depth(self) -> str | None:
        """What the blend must keep track of. Ids are those of the median splat."""
        return "median" if self.ids else self.depth

    def outputs(self) -> list[tuple[str, tuple[int, ...], type]]:
        """The name, shape and type of each."""
        shape: tuple[int, ...] = self.camera.height, self.camera.width
        if self.batch is not None:
            shape = len(self.batch.times), *shape
        outputs = [("rgb", (*shape, 3), self.color)] if self.color else []
        if self.depth:
            outputs.append(("depth", shape, np.float32))
        if self.alpha:
            outputs.append(("alpha", shape, np.float32))
        if self.ids:
            outputs.append(("ids", shape, np.int32))
        return outputs

    def host_arrays(self) -> list[Array]:
        """Empty ones for the outputs."""
        try:
            return [np.empty(shape, dtype) for _, shape, dtype in self.outputs()]
        except MemoryError as error:
            raise SplatError(
                f"The pictures do not fit in memory. {error}. Ask for fewer."
            ) from None

    def without_outputs(self) -> Request:
        return Request(self.camera, self.time, self.poses, color=None)

    def of_views(self, views: slice) -> Request:
        """Part of a batch."""
        assert self.batch is not None
        has_own_poses = self.poses is not None and self.poses.ndim == 4
        poses = self.poses[views] if self.poses is not None and has_own_poses else self.poses
        return self._replace(batch=Batch(*(each[views] for each in self.batch)), poses=poses)

    def view(self, index: int) -> Request:
        """One view of a batch, as a frame of its own."""
        one = self.of_views(slice(index, index + 1))
        assert one.batch is not None
        return one._replace(
            camera=self.camera.with_pose(one.batch.camera_to_world[0]),
            time=float(one.batch.times[0]),
            poses=None if one.poses is None else one.poses.reshape(-1, 4, 4),
            batch=None,
        )


@dataclass(frozen=True)
class FrameStats:
    visible: int  # splats whose bounding box reaches the image
    pairs: int  # (tile, splat) pairs listed for blending, with tiles of 8x8 pixels
    coverage: float  # the image's mean alpha


@dataclass(frozen=True)
class PacedStats(FrameStats):
    """What a frame at a fixed rate had time for."""

    splats: int  # of the cut, that may be in view; a scene that is drawn whole counts in full
    width: int  # before the picture was enlarged
    height: int


def corner_grid_shape(camera: Camera) -> tuple[int, int]:
    """One more than the image's tiles, down and across."""
    return -(-camera.height // TILE) + 1, -(-camera.width // TILE) + 1


class Backend(Protocol):
    name: str
    device_name: str | None

    @property
    def gpu_bytes(self) -> int: ...

    def draw(self, request: Request, on_gpu: bool) -> list[Array]: ...

    def draw_many(self, requests: Iterable[Request]) -> Iterator[list[Array]]: ...

    def stats(self, request: Request) -> FrameStats:
        """Of a frame that was just drawn."""

    def box_corners(self, request: Request) -> Array:
        """A grid whose running sums, down and across, count the splats' boxes on each tile."""

    def profile(self, request: Request) -> dict[str, float]:
        """Milliseconds spent in each stage."""

    def splats_near(self, request: Request, x: int, y: int) -> list[Array | None]:
        """For each object, ascending rows that include all that reach the pixel. None means all."""

    def close(self) -> None: ...


class CuttingBackend(Backend, Protocol):
    def choose(self, request: Request, threshold: float, room: int) -> Choice:
        """Chooses the cut that the next frames draw, of `room` nodes or fewer for each object."""
