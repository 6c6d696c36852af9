"""Localisation beside its baseline: how often it is right, how often it is falsely sure, and speed.

DATASETS=FOLDER pytest bench/test_localization.py

datasets.py says what FOLDER holds. The maps are made on the GPU, unless the
folder MAPS has NAME.ply.
"""

import time
from functools import lru_cache
from itertools import cycle

import cv2
import numpy as np
import pytest

import gsplat_nano as gn
from bench.localization import (
    BLURRED,
    REAL,
    TUNED_ON,
    Query,
    baseline,
    map_of,
    mapping_cameras,
    queries,
)
from gsplat_nano.backends.cuda.device import Device
from gsplat_nano.support.arrays import evenly_spaced

NAMES = *TUNED_ON, *REAL, *BLURRED


@lru_cache(maxsize=1)
def localizer_for(name):
    return gn.Localizer(map_of(name))


def tally(report, table, name, trials):
    """`trials` gives each query with its Location. Success is within 1 degree and 2%."""
    started, found, errors = time.process_time(), [], []
    for query, location in trials:
        found.append(location.found)
        errors.append(query.error(location.camera))
    found, errors = np.array(found), np.array(errors)
    is_right, is_wrong = (errors < (1, 2)).all(axis=1), (errors > (5, 10)).any(axis=1)
    row = {"trials": len(found), "right": (found & is_right).sum(), "found": found.sum()}
    row["wrong"] = (found & is_wrong).sum()
    row["degrees"], row["percent"] = np.median(errors, axis=0)
    report(table, name, **row, cpu_s=(time.process_time() - started) / len(found))


def starts(name, off, each=2):
    rng = np.random.default_rng(off)
    return [(query, query.start(off, off / 100, rng)) for query in queries(name) * each]


@pytest.mark.parametrize("off", [10, 20])
@pytest.mark.parametrize("name", NAMES)
def test_from_a_guess(report, name, off):
    localizer, table, pairs = (
        localizer_for(name),
        f"from {off} degrees and {off}%",
        starts(name, off),
    )
    tally(report, table, name, ((q, localizer.locate(q.image, start)) for q, start in pairs))
    errors = np.array([q.error(baseline(localizer.renderer, q.image, start)) for q, start in pairs])
    right, degrees = (errors < (1, 2)).all(axis=1).sum(), np.median(errors[:, 0])
    report(table, name, base_right=right, base_deg=degrees)


@pytest.mark.parametrize("views", ["found views", "the map's cameras"], ids=["found", "mapping"])
@pytest.mark.parametrize("name", NAMES)
def test_with_no_guess(report, name, views):
    localizer = gn.Localizer(
        map_of(name), None if views == "found views" else mapping_cameras(name)
    )
    first, started = queries(name)[0], time.perf_counter()
    localizer.locate(first.image, first.camera, guess=False)
    first_seconds, table = time.perf_counter() - started, f"no guess, {views}"
    unposed = [(query, query.camera.with_pose(np.eye(4))) for query in queries(name)]
    tally(report, table, name, ((q, localizer.locate(q.image, c, False)) for q, c in unposed))
    report(table, name, first_s=first_seconds)


def spoiled(image, other, rng):
    """Grey, darker, blurred and noisy, with a fifth hidden by part of another picture."""
    height, width = (int(side * 0.2**0.5) for side in image.shape[:2])
    top, left = rng.integers(np.subtract(image.shape[:2], (height, width)))
    image = image.copy()
    image[top : top + height, left : left + width] = cv2.resize(other, (width, height))
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 2) / 255
    return (0.7 * grey**1.3 + rng.normal(0, 0.02, grey.shape)).clip(0, 1)


@pytest.mark.parametrize("name", NAMES)
def test_spoiled_pictures(report, name):
    rng, other, localizer = np.random.default_rng(0), queries("flowers-50k"), localizer_for(name)
    trials = (
        (query, localizer.locate(spoiled(query.image, hiding.image, rng), start))
        for (query, start), hiding in zip(starts(name, 10, 1), cycle(other))
    )
    tally(report, "spoiled pictures, from 10 degrees and 10%", name, trials)


@pytest.mark.parametrize("off", [2, 5, 10, 30])
@pytest.mark.parametrize("name", NAMES)
def test_tracking(report, name, off):
    """Far starts end in false minima, which must not be reported as found."""
    localizer = localizer_for(name)
    trials = ((q, localizer.track(q.image, start)) for q, start in starts(name, off))
    tally(report, f"track, from {off} degrees and {off}%", name, trials)


@pytest.mark.parametrize("name", NAMES)
def test_pictures_that_must_not_be_found(report, name):
    rng, localizer, scores = np.random.default_rng(0), localizer_for(name), []
    elsewhere = queries("garden-50k" if name.startswith("showroom") else "showroom-50k")
    for (image, camera, _), other in zip(evenly_spaced(queries(name), 4), elsewhere):
        noise = rng.normal(0, 3, image.shape)
        covered = np.where(np.arange(camera.width)[:, None] < camera.width // 4, image, 20 + noise)
        room = cv2.resize(other.image, (camera.width, camera.height))
        for picture in (180 + noise, 0.02 * image + noise, covered, room):
            location = localizer.locate(picture.clip(0, 255).astype(np.uint8), camera)
            scores.append((location.found, location.score))
    found, best = np.sum(scores, axis=0)[0], np.max(scores, axis=0)[1]
    table = "blank, dark, covered, or another room"
    report(table, name, trials=len(scores), found=found, best_score=best)


@pytest.mark.parametrize("name", ["showroom", "showroom-50k", "flowers-50k"])
def test_close_to_a_surface(report, name):
    """Plain, blurred views that are drawn from the map itself, at a fifth of the distance."""
    localizer, rng, trials = localizer_for(name), np.random.default_rng(0), []
    for _, camera, depth in queries(name):
        pose = camera.camera_to_world @ gn.transform_matrix(translate=(0, 0, 0.8 * depth))
        camera = gn.Camera(320, 240, 277, 277).with_pose(pose)
        image, depths, _ = gn.Renderer(map_of(name)).render_rgbd(camera)
        if depths.any():
            query = Query(image, camera, np.median(depths[depths > 0]))
            trials += [(query, query.start(15, 0.15, rng))]
    located = ((query, localizer.locate(query.image, start)) for query, start in trials)
    tally(report, "close to a surface, from 15 degrees and 15%", name, located)


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1920, 1080)], ids=str)
@pytest.mark.parametrize("name", BLURRED)
def test_track_time(report, monkeypatch, stream, gpu, name, size):
    """The host's time is the whole time, less what it spends waiting for the GPU."""
    waits, synchronize = [], Device.synchronize

    def timed_wait(device):
        started = time.perf_counter()
        synchronize(device)
        waits.append(time.perf_counter() - started)

    monkeypatch.setattr(Device, "synchronize", timed_wait)
    localizer, times = gn.Localizer(map_of(name), backend="cuda", stream=stream), []
    for query, start in starts(name, 2, 1):
        image, start = localizer.renderer.render(query.camera.fitted(*size)), start.fitted(*size)
        for _ in range(4):  # the last is timed
            waits.clear()
            started = time.perf_counter()
            location = localizer.track(image, start)
            whole = time.perf_counter() - started
        times.append((1e3 * whole, 1e3 * (whole - sum(waits)), location.found))
    ms, host_ms, _ = np.median(times, axis=0)
    row = {"ms": ms, "worst_ms": max(times)[0], "host_ms": host_ms, "found": np.mean(times, 0)[2]}
    report(f"track, {gpu}", f"{name}, {size[0]}x{size[1]}", **row)
