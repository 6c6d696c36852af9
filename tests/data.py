"""Real captures and golden images. They are other people's work, so they live outside the tree."""

import json
import os
from pathlib import Path

import numpy as np
from PIL import Image

import gsplat_nano as gn
from tests.nano.needs import need

REPOSITORY = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("GSPLAT_NANO_DATA", REPOSITORY.parent / "shared" / "data"))


def data_path(name):
    """The file's path. Skips the test when the data is absent, except in CI."""
    path = DATA / name
    need(path.exists(), f"the test data {path}")
    return path


def data_scene(name):
    return gn.load(data_path(name))


def golden_case(name):
    """The case's entry in cases.json, and its image."""
    cases = json.loads(data_path("golden/cases.json").read_text())
    (case,) = (case for case in cases if case["image"] == f"{name}.webp")
    return case, np.asarray(Image.open(data_path(f"golden/{name}.webp")).convert("RGB"))
