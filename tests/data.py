"""Real captures and golden images. They are other people's work, so they live outside the tree."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gsplat_nano as gn

REPOSITORY = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("GSPLAT_NANO_DATA", REPOSITORY.parent / "shared" / "data"))


def data_path(name):
    """The file's path. Skips the test when the data is absent, except in CI."""
    path = DATA / name
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data at {path}")
    return path


def data_scene(name):
    path = data_path(name)
    return gn.Scene(**np.load(path)) if path.suffix == ".npz" else gn.load(path)


def golden_case(name):
    """The case's entry in cases.json, and its image."""
    cases = json.loads(data_path("golden/cases.json").read_text())
    (case,) = (case for case in cases if case["image"] == f"{name}.webp")
    return case, np.asarray(Image.open(data_path(f"golden/{name}.webp")).convert("RGB"))
