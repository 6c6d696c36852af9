"""Reads damaged cameras under a memory cap: python -m tests.formats.cameras.fuzz FOLDER COUNT."""

import faulthandler
import json
import random
import resource
import shutil
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

import gsplat_nano as gn
from tests.formats.cameras import files
from tests.formats.fuzz import MEMORY_CAP, SECONDS_A_FILE, damage_bytes, damage_tree, damage_words


def datasets(folder):
    """Sound files, by name, a dataset at a time."""
    cameras, similarity = files.ring(2), np.eye(4)[:3].tolist()
    transforms = files.transforms(cameras, k1=0.1, applied_transform=similarity, applied_scale=2)
    synthetic = {"camera_angle_x": 0.7, "frames": transforms["frames"]}
    in_json = [
        {"cameras.json": files.inria(cameras)},
        {"cameras.json": {"cameras": files.inria(cameras)}},
        {"camera_path.json": files.camera_path(cameras, camera_type="perspective")},
        {"transforms_train.json": synthetic},
        {
            "transforms.json": transforms,
            "dataparser_transforms.json": {"transform": similarity, "scale": 0.5},
        },
    ]
    for dataset in in_json:
        yield {name: json.dumps(content).encode() for name, content in dataset.items()}
    for suffix in (".bin", ".txt"):
        files.write_colmap(folder, cameras, suffix, "RADIAL", (60, 30, 20, 0.1, 0.01))
        yield {path.name: path.read_bytes() for path in sorted(folder.glob(f"*{suffix}"))}


def damaged(rng, name, data):
    if name.endswith(".json") and rng.random() < 0.7:
        return json.dumps(damage_tree(rng, json.loads(data))).encode()
    return rng.choice([damage_bytes, damage_words])(rng, data)


def outcome(folder):
    try:
        cameras = gn.load_cameras(folder)
    except gn.SplatError as error:
        assert str(folder) in str(error) and len(str(error)) < 1000
        return "refused"
    for camera in cameras:
        assert np.isfinite(camera.world_to_camera).all()
        assert camera.image_path is None or folder in camera.image_path.resolve().parents
    return "loaded"


def main(folder, count):
    choices, outcomes = list(datasets(folder)), Counter()
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", gn.SplatWarning)
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY_CAP
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    for seed in range(count):
        rng = random.Random(seed)
        shutil.rmtree(folder)
        (folder / "images").mkdir(parents=True)
        Image.new("RGB", (4, 3)).save(folder / "images/0.jpg")
        dataset = rng.choice(choices)
        victim = rng.choice(list(dataset))
        for name, data in dataset.items():
            (folder / name).write_bytes(damaged(rng, name, data) if name == victim else data)
        faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
        try:
            outcomes[outcome(folder)] += 1
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "dataset", int(sys.argv[2]))
