"""Learns a scene from photographs or a video."""

from __future__ import annotations

from ..backends.cuda import device
from ..errors import CudaUnavailableError, SplatError
from ..io.datasets import Dataset, footage_path, load_dataset, without_hidden
from ..io.scenes import load
from ..io.sources import SourceLike
from ..scene import Scene
from ..spec import MAX_SPLATS
from ..support.arrays import whole_number
from ..support.memory import free_bytes
from .loop import Progress, fit
from .pinholes import pinhole_views
from .poses import estimate_poses, kept_poses
from .poses.folder import default_folder
from .schedules import FROM_A_SCENE, FROM_POINTS
from .start import check_start, continued_splats, first_splats

_BYTES_PER_SPLAT = 1500  # with Adam's moments, on a board whose GPU shares the memory


def check_can_train(splats: int, start: Scene | None = None) -> None:
    """Raises if the job is too large or there is no GPU. Call it before any long preparation."""
    most = int(min(MAX_SPLATS, free_bytes() / _BYTES_PER_SPLAT))
    if splats > most:
        raise SplatError(f"splats must be at most {most:,} with this much memory, not {splats:,}.")
    if start is not None:
        check_start(start, splats)
    try:
        device.Device()
    except CudaUnavailableError as error:
        raise CudaUnavailableError(f"Training needs a CUDA GPU. {error}") from error


def train(
    dataset: Dataset | SourceLike,
    splats: int = 50_000,
    steps: int = 7000,
    progress: Progress | None = None,
    start: Scene | SourceLike | None = None,
) -> Scene:
    """A scene of at most `splats` splats. Needs a GPU.

    `dataset` is a COLMAP or nerfstudio folder; or a video or a folder of photographs, whose poses
    are found first, and kept beside it in NAME.dataset.
    `start` is a scene to go on from, in the dataset's coordinates.
    """
    splats, steps = whole_number("splats", splats), whole_number("steps", steps)
    if not (start is None or isinstance(start, Scene)):
        start = load(start)
    check_can_train(splats, start)
    if not isinstance(dataset, Dataset):
        if footage := footage_path(dataset):
            poses_of = estimate_poses if start is None else kept_poses
            dataset = poses_of(footage, default_folder(footage))
        dataset = load_dataset(dataset)
    dataset = without_hidden(dataset)
    cameras, targets, photographs = pinhole_views(dataset)
    return fit(
        first_splats(dataset, splats) if start is None else continued_splats(start, dataset),
        cameras,
        targets,
        splats=splats,
        steps=steps,
        schedule=FROM_POINTS if start is None else FROM_A_SCENE,
        photographs=photographs,
        progress=progress,
    )
