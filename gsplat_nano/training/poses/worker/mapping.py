"""Turns matches into poses and points, and checks the poses against the matches.

Each of COLMAP's mappers at times returns a wrong model. Its reprojection error does not
show that, since it drops the matches that do not fit. So the next mapper is tried if the poses
contradict many of the matches, or leave out pictures that match well. The latter is how a wrong
model of a flat floor shows: it fits the floor's matches, and no picture of anything else.
"""

from __future__ import annotations

from itertools import count
from pathlib import Path
from typing import Any, Iterator, List, NamedTuple

import numpy as np
import pycolmap

from ....io.datasets import MIN_VIEWS
from ....spec import PHOTOGRAPH_SIDE
from ....support.arrays import Array
from ..sfm import PICTURES, announce
from .matching import DATABASE, MatchedPair

_SOUND_AGREEMENT, _FULL_COVERAGE = 0.9, 0.95
_MODELS = Path("models")
_FEWEST_POINTS = 15  # a picture that sees fewer has no reliable pose
_TOLERANCE = 2  # pixels, at the size at which features are found

Models = List[pycolmap.Reconstruction]  # the largest first


class Attempt(NamedTuple):
    models: Models
    # Of the largest model:
    coverage: float = 0  # the share of the matched pairs that it places
    agreement: float = 0  # the share of those pairs' matches that lie on their epipolar lines

    @property
    def is_sound(self) -> bool:
        return self.agreement >= _SOUND_AGREEMENT


def best_attempt(pictures: int, sample: list[MatchedPair], threads: int) -> Attempt:
    tried = []
    for models in _attempts(pictures, threads):
        tried.append(attempt := judged(models, sample))
        if attempt.is_sound and attempt.coverage >= _FULL_COVERAGE:
            return attempt
    return max(tried, key=lambda attempt: attempt.coverage * attempt.agreement)


def judged(models: Models, sample: list[MatchedPair]) -> Attempt:
    placed = set(models[0].reg_image_ids() if models else ())
    fits = [_fitting(models[0], pair) for pair in sample if placed.issuperset(pair.image_ids)]
    if not fits:
        return Attempt(models)
    return Attempt(models, len(fits) / len(sample), float(np.concatenate(fits).mean()))


def _fitting(model: pycolmap.Reconstruction, pair: MatchedPair) -> Array:
    first, second = images = [model.image(image_id) for image_id in pair.image_ids]
    lenses = [model.camera(image.camera_id) for image in images]
    points: list[Any] = [lens.cam_from_img(pixels) for lens, pixels in zip(lenses, pair.pixels)]
    move = second.cam_from_world() * first.cam_from_world().inverse()
    essential = pycolmap.essential_matrix_from_pose(move)
    errors = np.sqrt(pycolmap.compute_squared_sampson_error(points[0], points[1], essential))
    return errors * lenses[0].focal_length < _TOLERANCE * max(1, pair.sizes.max() / PHOTOGRAPH_SIDE)


def _attempts(pictures: int, threads: int) -> Iterator[Models]:
    _MODELS.mkdir()
    announce("Placing cameras")
    yield _tidied(_map_incrementally(pictures, threads))
    announce("Placing cameras, second try")
    pycolmap.calibrate_view_graph(DATABASE)  # focal lengths, from the matches alone
    yield _tidied(_map_incrementally(pictures, threads))
    announce("Placing cameras, last try")
    options = pycolmap.GlobalPipelineOptions(num_threads=threads, random_seed=0)
    options.mapper.bundle_adjustment.ceres.solver_options.num_threads = threads
    yield _tidied(pycolmap.global_mapping(DATABASE, PICTURES, _MODELS, options))


def _map_incrementally(pictures: int, threads: int) -> dict[int, pycolmap.Reconstruction]:
    options = pycolmap.IncrementalPipelineOptions(
        num_threads=threads,
        random_seed=0,
        min_model_size=MIN_VIEWS,
        # Bundle adjustment runs less often, and stops sooner, than by default.
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
        ba_global_max_refinements=2,
        ba_global_function_tolerance=1e-5,
        ba_local_max_refinements=1,
        ba_local_function_tolerance=1e-4,
    )
    placed = count(3)  # after the first pair

    def report() -> None:
        print(f"[{min(next(placed), pictures)}/{pictures}]", flush=True)

    return pycolmap.incremental_mapping(
        DATABASE, PICTURES, _MODELS, options, next_image_callback=report
    )


def _tidied(models: dict[int, pycolmap.Reconstruction]) -> Models:
    for model in models.values():
        for image in [model.image(image_id) for image_id in model.reg_image_ids()]:
            if image.num_points3D < _FEWEST_POINTS:
                model.deregister_frame(image.frame_id)
    return sorted(models.values(), key=lambda model: -model.num_reg_images())
