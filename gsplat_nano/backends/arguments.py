"""Checks the arguments that describe many objects or many views."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, Iterable, Iterator, Sequence

import numpy as np

from ..camera import Camera
from ..errors import SplatError
from ..geometry.poses import inverse_pose, refuse_any, rigid_pose, similarity_matrix
from ..motion import checked_time
from ..support.arrays import Array, ArrayLike, finite_array
from .cuda.device import on_host
from .request import Batch

# The kernels square scales, in float32.
_SMALLEST_SCALE, _LARGEST_SCALE, _FURTHEST = 1e-9, 1e9, 1e20


def object_poses(poses: ArrayLike, objects: int, views: int | None = None) -> Array | None:
    """(objects, 4, 4), or if there are `views`, perhaps (views, objects, 4, 4)."""
    if poses is None:
        return None
    poses = on_host(poses)
    has_own = views is not None and _dimensions(poses) == 4
    poses = similarity_matrix("poses", poses, (views, objects) if has_own else (objects,))
    first_row = np.abs(poses[..., 0, 0]) + np.abs(poses[..., 0, 1]) + np.abs(poses[..., 0, 2])
    is_extreme = (first_row < _SMALLEST_SCALE) | (first_row > _LARGEST_SCALE)
    refuse_any("poses", is_extreme, "scales its object too much for float32.")
    if np.abs(poses).max(initial=0) > _FURTHEST:
        raise SplatError(f"poses moves an object over {_FURTHEST:g} units from the origin.")
    return poses


def checked_batch(camera_to_world: ArrayLike, time: ArrayLike, is_dynamic: bool) -> Batch:
    poses = rigid_pose("camera_to_world", on_host(camera_to_world), (None,))
    time = on_host(time)
    times = finite_array("time", time, (len(poses),) if _dimensions(time) else (), np.float64)
    for extreme in (times.min(initial=0), times.max(initial=0)):
        checked_time(extreme, is_dynamic)
    return Batch(inverse_pose(poses), np.broadcast_to(times, len(poses)))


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
    return values.ndim if isinstance(values, np.ndarray) else np.array(values, object).ndim
