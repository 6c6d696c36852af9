import numpy as np

from gsplat_nano.training.poses.keyframes import keyframes, survey
from tests.training.poses.captures import pan


def picked(images, most=300):
    return keyframes(survey(images), most)


def test_spacing_goes_by_motion_and_not_by_time():
    lefts = np.r_[0:200:2, [200] * 100, 200:400:5]
    chosen = lefts[picked(map(pan, lefts))]
    assert list(chosen).count(200) <= 1
    assert abs((chosen < 200).sum() - (chosen > 200).sum()) <= 2
    assert np.diff(chosen).max() <= 20


def test_the_sharp_frames_win():
    images = (pan(2 * index, blur=0 if index % 4 == 1 else 1) for index in range(200))
    chosen = picked(images, most=20)
    assert len(chosen) == 20 and {index % 4 for index in chosen} == {1}


def test_a_still_or_dark_video_gives_one_frame():
    noise = np.random.default_rng(0).normal(0, 1.2, (40, 120, 160, 1))
    assert len(picked((pan(0) + noise).clip(0, 255).astype(np.uint8))) == 1
    assert len(picked((pan(0) * 0 + 9 + noise).astype(np.uint8))) == 1


def test_frames_that_are_far_apart_are_all_kept():
    assert picked(pan(40 * index) for index in range(45)) == list(range(45))
