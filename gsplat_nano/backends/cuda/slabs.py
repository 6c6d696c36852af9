"""When a view is drawn in slabs of depth, and the memory that this takes. See slabs.cu."""

from __future__ import annotations

import math

from ...spec import TILE
from ..request import Request
from .compile import allows_slabs
from .constants import MAX_PANEL, SAVED_TILE_BYTES, SLAB_GAIN

_LEAST_SLOTS_PER_MULTIPROCESSOR = 1_000_000
_USUAL_SHARE_IN_VIEW = 0.5


def suits_slabs(request: Request, slots: int, multiprocessors: int) -> bool:
    """Whether a view would usually get two slabs or more. The GPU decides for each frame."""
    camera = request.camera
    return (
        slots >= _LEAST_SLOTS_PER_MULTIPROCESSOR * multiprocessors
        and SLAB_GAIN * math.sqrt(_USUAL_SHARE_IN_VIEW * slots / (camera.width * camera.height))
        >= 2
        and request.batch is None
        and request.color is not None  # statistics count hidden splats too
        and max(camera.width, camera.height) <= MAX_PANEL
        and allows_slabs(camera.projection.name, request.traced_depth)
    )


def scratch_bytes(width: int, height: int) -> dict[str, int]:
    """By the Frame's field. They grow with the picture, so a memory budget rules slabs out."""
    across, down = -(-width // TILE), -(-height // TILE)
    return {
        "open_lanes": 4 * across * down,
        "open_sums": 4 * (2 * across + 2) * (2 * down + 1),
        "saved_pixels": SAVED_TILE_BYTES * across * down,
    }
