"""Works in the current folder: from job.json and pictures/, to result.json and sparse/0."""

from __future__ import annotations

import json
import os
import signal
from pathlib import Path

import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from ....support.memory import free_bytes
from ..pictures import Lens
from ..sfm import JOB_FILE, RESULT_FILE, Placement
from .mapping import Attempt, best_attempt
from .matching import extract_features, match, strong_matches
from .parallax import is_from_one_spot

_MODEL = Path("sparse/0")
_BYTES_PER_THREAD = 500e6  # for SIFT's pyramid


def main() -> None:
    if tuple(map(int, pycolmap.__version__.split(".")[:2])) < (4, 2):
        raise SystemExit(f"pycolmap {pycolmap.__version__} is too old: pip install -U pycolmap")
    # If the parent dies, the next line of the log ends this process too.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    pycolmap.logging.logtostderr = True  # and so to no file
    pycolmap.set_random_seed(0)
    job = json.loads(Path(JOB_FILE).read_text())
    names, threads = {file: name for file, name, _ in job}, _threads()

    extract_features({file: Lens(*lens) for file, _, lens in job}, threads)
    match(list(names), threads)
    strong_pairs, sample = strong_matches()
    has_parallax = not is_from_one_spot(pair.centred for pair in sample)
    attempt = best_attempt(len(names), sample, threads) if has_parallax else Attempt([])

    models = attempt.models
    placed = _files_of(models[0]) if models else []
    placement = Placement(
        placed,
        apart=sorted({file for model in models for file in _files_of(model)} - set(placed)),
        is_well_matched=strong_pairs >= len(names) - 1,
        is_sound=attempt.is_sound,
        reprojection_error=_save(models[0], names) if placed else 0,
    )
    Path(RESULT_FILE).write_text(json.dumps(placement))


def _threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(min(cores or 1, free_bytes() / _BYTES_PER_THREAD)))


def _files_of(model: pycolmap.Reconstruction) -> list[str]:
    return sorted(model.image(image_id).name for image_id in model.reg_image_ids())


def _save(model: pycolmap.Reconstruction, names: dict[str, str]) -> float:
    """With -y up, as scenes usually have it. Returns the mean reprojection error."""
    images = [model.image(image_id) for image_id in model.reg_image_ids()]
    down = np.mean([image.cam_from_world().rotation.matrix()[1] for image in images], axis=0)
    turn = pycolmap.Rotation3d(Rotation.align_vectors([[0, 1, 0]], [down])[0].as_matrix())
    model.transform(pycolmap.Sim3d(1, turn, np.zeros(3)))
    for image in images:
        image.name = names[image.name]
    _MODEL.mkdir(parents=True)
    model.write(_MODEL)
    model.update_point_3d_errors()
    return model.compute_mean_reprojection_error()


if __name__ == "__main__":
    main()
