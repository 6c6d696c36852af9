"""A lens as the kernels take it."""

from __future__ import annotations

import math
from collections import OrderedDict
from functools import lru_cache
from typing import Any

import numpy as np

from ...lenses import Equirectangular, Fisheye, Lens, OpenCV, Pinhole
from ...spec import LEAST_BEND
from ...support.arrays import Array
from .device import Device, DeviceArray
from .structs import LENS

_SLACK = 1.02  # covers rounding, and a pose that is not quite a rotation
_KEPT_TABLE_BYTES = 128_000_000  # a rig's cameras take turns
_SAMPLES = 33


@lru_cache(maxsize=64)
def lens_struct(lens: Lens) -> Any:
    fields = {name: getattr(lens, name) for name in ("width", "height", "fx", "fy", "cx", "cy")}
    struct = LENS(
        **fields, is_parallel=lens.is_parallel, copies=len(lens.copies), cull_slack=_SLACK
    )
    struct.first_ray = _numbers((0.5 - lens.principal) / lens.focal)
    struct.ray_step = _numbers(1 / lens.focal)
    if isinstance(lens, Pinhole):
        struct.least_slope, struct.most_slope = map(_numbers, lens.slope_limits)
        struct.least_seen, struct.most_seen = map(_numbers, lens.seen_slopes)
    if isinstance(lens, OpenCV):
        struct.coefficients, struct.tilt = lens.coefficients, _numbers(lens.tilt)
        struct.is_tilted, struct.edge = len(lens.distortion) > 12, lens.edge_slope
        turns = np.exp(2j * np.pi * np.linspace(0, 1, _SAMPLES))
        slopes = np.outer(np.linspace(0, lens.edge_slope, _SAMPLES), turns).ravel()
        jacobians = lens.distorted(np.stack([slopes.real, slopes.imag]))[1].transpose(2, 0, 1)
        struct.cull_slack *= _unevenness(np.linalg.svd(jacobians, compute_uv=False))
    elif isinstance(lens, Fisheye):
        struct.coefficients, struct.edge = lens.distortion, lens.edge_angle
        struct.least_cosine = math.cos(lens.widest_angle(0))
        struct.cull_slack *= _unevenness(
            lens.radius_at(np.linspace(0, lens.edge_angle, _SAMPLES))[1]
        )
    elif isinstance(lens, Equirectangular):
        across, down = np.minimum(lens.widest_angles, (math.pi, math.pi / 2))
        struct.least_cosine = math.cos(across) * (math.cos(down) if across < math.pi / 2 else 1)
        struct.most_sine = math.sin(down)
        struct.cull_slack *= 1 + 2 * LEAST_BEND  # a splat that is not bent can be that far off
    return struct


def _numbers(values: Array) -> tuple[float, ...]:
    return tuple(values.ravel().tolist())


def _unevenness(magnifications: Array) -> float:
    """The cull measures a splat before distortion. This is how much further it may then reach."""
    return float(max(magnifications.max(), 1) / np.clip(magnifications.min(), 1e-6, 1))


class RayTables:
    """Each pixel's ray on the GPU, for the last few curved lenses that needed them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._tables: OrderedDict[Lens, DeviceArray] = OrderedDict()

    def of(self, lens: Lens) -> DeviceArray:
        if lens not in self._tables:
            rays = lens.pixel_rays()
            while self._tables and rays.nbytes + self._nbytes() > _KEPT_TABLE_BYTES:
                self._tables.popitem(last=False)
            self._tables[lens] = self._device.upload(rays)
        self._tables.move_to_end(lens)
        return self._tables[lens]

    def _nbytes(self) -> int:
        return sum(table.nbytes for table in self._tables.values())
