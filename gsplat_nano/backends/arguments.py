"""Checks the arguments that describe many objects or many views."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..geometry.poses import refuse_any, rigid_pose, similarity_matrix
from ..motion import checked_time
from ..support.arrays import Array, ArrayLike, check_shape, finite_array, number_array
from .cuda.gpu_arrays import finished_doubles, is_on_gpu, on_host
from .request import Batch, Request

# The kernels square scales, in float32.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-9, 1e9
_FURTHEST_MOVE = 1e20  # less than a camera's, since it is divided by the scale


def object_poses(poses: ArrayLike, objects: int) -> Array:
    """For one frame: (objects, 4, 4)."""
    return _checked_object_poses(on_host(poses), (objects,))


def with_batch(
    request: Request,
    camera_to_world: ArrayLike,
    poses: ArrayLike,
    time: ArrayLike,
    objects: int,
    is_dynamic: bool,
) -> Request:
    """`poses` may be None, (objects, 4, 4) or (views, objects, 4, 4)."""
    cameras = _matrices("camera_to_world", camera_to_world, (None,))
    views = len(cameras)
    times = request.time if time is None else _checked_times(on_host(time), views, is_dynamic)
    if poses is not None:
        poses = _matrices(
            "poses", poses, (views, objects) if _dimensions(poses) == 4 else (objects,)
        )
    return request._replace(poses=poses, batch=Batch(cameras, np.full(views, times, np.float64)))


def check_poses(request: Request, download: Callable[[Any], Array] = on_host) -> Request:
    """Checks the values of a batch's poses, and gives the request with them on the host."""
    assert request.batch is not None
    cameras, poses = (
        download(each) if is_on_gpu(each) else each
        for each in (request.batch.camera_to_world, request.poses)
    )
    assert cameras is not None
    batch = request.batch._replace(camera_to_world=rigid_pose("camera_to_world", cameras, (None,)))
    if poses is not None:
        poses = _checked_object_poses(poses, poses.shape[:-2])
    return request._replace(batch=batch, poses=poses)


def _checked_times(time: ArrayLike, views: int, is_dynamic: bool) -> Array:
    times = finite_array("time", time, (views,) if _dimensions(time) else (), np.float64)
    for extreme in (times.min(initial=0), times.max(initial=0)):
        checked_time(extreme, is_dynamic)
    return times


def _matrices(name: str, values: ArrayLike, stack: tuple[int | None, ...]) -> Array:
    if not is_on_gpu(values):
        return number_array(name, values, (*stack, 4, 4), np.float64)
    matrices = finished_doubles(values)
    check_shape(name, matrices.shape, (*stack, 4, 4))
    return matrices


def _checked_object_poses(poses: ArrayLike, stack: tuple[int, ...]) -> Array:
    poses = similarity_matrix("poses", poses, stack)
    first_row = np.abs(poses[..., 0, 0]) + np.abs(poses[..., 0, 1]) + np.abs(poses[..., 0, 2])
    is_extreme = (first_row < _SMALLEST_SCALE) | (first_row > _LARGEST_SCALE)
    refuse_any("poses", is_extreme, "scales its object too much for float32.")
    if np.abs(poses).max(initial=0) > _FURTHEST_MOVE:
        raise SplatError(f"poses moves an object over {_FURTHEST_MOVE:g} units from the origin.")
    return poses


def output_names(outputs: Sequence[str], known: Sequence[str]) -> list[str]:
    names = (
        [outputs] if isinstance(outputs, str) or not isinstance(outputs, Iterable) else [*outputs]
    )
    if not names or any(name not in known for name in names):
        raise SplatError(f"outputs must name one or more of {known}, not {outputs!r}.")
    return names


def each_frame(
    cams: Iterable[Camera], times: Iterable[float] | None, poses: ArrayLike
) -> Iterator[tuple[Any, Any, Any]]:
    """The camera, time and poses of each frame. The lists are read only as far as is needed."""
    if not isinstance(cams, Iterable) or not (times is None or isinstance(times, Iterable)):
        raise SplatError("render_many takes a list of cameras, and optionally a list of times.")
    poses = on_host(poses)
    lists = {"cams": cams} if times is None else {"cams": cams, "times": times}
    if isinstance(poses, Iterator) or _dimensions(poses) == 4:
        lists["poses"] = poses
    ended = object()
    for values in zip_longest(*lists.values(), fillvalue=ended):
        if any(value is ended for value in values):
            raise SplatError(f"{' and '.join(lists)} differ in length. Give one for each camera.")
        frame = dict(zip(lists, values))
        yield frame["cams"], frame.get("times"), frame.get("poses", poses)


def _dimensions(values: ArrayLike) -> int:
    """Also of ragged lists, which are refused later with their name."""
    return len(values.shape) if hasattr(values, "shape") else np.array(values, object).ndim
