"""Fills COLMAP's database with the pictures' features and their matches."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycolmap

from ....spec import PHOTOGRAPH_SIDE
from ....support.arrays import Array
from ..pictures import Lens
from ..sfm import PICTURES, announce
from .pairs import pairs_to_match

DATABASE = "database.db"

_FEATURES = 4096  # half of COLMAP's default, since matching takes most of the time
_USUAL_FOCAL = 0.85  # of the longest side: a phone's main camera
_PAIRS_PER_REPORT = 100
_STRONG_MATCH = 30  # inliers, as COLMAP asks to place a picture
_PAIRS_SAMPLED = 100


class MatchedPair(NamedTuple):
    image_ids: tuple[int, int]
    pixels: Array  # (2, matches, 2)
    sizes: Array  # (2, 1, 2): each picture's width and height

    @property
    def centred(self) -> Array:
        """The pixels, in longest sides from the picture's middle."""
        return (self.pixels - self.sizes / 2) / self.sizes.max(axis=2, keepdims=True)


def extract_features(lenses: dict[str, Lens], threads: int) -> None:
    announce("Finding features")
    files_of_lens = defaultdict(list)
    for file, lens in lenses.items():
        files_of_lens[lens].append(file)
    for lens, files in files_of_lens.items():
        with pycolmap.Database.open(DATABASE) as database:
            camera_id = database.write_camera(_camera(lens))
        reading = pycolmap.ImageReaderOptions(existing_camera_id=camera_id)
        pycolmap.import_images(DATABASE, PICTURES, image_names=files, options=reading)
    options = pycolmap.FeatureExtractionOptions(max_image_size=PHOTOGRAPH_SIDE, num_threads=threads)
    options.sift.max_num_features = _FEATURES
    pycolmap.extract_features(DATABASE, PICTURES, extraction_options=options)


def match(files: list[str], threads: int) -> None:
    announce("Matching pictures")
    with pycolmap.Database.open(DATABASE) as database:
        ids = {image.name: image.image_id for image in database.read_all_images()}
        pairs = pairs_to_match(len(files), lambda i: database.read_descriptors(ids[files[i]]).data)
    pair_list = Path("pairs.txt")
    pair_list.write_text("".join(f"{files[i]} {files[j]}\n" for i, j in pairs))
    pycolmap.match_image_pairs(
        DATABASE,
        pycolmap.FeatureMatchingOptions(num_threads=threads),
        pycolmap.ImportedPairingOptions(match_list_path=pair_list, block_size=_PAIRS_PER_REPORT),
    )


def strong_matches() -> tuple[int, list[MatchedPair]]:
    """How many pairs match well, and an even sample of those."""
    with pycolmap.Database.open(DATABASE) as database:
        counts = zip(*database.read_two_view_geometry_num_inliers())
        strong = [pair_id for pair_id, inliers in counts if inliers >= _STRONG_MATCH]
        sampled = strong[:: len(strong) // _PAIRS_SAMPLED + 1]
        return len(strong), [_read_pair(database, pair_id) for pair_id in sampled]


def _camera(lens: Lens) -> pycolmap.Camera:
    focal = lens.focal or _USUAL_FOCAL * max(lens.width, lens.height)
    return pycolmap.Camera(
        model="SIMPLE_RADIAL",
        width=lens.width,
        height=lens.height,
        params=[focal, lens.width / 2, lens.height / 2, 0],
        has_prior_focal_length=lens.focal is not None,
    )


def _read_pair(database: pycolmap.Database, pair_id: int) -> MatchedPair:
    ids = pycolmap.pair_id_to_image_pair(pair_id)
    rows = database.read_two_view_geometry(*ids).inlier_matches.T
    pixels = [database.read_keypoints(image_id)[each, :2] for image_id, each in zip(ids, rows)]
    lenses = [database.read_camera(database.read_image(image_id).camera_id) for image_id in ids]
    sizes = [[(lens.width, lens.height)] for lens in lenses]
    return MatchedPair(ids, np.array(pixels, np.float64), np.array(sizes))
