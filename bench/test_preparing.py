"""The time that `prepare` takes, and the shape of its tree.

    pytest bench/test_preparing.py

Times are in seconds for a million splats. test_frame_rate.py scores the tree's pictures, and
test_prepared.py measures large captures from file to file.
"""

import time

import pytest

import gsplat_nano as gn
from bench.frames import scene_named, with_sh

MOST_SECONDS = 10


@pytest.mark.parametrize("name", ["garden", "showroom", "flowers", "bonsai", "garden, SH 3"])
def test_prepare(report, name):
    scene = scene_named(name.split(",")[0])
    scene = with_sh(scene) if "SH" in name else scene
    gn.prepare(scene[:100])  # imports scipy
    cpu, wall = time.process_time(), time.perf_counter()
    hierarchy = gn.prepare(scene).hierarchy
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    millions = len(scene) / 1e6
    report("Preparing", name, cpu_s=cpu / millions, wall_s=wall / millions)
    report("Preparing", name, nodes=len(hierarchy.children) / len(scene), height=hierarchy.height)
    assert cpu / millions < MOST_SECONDS
