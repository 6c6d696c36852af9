"""Real photographs, for the benchmarks of training and localisation.

The tumbler is in the test data. Its sparse/0/images.bin must be its source's images_0.bin (GitHub,
kwrous/final_3dgs), since the source's images.bin is a made-up orbit.

The folder named by DATASETS holds the others, from GitHub:

    desk     data/ in xu-zhy/VR-project
    mouse    Myhan1023/mouse-3d-reconstruction
    fox      data/nerf/fox in NVlabs/instant-ngp
    bonsai   what `gsplat-nano poses` makes of input/ in EricXu23/Bonsaidownload
    toy      the same of images/ in ConsideringName/upload-files
"""

import os
from functools import lru_cache
from pathlib import Path

import pytest

import gsplat_nano as gn
from tests.data import data_path

DATASETS = "tumbler", "desk", "mouse", "fox", "bonsai", "toy"
LONGEST_SIDE = 960


def folder_in(variable, name):
    path = Path(os.environ.get(variable, "/nowhere"), name)
    return path if path.exists() else None


@lru_cache(maxsize=None)
def whole_dataset(name):
    path = data_path("photos/tumbler") if name == "tumbler" else folder_in("DATASETS", name)
    if path is None:
        pytest.skip(f"needs the dataset {name} in the folder DATASETS")
    return gn.load_dataset(path, LONGEST_SIDE)


@lru_cache(maxsize=None)
def dataset(name):
    """The photographs to fit, and those that are held out."""
    return whole_dataset(name).split()
