"""Learns a scene from posed photographs."""

from __future__ import annotations

from ..backends.cuda import device
from ..errors import CudaUnavailableError, SplatError
from ..io.datasets import Dataset, load_dataset
from ..io.sources import SourceLike
from ..scene import Scene
from ..spec import MAX_SPLATS
from ..support.arrays import whole_number
from ..support.memory import free_bytes
from .loop import Progress, fit
from .pinholes import pinhole_views
from .schedules import FROM_POINTS
from .start import first_splats

_BYTES_PER_SPLAT = 1500  # with Adam's moments, on a board whose GPU shares the memory


def require_gpu() -> None:
    """Raises if there is no GPU. Call it before reading photographs, which takes long."""
    try:
        device.Device()
    except CudaUnavailableError as error:
        raise CudaUnavailableError(f"Training needs a CUDA GPU. {error}") from error


def train(
    dataset: Dataset | SourceLike,
    splats: int = 50_000,
    steps: int = 7000,
    progress: Progress | None = None,
) -> Scene:
    """A scene of at most `splats` splats, from a COLMAP or nerfstudio folder. Needs a GPU."""
    splats, steps = whole_number("splats", splats), whole_number("steps", steps)
    most = int(min(MAX_SPLATS, free_bytes() / _BYTES_PER_SPLAT))
    if splats > most:
        raise SplatError(f"splats must be at most {most:,} with this much memory, not {splats:,}.")
    require_gpu()
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset)
    cameras, images = pinhole_views(dataset)
    start = first_splats(dataset, splats)
    return fit(
        start,
        cameras,
        images,
        splats=splats,
        steps=steps,
        schedule=FROM_POINTS,
        progress=progress,
    )
