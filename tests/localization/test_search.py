import subprocess
import sys

import numpy as np
import pytest

import gsplat_nano as gn
from gsplat_nano.localization import index, proposals, search, tracking
from gsplat_nano.localization.features import dense_features, sift_features
from tests.data import REPOSITORY, data_path, data_scene
from tests.lenses.cameras import cameras
from tests.localization.room import PINHOLE, assert_found, error, moved, photograph, placed, room

LENSES = {"pinhole": PINHOLE, **cameras(256)}
KINDS = ["pinhole", "barrel", "fisheye", "panorama", "orthographic"]
PLACES = [placed(azimuth=azimuth, position=(0, 0, 0)) for azimuth in range(0, 360, 60)]
CAMERA = placed()
IMAGE = photograph(CAMERA)


@pytest.fixture(scope="module")
def localizer():
    return gn.Localizer(room(), PLACES)


@pytest.mark.parametrize("name", KINDS)
def test_from_a_rough_guess(localizer, name):
    camera = placed(LENSES[name])
    image, guess = (
        photograph(camera),
        moved(camera, {"panorama": 90, "orthographic": 35}.get(name, 22)),
    )
    assert not localizer.track(image, guess)
    assert_found(localizer.locate(image, guess), camera)


@pytest.mark.parametrize("name", KINDS[:-1])
def test_with_no_guess(localizer, name):
    camera = placed(LENSES[name], azimuth=140)
    assert_found(localizer.locate(photograph(camera), LENSES[name], guess=False), camera)


def test_grey_and_upside_down(localizer):
    camera = CAMERA.with_pose(CAMERA.camera_to_world @ gn.transform_matrix(rotate=(0, 0, 170)))
    assert_found(localizer.locate(photograph(camera)[..., 1], PINHOLE, guess=False), camera)


def test_a_guess_behind_a_wall(localizer):
    camera, guess = (placed(azimuth=10, position=(-0.5, 0, z)) for z in (-2.6, -3.5))
    assert_found(localizer.locate(photograph(camera), guess), camera)


def test_views_are_found_once(monkeypatch):
    monkeypatch.setattr(index, "_FOUND_VIEWS", 4)
    monkeypatch.setattr(index, "_FINE_VIEWS", 4)
    scene, camera, done = gn.demo_scene(), gn.demo_camera().resized(240), []
    localizer = gn.Localizer(scene, progress=lambda *counts: done.append(counts))
    assert not localizer.locate(np.zeros((camera.height, 240)), camera, guess=False)
    assert not done  # there was nothing to search for
    for _ in range(2):
        location = localizer.locate(photograph(camera, scene), camera.with_pose(np.eye(4)), False)
        assert_found(location, camera, within=1)
    assert done == [(count, 8) for count in range(1, 9)]


def test_a_map_too_blurred_for_sift():
    camera = gn.load_cameras(data_path("scenes/garden.eval.json"))[2].resized(427)
    image, depth, _ = gn.Renderer(data_scene("scenes/garden.npz")).render_rgbd(camera)
    depth, localizer = np.median(depth), gn.Localizer(data_scene("scenes/garden-50k.npz"))
    location = localizer.locate(image, moved(camera, 20, depth))
    assert location.found
    assert error(location.camera, camera, depth) < 1


def test_a_search_is_not_widened_once_a_pose_is_found(localizer, monkeypatch):
    monkeypatch.setattr(tracking, "_SURE_MARGIN", 1)
    drawn, draw_views = [], search.draw_views

    def counted(*arguments):
        drawn.extend(views := list(draw_views(*arguments)))
        return views

    monkeypatch.setattr(search, "draw_views", counted)
    assert_found(localizer.locate(IMAGE, moved(CAMERA, 3)), CAMERA)
    assert len(drawn) == 1


def test_sift_matches_confirm_a_pose_that_scores_too_little(localizer, monkeypatch):
    monkeypatch.setattr(tracking, "_needed_score", lambda *_: 1)
    assert not localizer.track(IMAGE, moved(CAMERA, 3))
    assert_found(localizer.locate(IMAGE, moved(CAMERA, 3)), CAMERA)
    monkeypatch.setattr(proposals, "_CONVINCING_INLIERS", 10_000)
    assert not localizer.locate(IMAGE, moved(CAMERA, 3))


NOISE = np.random.default_rng(0).normal(0, 3, IMAGE.shape)
UNKNOWN = {
    "a blank wall": lambda: 180 + NOISE,
    "a dark frame": lambda: 0.02 * IMAGE,
    "another room": lambda: photograph(CAMERA, room(1)),
    "a covered lens": lambda: np.where(np.arange(192)[:, None] < 48, IMAGE, 20 + NOISE),
}


@pytest.mark.parametrize("name", UNKNOWN)
def test_what_must_not_be_found(localizer, name):
    image = UNKNOWN[name]().astype(np.uint8)
    assert not localizer.track(image, CAMERA).found
    location = gn.Localizer(room(), [CAMERA]).locate(image, CAMERA, guess=False)
    assert not location.found
    assert location.camera is CAMERA


def test_following_a_video_that_is_lost_and_jumps(localizer):
    """The turn speeds up beyond what tracking reaches from the last pose."""
    path = [placed(azimuth=azimuth) for azimuth in (0, 5, 15, 30, 50, 0, 0, 200, 203)]
    images = [photograph(camera) for camera in path]
    images[5] = images[6] = np.zeros_like(IMAGE)
    locations = list(localizer.follow(iter(images), PINHOLE, guess=False))
    assert [each.found for each in locations] == [True] * 5 + [False] * 2 + [True] * 2
    for location, camera in zip(locations, path):
        assert not location or error(location.camera, camera) < 0.3
    assert locations[6].camera is locations[4].camera

    seldom = localizer.follow(images[4:], path[4], search_interval=3)
    assert [each.found for each in seldom] == [True, False, False, False, True]


def test_the_sheet(localizer):
    located = [
        (IMAGE, localizer.track(IMAGE, CAMERA)),
        (IMAGE[..., 0], gn.Location(False, CAMERA, 0)),
    ]
    (found, lost) = (np.hsplit(row, 3) for row in np.vsplit(localizer.sheet(located), 2))
    assert (found[0] == IMAGE).all()
    assert np.corrcoef(found[1].ravel(), IMAGE.ravel())[0, 1] > 0.95
    assert (lost[0] == IMAGE[..., :1]).all()
    assert not lost[1].any()


def test_features_lie_at_our_pixel_coordinates():
    """In a picture that is turned by half a turn, a point at p is at size - p."""
    pixels, turned = (
        sift_features(np.ascontiguousarray(i)).pixels for i in (IMAGE, IMAGE[::-1, ::-1])
    )
    offsets = (pixels[:, None] + turned - (192, 144)).reshape(-1, 2)
    assert np.abs(np.median(offsets[np.abs(offsets).max(axis=1) < 1], axis=0)).max() < 0.1
    assert np.allclose(np.linalg.norm(dense_features(IMAGE).descriptors, axis=1), 1)


def test_only_searching_needs_opencv():
    program = """
import sys; sys.modules["cv2"] = None
import gsplat_nano as gn
from tests.localization.room import *
localizer, image = gn.Localizer(room()), photograph(placed())
assert localizer.track(image, placed())
try:
    localizer.locate(image, placed())
except gn.SplatError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=REPOSITORY, text=True)
    assert "pip install opencv-python-headless" in printed
